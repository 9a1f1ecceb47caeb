"""Lists PortAudio's inputs, and finds the one that an ALSA name, an index or a word means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from edge_aec.errors import ConfigError, DeviceError

PROC_ASOUND = Path("/proc/asound")
NO_PORTAUDIO = "PortAudio is missing; run `sudo apt install libportaudio2`"
SHARE = "stop the program that has it, or share it through PulseAudio, PipeWire or dsnoop"
_ALSA_NAME = re.compile(r"(?:plug)?hw:(?:CARD=)?([^,]+)(?:,(?:DEV=)?(\d+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    channels: int
    rate: int
    default: bool = False

    @property
    def address(self) -> tuple[int, int] | None:
        """(card, device) for ALSA hardware, which PortAudio calls `Card: PCM (hw:1,0)`."""
        found = re.search(r"\(hw:(\d+),(\d+)\)", self.name)
        return (int(found[1]), int(found[2])) if found else None


def portaudio() -> ModuleType:
    """Import sounddevice. That starts PortAudio, so it waits until a microphone is wanted."""
    try:
        import sounddevice
    except OSError as error:
        raise DeviceError(NO_PORTAUDIO) from error
    except Exception as error:  # its PortAudioError, which cannot be named without the import
        raise DeviceError(f"{error}; check that the sound server is running") from error
    module: ModuleType = sounddevice
    return module


def list_inputs() -> list[Device]:
    sounddevice = portaudio()
    default = sounddevice.default.device[0]
    return [
        Device(i, info["name"], channels, round(info["default_samplerate"]), i == default)
        for i, info in enumerate(sounddevice.query_devices())
        if (channels := info["max_input_channels"])
    ]


def describe(devices: Sequence[Device]) -> str:
    found = ", ".join(f"{device.index} {device.name!r}" for device in devices)
    return f"inputs found: {found or 'none'}"


def resolve(wanted: str | int | None, devices: Sequence[Device]) -> Device:
    text = "" if wanted is None else str(wanted).strip()
    name = text.lower()
    alsa = _ALSA_NAME.fullmatch(f"hw:{text}" if name.startswith("usb-") else text)
    if not text:
        matches = [device for device in devices if device.default] or list(devices[:1])
    elif text.isdecimal():
        matches = [device for device in devices if device.index == int(text)]
    elif exact := [device for device in devices if device.name.lower() == name]:
        matches = exact[:1]
    elif alsa:
        matches = _on_card(alsa[1], alsa[2], devices)
    else:
        matches = [device for device in devices if name in device.name.lower()]
    if len(matches) > 1:
        raise ConfigError(f"{text!r} fits several devices; give an index ({describe(matches)})")
    if matches:
        return matches[0]
    # PortAudio leaves out what it cannot open, so ask the kernel whether the card is there.
    card = _card_number(alsa[1]) if alsa else None
    if card is not None and (statuses := list(PROC_ASOUND.glob(f"card{card}/pcm*c/sub*/status"))):
        owner = re.search(r"owner_pid\s*:\s*(\d+)", "".join(path.read_text() for path in statuses))
        if owner:
            raise DeviceError(f"{text} is busy (process {owner[1]}); {SHARE}; {describe(devices)}")
        if not any(device.address and device.address[0] == card for device in devices):
            fix = "join the `audio` group, or restart if it was plugged in late"
            raise DeviceError(f"{text} is there but cannot be opened; {fix}; {describe(devices)}")
    raise DeviceError(
        f"{text or 'the default input'} is missing (not found); "
        f"plug it in, or free it if another program has it open; {describe(devices)}"
    )


def lasting_name(wanted: str | int | None, devices: Sequence[Device]) -> str | int | None:
    """Return a name for the same input that holds no number which a replug could change."""
    text = str(wanted).strip()
    alsa = _ALSA_NAME.fullmatch(text)
    if not (alsa[1] if alsa else text).isdecimal():
        return wanted
    device = resolve(wanted, devices)
    if device.address and (card := _cards().get(device.address[0])):
        return f"hw:CARD={card[0]},DEV={device.address[1]}"
    name = device.name.partition(" (hw:")[0]
    namesakes = [other for other in devices if name in other.name]
    return name if not device.address or len(namesakes) == 1 else wanted


def _on_card(card: str, pcm: str | None, devices: Sequence[Device]) -> list[Device]:
    hardware = sorted((d.address, d.index, d) for d in devices if d.address)
    if (number := _card_number(card)) is not None:
        cards = {number}
    elif (PROC_ASOUND / "cards").exists():
        cards = set()
    else:
        # Containers hide /proc/asound. ALSA makes a card's id from a word of its name.
        cards = {
            address[0]
            for address, _, device in hardware
            if card.lower() in re.findall(r"\w+", device.name.split(":")[0].lower())
        }
    firsts: dict[int, Device] = {}
    for (on, subdevice), _, device in hardware:
        if on in cards and (pcm is None or int(pcm) == subdevice):
            firsts.setdefault(on, device)
    return list(firsts.values())


def _card_number(card: str) -> int | None:
    if card.isdecimal():
        return int(card)
    return next((n for n, names in _cards().items() if card.lower() in map(str.lower, names)), None)


def _cards() -> dict[int, list[str]]:
    """Return each card's id and, if it is on USB, its port, by the card's number."""
    listing = PROC_ASOUND / "cards"
    text = listing.read_text(errors="replace") if listing.exists() else ""
    entries = re.findall(r"^\s*(\d+) \[(\S+?)\s*\].*(?:\n.* at (usb-[^,\s]+))?", text, re.MULTILINE)
    return {int(number): list(filter(None, names)) for number, *names in entries}
