"""Writes the float weights that `--init bundled` reads, from the run that made the bundled model.

Usage: python scripts/bundle_weights.py RUN
"""

import sys
from pathlib import Path

import msgspec
import torch

from edge_aec.lab.nn.checkpoint import BUNDLED_WEIGHTS, Checkpoint


def main(run: Path) -> None:
    """Save the network in float16, with nothing of the run but its distillation head."""
    whole = Checkpoint.load(run)
    mimic = {name: x.half() for name, x in whole.training["student"].items() if "mimic" in name}
    description = msgspec.structs.replace(whole.description, from_bundled=True)
    small = Checkpoint(description, whole.network.half(), torch.zeros(0), {"student": mimic})
    small.save(BUNDLED_WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
