"""Renders music that passes for alarms, doorbells, cries and knocks from Debian 12's soundfonts.

Usage: python scripts/soundfont_audio.py DIR   (needs apt-get, dpkg-deb, fluidsynth and mido)
"""

import csv
import math
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import mido
import numpy as np
import soundfile
import soxr
from debian_audio import unpack

from edge_aec.features import SAMPLE_RATE

# Package, split, and minutes of music. MuseScore's samples descend from Fluid's, so neither of
# those two can be the one held out.
SOURCES = [
    ("fluid-soundfont-gm", "train", 22),  # MIT
    ("musescore-general-soundfont-small", "train", 19),  # MIT
    ("opl3-soundfont", "train", 9),  # CC BY-SA 4.0
    ("timgm6mb-soundfont", "validation", 10),  # GPL-2
]
CHORD_MINUTES = 4  # more from each training soundfont, at the pitches of car horns
RENDER_RATE = 32000  # at the model's own rate, the high notes would alias
TICKS_PER_SECOND = 960  # MIDI's default tempo, at mido's default resolution
GAP_SECONDS = 1.5  # lets reverberation die away between clips
SOLO = 0
ACCOMPANIMENT = 1
DRUMS = 9
MODULATION = 1
ALL_SOUND_OFF = 120
RESET_CONTROLLERS = 121
BEND_SEMITONES = 2

# General MIDI programs, counted from 0.
TUBULAR_BELLS = 14
VIBRAPHONE = 11
BIRD_TWEET = 123
TELEPHONE_RING = 124
PIPES = [72, 73, 74, 75, 78, 79]
STEADY = [*PIPES, *PIPES, 40, 40, 41, 16, 19, 20, 21, 22, 80, 81, 82]
HORNS = [*range(56, 72), 109, 111]
VOICES = [52, 53, 54, 64, 65, 66, 68, 69, 85, 110]
STRUCK = [*range(16), 46, 98, 108, 112, 114]
BLOWS = [47, 115, 115, 116, 117, 118]
SUSTAINED = [*range(16, 24), *range(40, 45), *range(48, 55), *range(56, 96)]
REEDS = [20, 21, 21, 21, 22, 23, 23, 109]  # reed organ, accordion, harmonica, bandoneon, bagpipe
BRASS = [56, 57, 59, 60, 61, 61]
CHOIRS = [52, 52, 53]
TUBA = 58
DRUM_KITS = [0, 8, 16, 24, 25, 32, 48]
DRUM_KEYS = [35, 36, 37, 38, 39, 40, 41, 43, 45, 47, 48, 60, 61, 63, 64, 75, 76, 77]
SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9)]


@dataclass
class Score:
    """The MIDI messages of one clip, each with its time in seconds."""

    name: str
    label: str
    seconds: float
    messages: list[tuple[float, mido.Message]] = field(default_factory=list)

    def send(self, time: float, kind: str, channel: int = SOLO, **values: int) -> None:
        if time < self.seconds:
            self.messages.append((time, mido.Message(kind, channel=channel, **values)))

    def note(self, time: float, length: float, key: int, level: int, channel: int = SOLO) -> None:
        self.send(time, "note_on", channel, note=key, velocity=level)
        self.send(time + length, "note_off", channel, note=key)


def held(score: Score, key: int, rng: random.Random) -> None:
    time = 0.0
    while time < score.seconds - 1:
        length = rng.uniform(1.5, 7)
        score.note(time, length, key + rng.choice([0, 0, 2, -1, -3]), rng.randint(70, 120))
        time += length + rng.uniform(0.02, 0.6)


def vibrato(score: Score, key: int, rng: random.Random) -> None:
    score.send(0, "control_change", control=MODULATION, value=rng.randint(40, 127))
    held(score, key, rng)


