"""Chooses the daemon's model. If the taught one cannot be used, the bundled one listens."""

import logging
import os
import threading
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from edge_aec.config import Config, SelectionConfig
from edge_aec.errors import ConfigError, ModelError
from edge_aec.model.model import Model
from edge_aec.service import state
from edge_aec.service.damaged import DamagedFiles
from edge_aec.service.faults import Faults
from edge_aec.service.source_settings import SourceSettings
from edge_aec.streaming.selection import ALL, DEFAULT
from edge_aec.utils.files import write_whole

PART = "taught sounds"
T = TypeVar("T", bound=SelectionConfig)
_changing = threading.Lock()
log = logging.getLogger(__name__)


def load_model(config: Config, faults: Faults) -> tuple[Config, Model]:
    """Load the configured model, or the one that the web page taught, or the bundled one.

    When taught sounds are lost, the returned configuration no longer names them.
    """
    path = state.taught_file(config)
    damaged = None if config.model else DamagedFiles(PART, path, faults)
    model = None
    if _may_exist(path):
        try:
            if os.path.exists(path) and not path.is_file():
                raise ModelError(f"{path}: not a file; check the model's path")
            model = Model.load(path, backend=config.backend, carry_over=False)
        except ModelError as error:
            if damaged and "upgrade edge-aec" not in str(error):
                with suppress(OSError):
                    damaged.set_aside()
            if _may_exist(path):
                faults.add(PART).fail(f"{error}. Until then the bundled model listens")
    elif config.model:
        model = Model.load(path)  # raises: a wrong path is a mistake in the configuration
    if model and not config.model:
        log.info("using %s, which the web page taught", path)
    if model and model.is_outdated:
        from edge_aec.fewshot.carry_over import carried_before

        model = carried_before(model, state.state_folder(config.state_folder)) or model
    model = model or Model.load(backend=config.backend)
    if PART in faults.current():
        config = _with_known_sounds(config, {ALL, DEFAULT, *model.tree.labels})
    return config, model


def carry_over_meanwhile(config: Config, all_settings: Sequence[SourceSettings]) -> None:
    """Let an outdated model listen while its sounds move to the new network, and then swap them."""
    old = all_settings[0].model

    def work() -> None:
        from edge_aec.fewshot.carry_over import carry_over

        new = carry_over(old, state.state_folder(config.state_folder))
        with _changing:
            if new is old or all_settings[0].model is not old:  # or it was taught since
                return
            try:
                for settings in all_settings:
                    settings.check(new)
            except ConfigError as error:
                log.warning("the new network cannot be used: %s", error)
                return
            for settings in all_settings:
                settings.model = new
        log.info("the taught sounds now use this release's network")

    if config.is_service and old.is_outdated:
        threading.Thread(target=work, name="edge-aec carry over", daemon=True).start()


def change_model(
    path: Path, all_settings: Sequence[SourceSettings], edit: Callable[[Model], Model]
) -> None:
    """Edit the model, save it and give it to every source.

    The file is read again, so that what `edge-aec teach` has added to it is not lost.
    """
    with _changing:
        model = edit(Model.load(path) if path.exists() else all_settings[0].model)
        for settings in all_settings:
            settings.check(model)
        try:
            write_whole(path, model.content)
        except OSError as error:
            cause = f"it cannot be saved in {path} ({error.strerror})"
            raise ConfigError(f"{cause}; check the disk") from error
        for settings in all_settings:
            settings.model = model


def _may_exist(path: Path) -> bool:
    """Tell a file that is not there from one whose folder cannot be read."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _with_known_sounds(config: Config, known: Container[str]) -> Config:
    def is_known(label: str) -> bool:
        return label.strip().lower() in known

    def narrowed(choice: T) -> T:
        labels = list(filter(is_known, choice.labels or ())) or None
        thresholds = {label: x for label, x in choice.thresholds.items() if is_known(label)}
        return replace(choice, labels=labels, thresholds=thresholds)

    sources = {name: narrowed(own) for name, own in config.sources.items()}
    history = config.history and replace(
        config.history, clips=list(filter(is_known, config.history.clips))
    )
    rules = {
        name: replace(rule, labels=rule.labels and list(filter(is_known, rule.labels)))
        for name, rule in config.rules.items()
    }
    return replace(narrowed(config), sources=sources, history=history, rules=rules)
