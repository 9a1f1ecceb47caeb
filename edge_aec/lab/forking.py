"""Makes it safe to fork after audio has been decoded."""

import gc


def before_fork() -> None:
    """Free FFmpeg's finished resamplers, which only the cycle collector can.

    Each owns threads. A child that collected one would wait for ever for threads that it lacks.
    """
    gc.collect()
