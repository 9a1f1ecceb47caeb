import pytest

from edge_aec import ConfigError, DeviceError
from edge_aec.audio import devices
from edge_aec.audio.devices import Device, resolve

FOUND = [
    Device(0, "Webcam C270: USB Audio (hw:10,0)", 1, 48_000),
    Device(1, "USB PnP Sound Device: Audio #1 (hw:1,1)", 2, 48_000),
    Device(2, "USB PnP Sound Device: Audio (hw:1,0)", 2, 48_000),
    Device(5, "sysdefault", 128, 48_000),
    Device(7, "default", 32, 44_100, default=True),
]
CARDS = """\
 1 [Hall           ]: USB-Audio - USB PnP Sound Device
                      C-Media USB PnP Sound Device at usb-3f980000.usb-1.3, full speed
 2 [Porch          ]: USB-Audio - USB PnP Sound Device
10 [C270           ]: USB-Audio - Webcam C270
"""


@pytest.fixture(autouse=True)
def proc(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "PROC_ASOUND", tmp_path)
    (tmp_path / "cards").write_text(CARDS)
    return tmp_path


@pytest.mark.parametrize(
    ("wanted", "index"),
    [
        *((name, 2) for name in ("hw:1", "hw:1,0", "plughw:1", "hw:CARD=Hall", "hw:Hall", "2", 2)),
        ("plughw:CARD=Hall,DEV=1", 1),
        ("hw:10", 0),
        (0, 0),
        ("webcam", 0),
        ("default", 7),
        (None, 7),
    ],
)
def test_names(wanted, index):
    assert resolve(wanted, FOUND).index == index


def test_a_card_id_follows_the_card(proc):
    (proc / "cards").write_text(CARDS.replace(" 1 [", "99 [").replace("10 [C270", "10 [Hall"))
    with pytest.raises(DeviceError):
        resolve("hw:CARD=C270", FOUND)
    (proc / "cards").write_text("10 [Hall           ]: USB-Audio")
    assert resolve("hw:CARD=Hall", FOUND).index == 0


def test_a_card_id_in_a_container(proc):
    (proc / "cards").unlink()
    assert resolve("hw:CARD=Device", FOUND).index == 2


@pytest.mark.parametrize("wanted", ["hw:1", "hw:10,1", "hw:CARD=Nope", "3", "headset"])
def test_missing_lists_what_was_found(wanted):
    with pytest.raises(DeviceError, match=r"is missing.*inputs found: 0 'Webcam"):
        resolve(wanted, FOUND[:1])


@pytest.mark.parametrize(
    ("status", "message"),
    [
        ("state: RUNNING\nowner_pid   : 812\n", r"busy \(process 812\)"),
        ("closed\n", "audio` group"),
    ],
)
def test_a_card_that_portaudio_hides(proc, status, message):
    (proc / "card2/pcm0c/sub0").mkdir(parents=True)
    (proc / "card2/pcm0c/sub0/status").write_text(status)
    with pytest.raises(DeviceError, match=message):
        resolve("hw:CARD=Porch", FOUND)


def test_an_ambiguous_name():
    with pytest.raises(ConfigError, match="several devices"):
        resolve("usb", FOUND)


def test_a_usb_port_names_its_card():
    assert resolve("usb-3f980000.usb-1.3", FOUND).index == 2


@pytest.mark.parametrize("wanted", ["hw:1", "2", 2])
def test_a_number_is_turned_into_a_name_that_outlasts_a_replug(proc, wanted):
    name = devices.lasting_name(wanted, FOUND)
    assert name == "hw:CARD=Hall,DEV=0"
    (proc / "cards").write_text(
        CARDS.replace(" 1 [Hall", " 1 [C270").replace("10 [C270", "10 [Hall")
    )
    assert resolve(name, FOUND).address == (10, 0)