def repeated(score: Score, key: int, rng: random.Random) -> None:
    """Repeats a note in bars of 5 to 8, so never in an alarm's threes or fours."""
    beat = rng.uniform(0.15, 0.8)
    duty = rng.uniform(0.5, 0.95)
    bar = rng.randint(5, 8)
    for number, time in enumerate(np.arange(0, score.seconds, beat)):
        step = 0 if (number + 1) % bar else rng.choice([-5, -2, -1, 2, 4])
        score.note(time, beat * duty, key + step, rng.randint(70, 115))


def trill(score: Score, key: int, rng: random.Random) -> None:
    beat = rng.uniform(0.06, 0.14)
    keys = cycle([key, key + rng.choice([1, 2])])
    for time in np.arange(0, score.seconds, beat):
        score.note(time, beat * 0.95, next(keys), rng.randint(75, 100))


def widen_bend(score: Score) -> None:
    """Lets the pitch wheel reach an octave each way."""
    for control, value in [(101, 0), (100, 0), (6, 12)]:
        score.send(0, "control_change", control=control, value=value)


def glissando(score: Score, key: int, rng: random.Random) -> None:
    """Slides through up to an octave within each note."""
    widen_bend(score)
    time = 0.0
    while time < score.seconds - 1:
        length = rng.uniform(0.8, 3)
        bend = rng.choice([-12, -7, -5, -2, 2, 5, 7, 12]) / 12 * 8191
        slide = length * rng.uniform(0.2, 0.7)
        for part in np.linspace(0, 1, 60):
            score.send(time + part * slide, "pitchwheel", pitch=int(bend * (1 - part)))
        score.note(time, length, key + rng.randint(-4, 2), rng.randint(75, 115))
        time += length + rng.uniform(0.05, 0.4)


def melody(score: Score, key: int, rng: random.Random, beat: float = 0) -> None:
    scale = rng.choice(SCALES)
    keys = [key + step for step in range(-7, 8) if step % 12 in scale]
    beat = beat or rng.uniform(0.4, 1)
    place = rng.randrange(len(keys))
    time = 0.0
    while time < score.seconds:
        length = beat * rng.choice([0.5, 1, 1, 1, 2])
        score.note(time, length * 0.97, keys[place], rng.randint(70, 115))
        place = (place + rng.choice([-2, -1, -1, 1, 1, 2])) % len(keys)
        time += length


def phrase(score: Score, key: int, rng: random.Random) -> None:
    """Plays a melody fast enough that the shortest clip has seven notes, which no ding-dong has."""
    melody(score, key, rng, beat=rng.uniform(0.14, score.seconds / 14))


def rhythm(score: Score, keys: list[int], channel: int, level: int, rng: random.Random) -> None:
    beat = rng.uniform(0.12, 0.3)
    bar = [rng.choice(keys) if step % 4 == 0 or rng.random() < 0.5 else 0 for step in range(8)]
    for time, key in zip(np.arange(0, score.seconds, beat), cycle(bar)):
        if key:
            score.note(time, beat * 0.9, key, level + rng.randint(-15, 15), channel)


def blows(score: Score, key: int, rng: random.Random) -> None:
    rhythm(score, [key, key + 5, key - 4], SOLO, 100, rng)


def kit(score: Score, key: int, rng: random.Random) -> None:
    score.send(0, "program_change", DRUMS, program=rng.choice(DRUM_KITS))
    rhythm(score, rng.sample(DRUM_KEYS, rng.randint(2, 4)), DRUMS, 100, rng)


def accompany(score: Score, key: int, rng: random.Random) -> None:
    score.send(0, "program_change", ACCOMPANIMENT, program=rng.choice([0, 4, 24, 25, 32, 46, 48]))
    bar = rng.uniform(0.8, 2.4)
    spread = rng.choice([0, bar / 4])
    for time in np.arange(0, score.seconds, bar):
        root = 43 + (key + rng.choice([0, 0, 5, 7]) - 43) % 12
        for place, step in enumerate([0, 7, 12]):
            level = rng.randint(40, 70)
            score.note(time + place * spread, bar * 0.45, root + step, level, ACCOMPANIMENT)
    if rng.random() < 0.3:
        rhythm(score, [36, 38, 42, 42], DRUMS, 50, rng)


