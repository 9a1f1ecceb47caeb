"""The ALSA configuration that shares a card. firmware_configs/ holds a copy."""

import re

from edge_aec.errors import ConfigError
from edge_aec.service.install.unit import OURS

DEVICE = "shared_mic"
ASSISTANT_COMMAND = "arecord -D voice_mic -r 16000 -c 1 -f S16_LE -t raw"
_TEXT = """\
# One microphone for edge-aec and a voice assistant, without a sound server:
#     edge-aec listen --device {device}
#     {command}    (the assistant's capture command)
# Both programs' users need the audio group. ALSA takes the rate and channels nearest to these.
pcm.{device} {{
    type dsnoop
    ipc_key 16064
    ipc_gid audio
    ipc_perm 0660
    slave {{
        pcm {{ type hw; card "{card}"; device {number} }}
        rate 48000
        channels 2
        period_time 40000
        buffer_time 960000
    }}
}}
pcm.voice_mic {{
    type plug
    slave.pcm {device}
}}
"""


def alsa_text(hardware: str | int) -> str:
    if not (found := re.fullmatch(r"hw:CARD=([\w-]+)(?:,DEV=(\d+))?", str(hardware))):
        raise ConfigError(f"dsnoop shares only a sound card, and not {hardware}; give hw:CARD=NAME")
    text = _TEXT.format(
        device=DEVICE, command=ASSISTANT_COMMAND, card=found[1], number=found[2] or 0
    )
    return f"{OURS}\n{text}"
