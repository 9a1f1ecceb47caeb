"""Teaches the running daemon, and saves what it has learnt."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from edge_aec.errors import AudioError, ConfigError
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.format import Example
from edge_aec.model.model import Model
from edge_aec.service.source_settings import SourceSettings
from edge_aec.utils.files import write_whole


class EnrolmentHandler:
    def __init__(self, path: Path, all_settings: Sequence[SourceSettings]) -> None:
        self._path = path
        self._all_settings = all_settings
        self._lock = threading.Lock()
        self._drafts: dict[str, list[Example]] = {}  # too few to teach yet, and only in memory

    def teach(self, name: str, parent: str | None, example: Example) -> str:
        with self._lock:
            sound = enrolment.describe_sound(self._all_settings[0].model, name, parent, True)
            if example.s16le in (
                x.s16le for x in (*sound.examples, *self._drafts.get(sound.label, ()))
            ):
                raise ConfigError("that is an example already; make the sound again")
            examples = [*self._drafts.pop(sound.label, ()), example]
            if (count := len(sound.examples) + len(examples)) < enrolment.FEWEST_EXAMPLES:
                self._drafts = dict(list(self._drafts.items())[-9:]) | {sound.label: examples}
                needed = enrolment.FEWEST_EXAMPLES
                return f"{sound.name} has {count} of the {needed} examples it needs."
            try:
                self._change(lambda model: enrolment.teach(model, name, examples, parent=parent))
            except AudioError as error:
                raise AudioError(
                    f"{error}{'' if sound.examples else '. Start again from the first example'}"
                ) from error
            for settings in self._all_settings:
                if sound.label not in settings.current().labels:
                    settings.set_threshold(sound.label, 0.5)
            return f"{sound.name} is taught, from {count} examples."

    def mark_wrong(self, label: str, example: Example) -> str:
        with self._lock:
            name = self._all_settings[0].model.tree.name(label)
            self._change(lambda model: enrolment.teach(model, label, (), [example]))
            return f"That sound will no longer count as {name}."

    def forget(self, label: str) -> str:
        with self._lock:
            name = self._all_settings[0].model.tree.name(label)
            self._change(lambda model: enrolment.forget(model, label))
            return f"What was taught about {name} is forgotten."

    def _change(self, edit: Callable[[Model], Model]) -> None:
        """Edit the model, save it and give it to every source.

        The file is read again, so that what `edge-aec teach` has added to it is not lost.
        """
        model = edit(Model.load(self._path) if self._path.exists() else self._all_settings[0].model)
        for settings in self._all_settings:
            settings.check(model)
        try:
            write_whole(self._path, model.content)
        except OSError as error:
            raise ConfigError(
                f"{self._path}: {error.strerror}; keep the model where the daemon may write"
            ) from error
        for settings in self._all_settings:
            settings.model = model