LINES = [held, held, vibrato, repeated, trill, glissando, melody, melody]
# Name, share of the clips, programs, lowest and highest key, and ways to play.
FAMILIES = [
    ("steady", 30, STEADY, 69, 107, LINES),  # 440 to 3,950 Hz
    ("horn", 14, HORNS, 53, 84, LINES),
    ("voice", 10, VOICES, 60, 86, LINES),
    ("sustained", 10, SUSTAINED, 48, 96, LINES),
    ("struck", 15, STRUCK, 60, 96, [phrase]),
    ("any", 12, range(112), 43, 88, [phrase]),
    ("blows", 4, BLOWS, 45, 72, [blows]),
    ("drums", 5, [0], 60, 60, [kit]),
]


def music(minutes: float, rng: random.Random) -> list[Score]:
    scores: list[Score] = []
    shares = [family[1] for family in FAMILIES]
    while sum(score.seconds for score in scores) < minutes * 60:
        name, _, programs, lowest, highest, styles = rng.choices(FAMILIES, shares)[0]
        program = rng.choice(programs)
        style = rng.choice(styles)
        key = rng.randint(lowest, highest)
        score = Score(f"{name}_{style.__name__}_{program}_{key}", "music", rng.randint(4, 12))
        score.send(0, "program_change", program=program)
        style(score, key, rng)
        if rng.random() < 0.35:
            accompany(score, key, rng)
        scores.append(score)
    return scores


def thirds(score: Score, key: int, rng: random.Random, beat: float = 0) -> None:
    """Holds thirds and triads, which are the intervals of a car's paired horns."""
    beat = beat or rng.uniform(0.8, 2.5)
    triad = rng.random() < 0.4
    time = 0.0
    while time < score.seconds - 0.5:
        length = beat * rng.choice([0.5, 1, 1, 2])
        root = key + rng.choice([0, 0, 2, -2, -3, 4])
        steps = [0, rng.choice([3, 4]), 7]
        for step in steps if triad else steps[:2]:
            score.note(time, length * 0.92, root + step, rng.randint(80, 115))
        time += length


def drone(score: Score, key: int, rng: random.Random) -> None:
    for step in (-12, rng.choice([-24, -17])):
        score.note(0, score.seconds, key + step, rng.randint(60, 95))
    melody(score, key + 4, rng, beat=rng.uniform(0.2, 0.9))


def oom_pah(score: Score, key: int, rng: random.Random) -> None:
    """Plays a polka or a waltz: thirds over a bass note and its off-beat chords."""
    score.send(0, "program_change", ACCOMPANIMENT, program=rng.choice([TUBA, 21, 23]))
    beat = rng.uniform(0.22, 0.45)
    root = 36 + key % 12
    off_beats = [[12, 16, 19]] * rng.choice([1, 2])
    bars = cycle([[0], *off_beats, [-5], *off_beats])
    for time, steps in zip(np.arange(0, score.seconds, beat), bars, strict=False):
        for step in steps:
            score.note(time, beat * 0.6, root + step, rng.randint(65, 95), ACCOMPANIMENT)
    thirds(score, key, rng, beat=beat * 2)


def chords(minutes: float, rng: random.Random) -> list[Score]:
    scores: list[Score] = []
    while sum(score.seconds for score in scores) < minutes * 60:
        program = rng.choice([*REEDS, *BRASS, *CHOIRS])
        style = rng.choice([thirds, thirds, drone, oom_pah, oom_pah])
        key = rng.randint(62, 68)  # with the third above, 294 to 523 Hz
        score = Score(f"chords_{style.__name__}_{program}_{key}", "music", rng.randint(5, 10))
        score.send(0, "program_change", program=program)
        style(score, key, rng)
        scores.append(score)
    return scores


