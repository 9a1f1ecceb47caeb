"""Builds a validation set from packages and repositories that training does not use.

Usage: python scripts/validation_audio.py CLONES DIR   (needs git, apt-get and dpkg-deb)

validation_audio.tsv lists the clips, and listed_audio.py says how they are found. Labels are
model-labelled from file names. Most sources state no licence for their audio, so the clips are for
evaluation only: do not train on them or pass them on. Stock effects travel widely, so check any new
clip against the training audio by fingerprint before listing it. From a large source, take at most
20 clips of a home class, in the order of a hash of their paths and never by a model's score.
"""

import sys
from pathlib import Path

from listed_audio import build

if __name__ == "__main__":
    build(Path(__file__).with_suffix(".tsv"), "validation", *map(Path, sys.argv[1:3]))
