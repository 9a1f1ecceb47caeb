"""A user's folder with a tree, a recipe and clips of two synthesized sounds."""

import numpy as np
import soundfile

from edge_aec.synthesis import knocks, telephone, tones
from tests.helpers import run

RECIPE = """
tree = "tree.toml"
[network]
channels = [4, 8, 16, 16]
frame_width = 32
step_width = 32
recurrent = 16
branch_width = 32
[scenes]
seconds = 2.88
bed = 0
[run]
steps = 150
batch = 8
"""
SOUNDS = {"my_door": knocks.knock, "my_phone": telephone.trill}


def make_project(folder):
    rng = np.random.default_rng(0)
    rows = ["path,split,labels", "gone.wav,train,", "must never be read.wav,test,my_door"]
    for label, make in SOUNDS.items():
        for number, split in enumerate(["train"] * 12 + ["validation"] * 3):
            soundfile.write(folder / f"{label}{number}.wav", tones.normalise(make(rng)) / 2, 16_000)
            rows.append(f"{label}{number}.wav,{split},{label}")
    (folder / "clips.csv").write_text("\n".join(rows))
    (folder / "tree.toml").write_text(
        '[nodes]\nmine = {}\nmy_door = {parent = "mine"}\nmy_phone = {parent = "mine"}'
    )
    (folder / "recipe.toml").write_text(RECIPE)
    (folder / "two.toml").write_text(RECIPE + "processes = 2")
    return folder


def train(project, out, *flags, recipe="recipe.toml"):
    return run("train", recipe, "--data", "clips.csv", "--out", out, *flags, cwd=project)
