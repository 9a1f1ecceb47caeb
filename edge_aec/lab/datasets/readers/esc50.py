"""ESC-50's `meta/esc50.csv`."""

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.readers.locate import AudioIndex
from edge_aec.lab.datasets.table import Table

COLUMNS = ("filename", "fold", "category", "src_file")
_SPLITS = {"1": "train", "2": "train", "3": "train", "4": "validation", "5": "test"}
# Model-labelled: the AudioSet class nearest to each category.
_SYNONYMS = {
    "airplane": "/m/0cmf2",
    "breathing": "/m/0lyf6",
    "brushing_teeth": "/m/012xff",
    "can_opening": "",
    "car_horn": "/m/0912c9",
    "cat": "/m/01yrx",
    "chainsaw": "/m/01j4z9",
    "chirping_birds": "/m/07pggtn",
    "church_bells": "/m/03w41f",
    "clapping": "/m/0l15bq",
    "clock_alarm": "/m/046dlr",
    "clock_tick": "/m/07qjznl",
    "coughing": "/m/01b_21",
    "cow": "/m/07rpkh9",
    "crackling_fire": "/m/02_41",
    "crickets": "/m/09xqv",
    "crow": "/m/04s8yn",
    "crying_baby": "/t/dd00002",
    "dog": "/m/05tny_",
    "door_wood_creaks": "/m/07qh7jl",
    "door_wood_knock": "/m/07r4wb8",
    "drinking_sipping": "",
    "engine": "/m/02mk9",
    "fireworks": "/m/0g6b5",
    "footsteps": "/m/07pbtc8",
    "frog": "/m/09ld4",
    "glass_breaking": "/m/07rn7sz",
    "hand_saw": "/m/01b82r",
    "helicopter": "/m/09ct_",
    "hen": "/m/07st89h",
    "insects": "/m/03vt0",
    "keyboard_typing": "/m/01m2v",
    "laughing": "/m/01j3sz",
    "mouse_click": "/m/07qc9xj",
    "pig": "/m/068zj",
    "pouring_water": "/m/07prgkl",
    "rain": "/m/06mb1",
    "rooster": "/m/07qn5dc",
    "sea_waves": "/m/034srq",
    "sheep": "/m/07bgp",
    "siren": "/m/03kmc9",
    "sneezing": "/m/01hsr_",
    "snoring": "/m/01d3sd",
    "thunderstorm": "/m/0jb2l",
    "toilet_flush": "/m/01jt3m",
    "train": "/m/07jdr",
    "vacuum_cleaner": "/m/0d31p",
    "washing_machine": "",
    "water_drops": "/m/07r5v4s",
    "wind": "/m/03m9d0z",
}


def read(table: Table) -> list[Clip]:
    index = AudioIndex(table.path)
    clips = []
    for number, row in table.rows(COLUMNS):
        fold = row["fold"].removesuffix(".0")
        original = row["src_file"].removesuffix(".0")
        if fold not in _SPLITS:
            raise ConfigError(f"{table.path}:{number}: the fold is {fold!r}; use 1 to 5")
        labels = tuple(filter(None, [row["category"].lower()]))
        path = index.find(row["filename"])
        recording = f"freesound/{original}"
        clips.append(Clip(path, "esc50", _SPLITS[fold], labels, recording, synonyms=_SYNONYMS))
    return clips
