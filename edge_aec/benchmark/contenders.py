"""edge-aec and YAMNet behind one interface: each takes a hop of audio at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from edge_aec.benchmark import yamnet
from edge_aec.errors import ConfigError, ModelError
from edge_aec.features import Floats
from edge_aec.model import tflite_backend
from edge_aec.model.model import BUNDLED, Model
from edge_aec.streaming.detector import Detector

_CHANGE = 0.25
_SHORTEST_YAMNET = """
import sys, wave, numpy
from {package}.interpreter import Interpreter
yamnet = Interpreter(sys.argv[1], num_threads=1)
yamnet.allocate_tensors()
samples = numpy.frombuffer(wave.open(sys.argv[2]).readframes({window}), "<i2")
yamnet.set_tensor(yamnet.get_input_details()[0]["index"], samples.astype("f4") / 32768)
yamnet.invoke()
"""


class Contender(Protocol):
    name: str
    hop: int

    def listener(self) -> Callable[[Floats], bool]:
        """A fresh one, which takes a hop and says whether it reports a knock."""

    def program(self, wav: Path) -> list[str]:
        """Python source that starts, hears the file and ends, then its arguments."""


class Ours:
    name = "edge-aec"

    def __init__(self, model: Model, path: str | None) -> None:
        self._model, self._path = model, path or str(BUNDLED[model.backend])
        self.hop = model.spec.step

    def listener(self) -> Callable[[Floats], bool]:
        push = Detector(self._model).push
        return lambda hop: any(x.kind == "start" and x.label == "knock" for x in push(hop))

    def program(self, wav: Path) -> list[str]:
        return command("listen", "--model", self._path, "--input", str(wav))


def command(*arguments: str) -> list[str]:
    return ["from edge_aec.cli.main import main\nassert not main()", *arguments]


class Yamnet:
    def __init__(self, path: Path, hop: int) -> None:
        self.name, self.hop, self._path = f"YAMNet, {hop / 16_000:g} s hop", hop, path
        wrong = ConfigError(f"{path}: not YAMNet; give its classification .tflite")
        try:
            self._interpreter = tflite_backend.interpreter(path.read_bytes())
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}; give YAMNet's .tflite file") from error
        except ModelError as error:
            raise wrong from error
        ends = self._interpreter.get_input_details()[0], self._interpreter.get_output_details()[0]
        if [end["shape"].tolist() for end in ends] != [[yamnet.WINDOW], [1, yamnet.CLASSES]]:
            raise wrong
        self._input, self._output = (end["index"] for end in ends)

    def listener(self) -> Callable[[Floats], bool]:
        """It has no name for a synthesized knock, so a change in any score is a report."""
        window, interpreter = np.zeros(yamnet.WINDOW, np.float32), self._interpreter
        scores = np.ones(yamnet.CLASSES, np.float32)

        def hear(hop: Floats) -> bool:
            nonlocal scores
            window[: -len(hop)], window[-len(hop) :] = window[len(hop) :], hop
            interpreter.set_tensor(self._input, window)
            interpreter.invoke()
            before, scores = scores, interpreter.get_tensor(self._output)
            return bool(np.abs(scores - before).max() >= _CHANGE)

        return hear

    def program(self, wav: Path) -> list[str]:
        source = _SHORTEST_YAMNET.format(package=tflite_backend.installed(), window=yamnet.WINDOW)
        return [source, str(self._path), str(wav)]
