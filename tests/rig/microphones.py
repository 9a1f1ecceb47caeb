"""Virtual microphones behind the real PortAudio and ALSA. Only child processes can see them."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soxr


def build_plugin(folder):
    source = Path(__file__).with_name("usb_mic.c")
    plugin = folder / "usb_mic.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-DPIC", source, "-o", plugin, "-lasound"], check=True
    )
    return plugin


class UsbMicrophones:
    """48 kHz cards, by default stereo. Mono sound is on the last channel alone."""

    def __init__(self, plugin, folder):
        self._folder = folder
        self._config = folder / "alsa.conf"
        # PortAudio aborts if there is no default.
        self._config.write_text(f'pcm_type.usb_mic.lib "{plugin}"\npcm.default {{ type null }}\n')
        self.env = os.environ | {"ALSA_CONFIG_PATH": str(self._config)}

    def plug_in(self, name, card, samples, channels=2, sample_format="S16_LE", mapped=False):
        """Returns the file that the card loops."""
        frames = soxr.resample(samples, 16_000, 48_000).clip(-1, 1)
        if frames.ndim == 1:
            frames = np.stack([0 * frames] * (channels - 1) + [frames], axis=1)
        audio = self._folder / f"card{card}.raw"
        (frames * 32767).astype("<i2").tofile(audio)
        body = f'type usb_mic; audio "{audio}"; channels {frames.shape[1]}; format {sample_format}'
        body += f"; mapped {int(mapped)}"
        # PortAudio lists the first name; ALSA opens it as the second, with two arguments.
        arguments = "@args [ A B ]; @args.A.type string; @args.B.type string"
        self.configure(f'pcm."{name}: Audio (hw:{card},0)" {{ {body} }}')
        self.configure(f'pcm."{name}" {{ {arguments}; {body} }}')
        return audio

    def unplug(self, audio):
        audio.unlink()
        lines = self._config.read_text().splitlines(keepends=True)
        self._config.write_text("".join(line for line in lines if str(audio) not in line))

    def configure(self, text):
        with self._config.open("a") as config:
            print(text, file=config)


@contextmanager
def pulse_server(folder):
    """Yields the server, and an environment whose input `mic` is its silent sink."""
    config = folder / "pulse-alsa.conf"
    config.write_text('pcm.mic { type pulse; device "room.monitor" }\npcm.default { type null }\n')
    env = os.environ | {
        "HOME": str(folder),
        "XDG_RUNTIME_DIR": str(folder),
        "PULSE_SERVER": f"unix:{folder}/socket",
        "ALSA_CONFIG_PATH": str(config),
    }
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
    command += ["-L", f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1"]
    command += ["-L", "module-null-sink sink_name=room rate=44100 channels=2 norewinds=1"]
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 20
            while subprocess.run(["pactl", "info"], env=env, capture_output=True).returncode:
                assert time.monotonic() < deadline, "PulseAudio did not start"
                time.sleep(0.05)
            yield server, env
        finally:
            server.kill()


def plug_into_server(name, env):
    """Give the server a microphone that hears its sink, and return the module to unload."""
    arguments = "module-remap-source", "master=room.monitor", f"source_name={name}"
    return subprocess.check_output(["pactl", "load-module", *arguments], env=env, text=True).strip()
