"""The name of a daemon, on which its state folder and Home Assistant's entity ids depend.

A camera's daemon is named after the camera's host and plain path, through a digest. Cameras that
differ only in their query would share that name, so the first one to run claims it.
"""

from contextlib import suppress
from pathlib import Path

from edge_aec.audio.microphone import Microphone
from edge_aec.audio.network import NetworkStream
from edge_aec.audio.source import Source
from edge_aec.config import Config
from edge_aec.service import microphone_names, state


def name_of(config: Config, only: Source | None) -> str:
    """Return the daemon's name. `only` is a source from the command line."""
    if isinstance(only, NetworkStream):
        owner = only.name
        with suppress(OSError, UnicodeError):
            owner = _claim_file(config, only).read_text() or owner
        if owner == only.name:
            return state.daemon_name(config, only.url.stored_name)
    if isinstance(only, Microphone):
        root = state.state_folder(config.state_folder)
        return state.daemon_name(config, microphone_names.first_spelling(root, only))
    return state.daemon_name(config, only.name if only else "")


def claim(config: Config, only: Source | None) -> None:
    """Learn a microphone's daemon name, or keep a camera's for it unless another has it."""
    if isinstance(only, Microphone) and config.is_service and not config.name:
        root = state.state_folder(config.state_folder)
        microphone_names.learn(
            root, only, lambda x: state.daemon_folder(config, state.daemon_name(config, x))
        )
    if isinstance(only, NetworkStream) and config.is_service and not config.name:
        path = _claim_file(config, only)
        with suppress(OSError):  # a folder that cannot be written is reported with its lock
            state.make_folder(path.parent)
            with path.open("x") as file:
                file.write(only.name)


def former_names(only: Source | None) -> dict[str, str]:
    """Return the source's name by the one that it had in release 0.3.0, if they differ."""
    if isinstance(only, NetworkStream) and only.url.stored_name != only.name:
        return {only.url.stored_name: only.name}
    return {}


def _claim_file(config: Config, camera: NetworkStream) -> Path:
    name = state.daemon_name(config, camera.url.stored_name)
    return state.daemon_folder(config, name) / "camera"
