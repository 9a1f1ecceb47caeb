"""What passes over the socket, as JSON lines. A request gets any `Progress`, and then one reply."""

import msgspec

from edge_aec.service.proofs import Proof


class ControlMessage(msgspec.Struct, frozen=True, tag=True):
    pass


class AskStatus(ControlMessage, frozen=True):
    pass


class AwaitQuiet(ControlMessage, frozen=True):
    """Wait for an alarm that is still open to end."""


class HearAlarm(ControlMessage, frozen=True):
    name: str
    seconds: float


class SendTests(ControlMessage, frozen=True):
    pass


class RecordTake(ControlMessage, frozen=True):
    """Record an example. It stays in the daemon's memory until the connection closes."""

    seconds: float


class TeachTakes(ControlMessage, frozen=True):
    """Teach the examples that were recorded, and drop them."""

    name: str
    parent: str


class DropTakes(ControlMessage, frozen=True):
    pass


class ForgetProof(ControlMessage, frozen=True):
    name: str  # of an alarm


class Progress(ControlMessage, frozen=True):
    decibels: float
    seconds_left: float


class SourceReport(msgspec.Struct, frozen=True):
    name: str
    title: str
    problem: str | None
    is_starting: bool
    decibels: float


class DaemonStatus(ControlMessage, frozen=True):
    sources: list[SourceReport]
    outputs: list[str]
    taught: list[str]  # labels
    proofs: list[Proof]


class Done(ControlMessage, frozen=True):
    proofs: list[Proof] = []


class Failure(ControlMessage, frozen=True):
    message: str


ControlRequest = (
    AskStatus
    | AwaitQuiet
    | HearAlarm
    | SendTests
    | RecordTake
    | TeachTakes
    | DropTakes
    | ForgetProof
)
ControlReply = Progress | DaemonStatus | Done | Failure
