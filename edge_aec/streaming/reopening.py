"""When a failed microphone or camera is opened again, in the daemon and in the library."""

from edge_aec.utils.retry import RetryPolicy

REOPEN = RetryPolicy(first_pause=1, longest_pause=10)
_HEALTHY_SECONDS = 30  # of audio, after which the pauses start short again


class ReopeningPauses:
    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._pauses = policy.pauses()
        self._received_seconds = 0.0

    def after_failure(self, received_seconds: float) -> float:
        """Return how long to wait, given all the audio that the source has given so far."""
        if received_seconds - self._received_seconds > _HEALTHY_SECONDS:
            self._pauses = self._policy.pauses()
        self._received_seconds = received_seconds
        return next(self._pauses)
