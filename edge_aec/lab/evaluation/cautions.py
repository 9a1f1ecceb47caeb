"""Says which figures of an evaluation rest on too little audio."""

from collections.abc import Mapping, Sequence

from edge_aec.lab.evaluation.results import SoundResult

_FEWEST_HOURS = 1
_FEWEST_CLIPS = 10
_UNSEEN = 3  # the rule of three: so many events are expected, at 95%, of what gives none
_NAMED = 5


def cautions(sounds: Mapping[str, SoundResult], hours_without: Mapping[str, float]) -> list[str]:
    """Word the cautions. `hours_without` is the audio in which each sound would be false."""
    found = []
    if short := [label for label, hours in hours_without.items() if hours < _FEWEST_HOURS]:
        hours = max(hours_without[label] for label in short)
        doubt = f", in which even {_UNSEEN / hours:.0f} an hour could go unseen" if hours else ""
        found.append(
            f"too little audio for a rate of false events of {_names(short)}: {60 * hours:.1f} "
            f"minutes at most{doubt}; add an hour or more with the label `background`"
        )
    if few := [label for label, sound in sounds.items() if 0 < sound.clips < _FEWEST_CLIPS]:
        found.append(
            f"too few clips of {_names(few)} for recall and precision to mean much; "
            f"give {_FEWEST_CLIPS} or more of each"
        )
    return found


def _names(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - _NAMED} more" if len(labels) > _NAMED else ""
    return ", ".join(labels[:_NAMED]) + more