def effects(rng: random.Random) -> list[Score]:
    """Returns telephone rings, bird tweets and two-note door chimes at several pitches."""
    scores = []
    for label, program in [("telephone", TELEPHONE_RING), ("bird", BIRD_TWEET)]:
        for key in range(53, 69):
            score = Score(f"{label}_{key}", label, 5)
            score.send(0, "program_change", program=program)
            widen_bend(score)  # these two programs hardly follow the key
            score.send(0, "pitchwheel", pitch=(key - 60) * 8191 // 24)
            for time in (0.1, rng.uniform(2.4, 3.2)):
                score.note(time, rng.uniform(1, 2), key, 110)
            scores.append(score)
    for program in [TUBULAR_BELLS, VIBRAPHONE] * 12:
        key = rng.randint(70, 82)
        score = Score(f"ding_dong_{program}_{key}", "ding_dong", 4)
        score.send(0, "program_change", program=program)
        score.note(0.1, 3.5, key, rng.randint(95, 120))
        score.note(rng.uniform(0.4, 1), 3, key - rng.choice([3, 4]), rng.randint(95, 120))
        scores.append(score)
    return scores


def write_midi(scores: list[Score], path: Path) -> None:
    """Writes the scores one after another, silencing and resetting the channels between them."""
    timed = []
    start = 0.0
    for score in scores:
        timed += [(start + time, message) for time, message in score.messages]
        reset = [
            (ALL_SOUND_OFF, 0),
            (101, 0),
            (100, 0),
            (6, BEND_SEMITONES),
            (RESET_CONTROLLERS, 0),
        ]
        for channel in (SOLO, ACCOMPANIMENT, DRUMS):
            for control, value in reset:
                message = mido.Message("control_change", channel=channel, control=control)
                timed.append((start + score.seconds + 0.1, message.copy(value=value)))
        start += score.seconds + GAP_SECONDS
    track = mido.MidiTrack()
    previous = 0
    for time, message in sorted(timed, key=lambda pair: pair[0]):
        tick = math.floor(time * TICKS_PER_SECOND)
        track.append(message.copy(time=tick - previous))
        previous = tick
    mido.MidiFile(tracks=[track]).save(path)


def render(scores: list[Score], soundfont: Path) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        midi = Path(folder, "scores.mid")
        wave = Path(folder, "scores.wav")
        write_midi(scores, midi)
        options = ["-niq", "-C0", "-O", "float", "-r", str(RENDER_RATE), "-F", str(wave)]
        subprocess.run(["fluidsynth", *options, soundfont, midi], check=True)
        clips = []
        with soundfile.SoundFile(wave) as file:
            for score in scores:
                stereo = file.read(int((score.seconds + GAP_SECONDS) * RENDER_RATE), "float32")
                mono = stereo[: int(score.seconds * RENDER_RATE)].sum(axis=1)
                clips.append(soxr.resample(mono, RENDER_RATE, SAMPLE_RATE))
    return clips


def main(out: Path) -> None:
    (out / "packages").mkdir(parents=True, exist_ok=True)
    rows = [("path", "source", "split", "labels")]
    for package, split, minutes in SOURCES:
        rng = random.Random(package)
        scores = music(minutes, rng)
        # An FM chip has no recording of a bell or a bird.
        if split == "train" and package != "opl3-soundfont":
            scores += effects(rng)
        if split == "train":
            scores += chords(CHORD_MINUTES, rng)
        soundfont = next(unpack(package, out / "packages").rglob("*.sf[23]"))
        (out / package).mkdir(exist_ok=True)
        names = [f"{package}/{number}_{score.name}.flac" for number, score in enumerate(scores)]
        named = dict(zip(names, scores, strict=True))
        missing = {name: score for name, score in named.items() if not (out / name).exists()}
        for name, clip in zip(missing, render(list(missing.values()), soundfont), strict=True):
            peak = np.abs(clip).max()
            if peak >= 1e-3:  # otherwise the key is outside the instrument's range
                soundfile.write(out / name, clip * (0.5 / peak), SAMPLE_RATE)
        for name, score in named.items():
            if (out / name).exists():
                rows.append((name, package, split, score.label))
    with (out / "manifest.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
