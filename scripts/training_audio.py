"""Builds training audio of singing, instruments, distant gunshots and household sounds.

Usage: python scripts/training_audio.py CLONES DIR   (needs git, apt-get and dpkg-deb)

training_audio.tsv lists the clips with their licences, and listed_audio.py says how they are found.
Labels are model-labelled from file names. List a new clip only if its licence allows training and
its fingerprint matches no held-out clip.
"""

import sys
from pathlib import Path

from listed_audio import build

if __name__ == "__main__":
    build(Path(__file__).with_suffix(".tsv"), "train", *map(Path, sys.argv[1:3]))
