"""Changes what a model has been taught. Each function gives a new model and writes nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from edge_aec.decoding.rules import LIFE_SAFETY
from edge_aec.errors import AudioError, ConfigError, suggest
from edge_aec.features import Floats
from edge_aec.fewshot.background import background_for
from edge_aec.fewshot.format import BackgroundStats, CustomClass, CustomClasses, Example, attach
from edge_aec.fewshot.prototypes import PrototypeFitter
from edge_aec.model.model import MAX_BYTES, Model
from edge_aec.ontology import slug
from edge_aec.streaming.selection import ALL, DEFAULT

FEWEST_EXAMPLES = 3
MOST_EXAMPLES = 50
MOST_SOUNDS = 100
LONGEST_NAME = 64


def sounds_of(model: Model) -> dict[str, CustomClass]:
    """Return what a model was taught, by label."""
    if not model.custom_scorer:
        return {}
    return {sound.label: sound for sound in model.custom_scorer.classes.sounds}


def added_labels(model: Model) -> set[str]:
    """Return the labels of all that a model was taught, or trained on without a recipe."""
    trained = model.custom_scorer.classes.trained if model.custom_scorer else ()
    return {*sounds_of(model), *(sound.label for sound in trained)}


def covers_life_safety(model: Model, label: str) -> bool:
    """Tell whether a sound is a smoke, fire or carbon monoxide alarm, or an ancestor of one."""
    return any(label in model.tree.paths.get(alarm, ()) for alarm in LIFE_SAFETY)


def describe_sound(model: Model, name: str, parent: str | None, has_examples: bool) -> CustomClass:
    """Return the sound that a name means, without new examples. Raise if it cannot be taught."""
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ConfigError(f"a sound's name needs 1 to {LONGEST_NAME} printable characters")
    label = slug(name)
    tree = model.tree
    sound = sounds_of(model).get(label) or CustomClass(
        label, tree.name(label) if label in tree.paths else name
    )
    if label == DEFAULT and not sound.examples:
        raise ConfigError(f"{label} names the usual choice of sounds; give yours another name")
    if label == ALL or (label in tree.paths and not sound.examples and (has_examples or parent)):
        raise ConfigError(f"{label} is built in; give yours another name, with the parent {label}")
    if not has_examples and label not in tree.paths:
        hint = suggest(label, tree.labels)
        raise ConfigError(
            f"no sound is called {label!r} yet{hint}; give {FEWEST_EXAMPLES} to 5 examples"
        )
    if not has_examples and covers_life_safety(model, label):
        fix = "raise its threshold if you must"
        raise ConfigError(
            f"{label} takes no counter-examples: one could silence a real alarm; {fix}"
        )
    if parent is not None:
        parent = slug(parent)
        tree.index(parent)  # raises if there is none
        if label in tree.paths[parent]:
            raise ConfigError(f"{label} cannot lie under itself; choose another parent")
        sound = replace(sound, parent=parent)
    return sound


def teach(
    model: Model,
    name: str,
    examples: Sequence[Example],
    counter_examples: Sequence[Example] = (),
    parent: str | None = None,
    recorded: Floats | None = None,
    removed: Sequence[Example] = (),
) -> Model:
    """Return the model with a sound added. It keeps earlier examples, other than the `removed`."""
    sound = describe_sound(model, name, parent, bool(examples))
    sound = replace(
        sound,
        examples=_distinct(*(x for x in sound.examples if x not in removed), *examples),
        counter_examples=_distinct(
            *(x for x in sound.counter_examples if x not in removed), *counter_examples
        ),
    )
    if not (sound.examples or sound.counter_examples):
        raise ConfigError(f"{sound.label} is built in; give what was mistaken for it with --not")
    if 0 < (count := len(sound.examples)) < FEWEST_EXAMPLES:
        raise ConfigError(
            f"too few different examples: {count}; give {FEWEST_EXAMPLES} to 5, one in each file"
        )
    background = background_for(model, recorded)
    fitted = PrototypeFitter(model, background).fit(sound, recorded)
    return _with_sounds(model, background, sounds_of(model) | {sound.label: fitted})


def unmark(model: Model, label: str, counter_example: Example) -> Model:
    """Return the model without one counter-example."""
    sound = sounds_of(model).get(label)
    if sound is None or counter_example not in sound.counter_examples:
        return model
    if not sound.examples and len(sound.counter_examples) == 1:
        return forget(model, label)
    return teach(model, label, (), removed=[counter_example])


def forget(model: Model, name: str) -> Model:
    """Return the model without a taught sound, whose children move up to its parent."""
    sounds = sounds_of(model)
    if (gone := sounds.pop(slug(name), None)) is None:
        raise ConfigError(f"{name!r} was not taught{suggest(name, sounds)}; see `teach --list`")
    for label, sound in sounds.items():
        if gone.examples and sound.parent == gone.label:
            sounds[label] = replace(sound, parent=gone.parent)
    return _with_sounds(model, background_for(model, None), sounds)


def teach_again(old: Model, new: Model, recorded: Floats | None = None) -> Model:
    """Teach `new` everything that `old` was taught, from the examples that it kept."""
    if not (sounds := sounds_of(old)):
        raise ConfigError("that model was taught nothing; give one that `teach` wrote")
    known = {*new.tree.labels, *(x.label for x in sounds.values() if x.examples)}
    for sound in sounds.values():
        fix = f"take it out of the old one with `teach --remove {sound.label}`"
        if sound.examples and not _has_room_for(new, sound.label):
            raise ConfigError(f"the new model has a {sound.label} already; {fix}")
        if (needed := sound.parent or sound.label) not in known:
            raise ConfigError(f"the new model has no {needed}; {fix}")
    background = background_for(new, recorded)
    fitter = PrototypeFitter(new, background)
    fitted = {}
    for label, sound in sounds.items():
        try:
            fitted[label] = fitter.fit(sound, recorded)
        except AudioError as error:
            cause = str(error).rpartition("; ")[0]
            fix = f"take it out with `teach --remove {label}`, and teach it afresh"
            raise AudioError(f"{label} cannot be taught again ({cause}); {fix}") from error
    return _with_sounds(new, background, sounds_of(new) | fitted)


def _has_room_for(model: Model, label: str) -> bool:
    """Tell whether a label is free, or that of a built-in sound on which nothing depends."""
    if label not in model.tree.paths:
        return True
    is_leaf = bool(model.tree.leaves[model.tree.index(label)])
    return is_leaf and label not in (*sounds_of(model), *LIFE_SAFETY)


def _distinct(*examples: Example) -> tuple[Example, ...]:
    kept = {example.s16le: example for example in examples}
    if len(kept) > MOST_EXAMPLES:
        raise ConfigError(f"a sound takes {MOST_EXAMPLES} examples at most; give fewer")
    return tuple(kept.values())


def _with_sounds(
    model: Model, background: BackgroundStats, sounds: dict[str, CustomClass]
) -> Model:
    before = model.custom_scorer and model.custom_scorer.classes
    classes = CustomClasses(
        background=background,
        sounds=(*sounds.values(),),
        on_bundled=model.has_bundled_network,
        trained=before.trained if before else (),
        sources=before.sources if before else (),
    )
    content = attach(model.exported, classes)
    if len(sounds) > MOST_SOUNDS or len(content) > MAX_BYTES:
        raise ConfigError(
            f"a model holds {MOST_SOUNDS} taught sounds and 256 MiB at most; remove one"
        )
    return Model.from_bytes(content)
