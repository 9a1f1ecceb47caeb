"""The `[data]`, `[scenes]`, `[clips]` and `[augment]` tables of a training recipe."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_aec.utils.toml import Settings

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class DataRecipe(Settings, frozen=True):
    # Sounds that matter most. They are drawn more often, and count as absent from any clip
    # that is labelled as something else.
    focus: tuple[str, ...] = ()
    beds: tuple[str, ...] = ()  # sounds that also serve as backgrounds
    synthesized: dict[str, Annotated[int, Meta(ge=0)]] = {}  # examples to make of each label
    takes: Count = 3  # speeds at which each clip is rendered
    takes_per_focus_label: Count = 500  # a rare label gets more speeds, to come near this
    label_trust: Share = 0.75  # the target for a labelled sound that the teacher cannot hear
    label_veto: Share = 0.8  # how far a known absence lowers the teacher's score
    teacher_correction: Share = 0.0  # how far a classifier on its embedding corrects the teacher
    only: tuple[str, ...] = ()  # make a flat model of just these sounds
    without: tuple[str, ...] = ()  # leave these sounds and their clips out
    label_fraction: Share = 1.0  # of each label's clips; the others count as unlabelled
    hold_out: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # of the labelled recordings


class SceneRecipe(Settings, frozen=True):
    """Each share is the chance that a scene or a draw has that feature."""

    seconds: Annotated[float, Meta(ge=1, le=60)] = 7.68
    focus: Share = 0.45
    sparse: Share = 0.12  # long pauses, as in a real home
    overlap: Share = 0.25
    bed: Share = 0.42
    room: Share = 0.4
    microphone: Share = 0.25
    noise: Share = 0.7
    clipping: Share = 0.1
    gain_db: Annotated[float, Meta(ge=0, le=90)] = 58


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
