"""The states of a source, and what the sinks may see of one."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from edge_aec.model.model import Model
from edge_aec.service.audio_history import AudioHistory
from edge_aec.service.source_settings import EffectiveSettings, SourceSettings
from edge_aec.streaming.detector import ScoreCallback

HUNG_SECONDS = 30  # without a heartbeat


class SourceState(Enum):
    STARTING = auto()  # no audio has come yet, and nothing has failed
    RECEIVING = auto()
    STALLED = auto()  # it is still open, but its audio has stopped
    RETRYING = auto()  # it has failed, and is opened again until audio comes
    FINISHED = auto()  # its audio has ended, or the daemon is stopping
    FAILED = auto()  # it has failed, and is not tried again


class SourceStatus(NamedTuple):
    state: SourceState = SourceState.STARTING
    problem: str | None = None  # a source that gives only silence has one while RECEIVING

    @property
    def receiving(self) -> bool:
        return self.state is SourceState.RECEIVING


class SourceView(Protocol):
    """A read-only view of a source, for any thread."""

    @property
    def name(self) -> str:
        """The `source` of its events."""

    @property
    def title(self) -> str:
        """What people see."""

    @property
    def live(self) -> bool:
        """Whether its audio is happening now."""

    @property
    def status(self) -> SourceStatus: ...

    @property
    def heartbeat(self) -> float:
        """When its thread last showed life, by the monotonic clock."""

    @property
    def faults(self) -> int:
        """How often its audio has stopped unexpectedly."""

    @property
    def lost_seconds(self) -> float:
        """Audio that was not read in time."""

    @property
    def seconds(self) -> float:
        """Its clock, as in its events."""

    @property
    def model(self) -> Model:
        """The newest model that it has been given."""

    @property
    def applied(self) -> EffectiveSettings:
        """The settings in use, which follow a change at the next block."""

    @property
    def audio_history(self) -> AudioHistory | None: ...

    def level(self, blocks: int = ...) -> float:
        """Return the dBFS of the last blocks."""


class SourceControl(SourceView, Protocol):
    """The view with the controls, for Home Assistant and the web page."""

    @property
    def settings(self) -> SourceSettings: ...

    def add_score_callback(self, callback: ScoreCallback) -> None: ...

    def remove_score_callback(self, callback: ScoreCallback) -> None: ...
