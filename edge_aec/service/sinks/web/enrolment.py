"""Teaches the running daemon, and saves what it has learnt."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from edge_aec.errors import AudioError, ConfigError
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import CustomClass, Example
from edge_aec.history.records import Key
from edge_aec.model.model import Model
from edge_aec.ontology import slug
from edge_aec.service.sinks.web.reasons import why_silent
from edge_aec.service.sinks.web.server import sentence
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.taught import change_model
from edge_aec.streaming.detector import Detector

_MOST_DRAFTS = 10


@dataclass
class _Draft:
    """Changes to a sound's takes that cannot be taught yet. They are only in memory."""

    name: str
    parent: str | None
    added: list[Example] = field(default_factory=list)
    removed: list[Example] = field(default_factory=list)
    obstacle: str = ""

    def takes(self, sound: CustomClass | None) -> list[Example]:
        taught = sound.examples if sound else ()
        return [*(take for take in taught if take not in self.removed), *self.added]


class EnrolmentHandler:
    def __init__(self, path: Path, all_settings: Sequence[SourceSettings]) -> None:
        self._path = path
        self._all_settings = all_settings
        self._lock = threading.Lock()
        self._drafts: dict[str, _Draft] = {}

    @property
    def _model(self) -> Model:
        return self._all_settings[0].model

    def view(self) -> list[dict[str, object]]:
        """List each sound that is taught or begun, with its takes and counter-examples."""
        sounds = enrolment.sounds_of(self._model)
        drafts = self._drafts.copy()
        shown: list[dict[str, object]] = []
        for label in drafts | sounds:
            sound = sounds.get(label)
            draft = drafts.get(label) or _Draft(sounds[label].name, sounds[label].parent)
            shown.append(
                {
                    "label": label,
                    "name": draft.name,
                    "parent": draft.parent,
                    "obstacle": draft.obstacle,
                    "takes": list(map(_describe, draft.takes(sound))),
                    "mistakes": list(map(_describe, sound.counter_examples if sound else ())),
                }
            )
        return shown

    def find(self, label: str, take: str) -> Example:
        """Return a sound's take or counter-example, by the id that `view` gave it."""
        sound = enrolment.sounds_of(self._model).get(label) or CustomClass(label, label)
        draft = self._drafts.get(label) or _Draft(label, None)
        for example in (*draft.takes(sound), *sound.counter_examples):
            if _id(example) == take:
                return example
        raise ConfigError("that recording has been removed")

    def teach(self, name: str, parent: str | None, samples: Floats) -> str:
        with self._lock:
            label = slug(name.strip())
            known = enrolment.sounds_of(self._model).get(label)
            if label in self._model.tree.paths and not (known and known.examples):
                built_in = self._model.tree.name(label)
                fix = f"give yours another name, and make it a kind of {built_in}"
                raise ConfigError(f"{built_in} is built in; {fix}")
            sound = enrolment.describe_sound(self._model, name, parent, True)
            draft = self._drafts.get(sound.label) or _Draft(sound.name, sound.parent)
            takes = draft.takes(sound)
            example = cut_example("That recording", samples)
            if example.s16le in (take.s16le for take in takes):
                raise ConfigError("that is a take already; make the sound again")
            if len(takes) >= enrolment.MOST_EXAMPLES:
                raise ConfigError(f"a sound holds {len(takes)} takes at most; remove one first")
            words = (take.name.split() for take in (*sound.examples, *draft.added))
            numbers = [int(x[1]) for x in words if len(x) > 1 and x[1].isdecimal()]
            title = f"Take {max(numbers, default=0) + 1} ({time.strftime('%Y-%m-%d %H:%M')})"
            draft.added.append(replace(example, name=title))
            draft.parent = sound.parent or draft.parent
            return self._try(sound.label, draft)

    def remove(self, label: str, take: str) -> str:
        with self._lock:
            example = self.find(label, take)
            sound = enrolment.sounds_of(self._model).get(label)
            if sound and example in sound.counter_examples:
                self._change(lambda model: enrolment.unmark(model, label, example))
                return f"That recording no longer counts against {sound.name}."
            draft = self._drafts.get(label)
            if draft is None:
                assert sound
                draft = _Draft(sound.name, sound.parent)
            if example in draft.added:
                draft.added.remove(example)
            else:
                draft.removed.append(example)
            return self._try(label, draft)

    def _try(self, label: str, draft: _Draft) -> str:
        """Teach a draft if it can be, and otherwise keep it and say what stands in the way."""
        sound = enrolment.sounds_of(self._model).get(label)
        count = len(draft.takes(sound))
        if not (draft.added or draft.removed):
            self._drafts.pop(label, None)
            return "That take is removed."
        try:
            if count < (needed := enrolment.FEWEST_EXAMPLES):
                raise AudioError(f"{draft.name} has {count} of the {needed} takes it needs")
            self._change(
                lambda model: enrolment.teach(
                    model, draft.name, draft.added, parent=draft.parent, removed=draft.removed
                )
            )
        except (AudioError, ConfigError) as error:
            draft.obstacle = str(error).replace("leave it out or record it again", "remove it")
            draft.obstacle = sentence(draft.obstacle)
            if sound:
                draft.obstacle += " Until then it keeps the takes that it had."
            others = [item for item in self._drafts.items() if item[0] != label]
            self._drafts = dict([(label, draft), *others][:_MOST_DRAFTS])
            return draft.obstacle
        self._drafts.pop(label, None)
        reasons = set()
        for settings in self._all_settings:
            if not sound:
                settings.reset(label)
            if label not in settings.current().labels:
                settings.set_threshold(label, 0.5)
            reasons.add(why_silent(settings.current(), label))
        notes = (f" It is not reported now, because {x}." for x in reasons if x)
        return f"{draft.name} is taught, from {count} takes.{''.join(notes)}"

    def mark_wrong(self, key: Key, samples: Floats | None, settings: SourceSettings) -> str:
        """Take an event as a counter-example if it can be one, and say only what was checked."""
        with self._lock:
            tree = self._model.tree
            name = tree.name(key.label)
            if enrolment.covers_life_safety(self._model, key.label):
                return "Nothing is learnt from it, since that could silence a real alarm."
            if samples is None or key.label not in tree.paths:
                return "Nothing is learnt from it, since its audio is no longer kept."
            try:
                example = replace(cut_example("That recording", samples), name=_title(key))
                self._change(lambda model: enrolment.teach(model, key.label, (), [example]))
            except (AudioError, ConfigError) as error:
                return f"Nothing is learnt from it: {str(error).partition(';')[0]}."
            where = " at every source" if len(self._all_settings) > 1 else ""
            verdict = "is still" if _is_reported(settings, key.label, samples) else "is not"
            return (
                f"Its recording now counts against {name}{where}. Tried again, that recording "
                f"{verdict} reported. Other sounds like it may still be."
            )

    def unmark(self, key: Key) -> str:
        with self._lock:
            sound = enrolment.sounds_of(self._model).get(key.label)
            found = [x for x in (sound.counter_examples if sound else ()) if x.name == _title(key)]
            if not (sound and found):
                return ""
            self._change(lambda model: enrolment.unmark(model, key.label, found[0]))
            return f"Its recording no longer counts against {sound.name}."

    def forget(self, label: str) -> str:
        with self._lock:
            sound = enrolment.sounds_of(self._model).get(label)
            if sound:
                self._change(lambda model: enrolment.forget(model, label))
            if sound and sound.examples:
                for settings in self._all_settings:
                    settings.reset(label)
            if not (known := self._drafts.pop(label, None) or sound):
                raise ConfigError("that sound is forgotten already")
            return f"What was taught about {known.name} is forgotten."

    def _change(self, edit: Callable[[Model], Model]) -> None:
        change_model(self._path, self._all_settings, edit)


def _is_reported(settings: SourceSettings, label: str, samples: Floats) -> bool:
    """Run a recording through a source's present model and thresholds, with nothing muted."""
    current = settings.current()
    selection = current.overrides.apply(settings.configured, current.model)
    detector = Detector(current.model, **selection | {"muted": ()})
    events = detector.push(samples) + detector.flush()
    return any(event.label == label for event in events)


def _title(key: Key) -> str:
    """Name a counter-example after its event, by which Undo finds it again."""
    began = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(key.onset // 1000))
    return f"Heard {began}.{key.onset % 1000:03}"


def _id(example: Example) -> str:
    return str(hash(example))  # bytes keep their hash, so this costs nothing at each poll


def _describe(example: Example) -> dict[str, object]:
    seconds = len(example.s16le) / 2 / SAMPLE_RATE
    return {"id": _id(example), "name": example.name, "seconds": round(seconds, 1)}
