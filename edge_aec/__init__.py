"""Always-on sound event detection for small boards. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_aec.errors import AudioError, ConfigError, DeviceError, EdgeAecError, ModelError

if TYPE_CHECKING:
    from edge_aec.audio.microphone import Microphone
    from edge_aec.audio.network import NetworkStream
    from edge_aec.events import Event
    from edge_aec.listening.asynchronous import alisten
    from edge_aec.listening.loop import detect, listen
    from edge_aec.listening.tagging import tag
    from edge_aec.runtime.detector import Detector
    from edge_aec.runtime.model import Model

__version__ = "0.3.0"
__all__ = [
    "AudioError",
    "ConfigError",
    "Detector",
    "DeviceError",
    "EdgeAecError",
    "Event",
    "Microphone",
    "Model",
    "ModelError",
    "NetworkStream",
    "alisten",
    "detect",
    "listen",
    "tag",
]

# Loaded on first use: importing NumPy starts threads, and importing asyncio is slow on a Pi.
_MODULES = {
    "Detector": "runtime.detector",
    "Event": "events",
    "Microphone": "audio.microphone",
    "Model": "runtime.model",
    "NetworkStream": "audio.network",
    "alisten": "listening.asynchronous",
    "detect": "listening.loop",
    "listen": "listening.loop",
    "tag": "listening.tagging",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
