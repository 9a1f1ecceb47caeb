"""Always-on sound event detection for small boards. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_aec.errors import AudioError, ConfigError, DeviceError, EdgeAecError, ModelError

if TYPE_CHECKING:
    from edge_aec.audio.devices import Device
    from edge_aec.audio.devices import list_inputs as devices
    from edge_aec.audio.files import AudioFile
    from edge_aec.audio.microphone import Microphone
    from edge_aec.audio.network import NetworkStream
    from edge_aec.events import Event
    from edge_aec.fewshot.teaching import teach
    from edge_aec.model.model import Model
    from edge_aec.streaming.asynchronous import alisten
    from edge_aec.streaming.detector import Detector
    from edge_aec.streaming.listening import detect, listen
    from edge_aec.streaming.tagging import tag

__version__ = "0.4.0"
__all__ = [
    "AudioError",
    "AudioFile",
    "ConfigError",
    "Detector",
    "Device",
    "DeviceError",
    "EdgeAecError",
    "Event",
    "Microphone",
    "Model",
    "ModelError",
    "NetworkStream",
    "alisten",
    "detect",
    "devices",
    "listen",
    "tag",
    "teach",
]

# Loaded on first use: importing NumPy starts threads, and importing asyncio is slow on a Pi.
_MODULES = {
    "AudioFile": "audio.files",
    "Detector": "streaming.detector",
    "Device": "audio.devices",
    "Event": "events",
    "Microphone": "audio.microphone",
    "Model": "model.model",
    "NetworkStream": "audio.network",
    "alisten": "streaming.asynchronous",
    "detect": "streaming.listening",
    "devices": "audio.devices",
    "listen": "streaming.listening",
    "tag": "streaming.tagging",
    "teach": "fewshot.teaching",
}
_OWN_NAMES = {"devices": "list_inputs"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), _OWN_NAMES.get(name, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
