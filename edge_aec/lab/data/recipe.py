"""The `[data]`, `[scenes]`, `[clips]` and `[augment]` tables of a training recipe."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_aec.utils.toml import Settings

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Decibels = Annotated[float, Meta(ge=-120, le=60)]
Length = Annotated[float, Meta(ge=0.1, le=60)]  # seconds
SpeedRange = Annotated[float, Meta(ge=1, le=4)]


class DataRecipe(Settings, frozen=True):
    # Sounds that matter most. They are drawn more often, and count as absent from any clip
    # that is labelled as something else.
    focus: tuple[str, ...] = ()
    beds: tuple[str, ...] = ()  # sounds that also serve as backgrounds
    synthesized: dict[str, Annotated[int, Meta(ge=0)]] = {}  # examples to make of each label
    label_trust: Share = 0.75  # the target for a labelled sound that the teacher cannot hear
    label_veto: Share = 0.8  # how far a known absence lowers the teacher's score
    teacher_correction: Share = 0.0  # how far a classifier on its embedding corrects the teacher
    # Sounds that take their targets from the clips even where the teacher labels a soundscape.
    from_labels: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # make a flat model of just these sounds
    without: tuple[str, ...] = ()  # leave these sounds and their clips out
    label_fraction: Share = 1.0  # of each label's clips; the others count as unlabelled
    hold_out: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # of the labelled recordings


class SceneRecipe(Settings, frozen=True):
    """A share is the chance that a soundscape or a draw has that feature.

    A pair is a range. Levels are relative to the loudest frame that the first track can have.
    """

    seconds: Annotated[float, Meta(ge=1, le=60)] = 7.68
    teacher_labelled: Share = 0.6  # of each batch, if there is a teacher
    # What is drawn
    focus: Share = 0.45
    synthesized: Annotated[float, Meta(gt=0)] = 1.0  # their weight against recordings of the label
    hard_negatives: Share = 0.0  # draws from what the first weights get wrong
    # How it is played
    excerpt_seconds: tuple[Length, Length] = (1.0, 5.6)
    pause_seconds: Annotated[float, Meta(ge=0, le=60)] = 0.64
    sparse: Share = 0.12  # long pauses, as in a real home
    long: Share = 0.0  # one sound fills the soundscape
    repeat: Share = 0.3  # of the sounds shorter than a second
    fade: Share = 0.0  # of the starts and ends of sounds longer than two seconds
    speed: Share = 0.67
    speed_range: SpeedRange = 1.28  # up to this many times faster or slower
    teacher_speed_range: SpeedRange = 2.0
    spread_db: Annotated[float, Meta(ge=0, le=90)] = 10  # between the sounds of a track
    # What else is there
    overlap: Share = 0.25
    overlap_db: tuple[Decibels, Decibels] = (-8, 0)
    bed: Share = 0.42
    second_bed: Share = 0.0
    bed_db: tuple[Decibels, Decibels] = (-30, -3)
    noise: Share = 0.7
    noise_db: tuple[Decibels, Decibels] = (-60, -15)
    # How it is recorded
    room: Share = 0.4
    microphone: Share = 0.25
    clipping: Share = 0.1
    gain_db: Annotated[float, Meta(ge=0, le=90)] = 58

    def __post_init__(self) -> None:
        for key in ("excerpt_seconds", "overlap_db", "bed_db", "noise_db"):
            low, high = getattr(self, key)
            if low > high:
                raise ValueError(f"`{key}` must give the lower number first")


class ClipRecipe(Settings, frozen=True):
    """Train on excerpts as they were recorded, and not on mixed scenes."""

    seconds: Annotated[float, Meta(ge=1, le=20.48)] = 10.24
    unlabelled: Share = 0.5  # of each batch: drawn from all clips, with any labels withheld
    strong: Share = 0.5  # of the rest, if there are weak and strong labels


class AugmentRecipe(Settings, frozen=True):
    """Changes to the student's features. Each is drawn between nothing and its limit."""

    noise: Annotated[float, Meta(ge=0)] = 0.0  # a standard deviation
    shift: Share = 0.0  # of the excerpt
    frequency_mask: Annotated[int, Meta(ge=0, le=64)] = 0  # bins
    time_masks: tuple[Count, ...] = ()  # the feature frames of each
    labelled: bool = True  # false leaves labelled excerpts as they are
    mixup: Literal["off", "labelled", "separate", "together"] = "off"
    mixup_alpha: Annotated[float, Meta(gt=0)] = 0.2
