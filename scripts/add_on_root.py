"""Runs the add-on's Dockerfile without Docker, in a bootstrapped Debian root, and prints its CMD.

Usage, as root and with debootstrap installed: python scripts/add_on_root.py FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CONTEXT = Path(__file__).parents[1]


def copy(sources: list[str], target: str, root: Path) -> None:
    place = root / target.lstrip("/")
    for source in sources:
        if (CONTEXT / source).is_dir():
            shutil.copytree(CONTEXT / source, place, dirs_exist_ok=True)
        else:
            (place if target.endswith("/") else place.parent).mkdir(parents=True, exist_ok=True)
            shutil.copy(CONTEXT / source, place)


def main(root: Path) -> None:
    text = (CONTEXT / "Dockerfile").read_text().replace("\\\n", "")
    for verb, rest in re.findall(r"^(\w+) (.*)", text, re.MULTILINE):
        match verb:
            case "FROM" if not root.exists():
                suite = rest.removeprefix("debian:").removesuffix("-slim")
                subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True)
            case "FROM":
                print(f"{root} is there already, and is built on")
            case "RUN":
                env = {"PATH": os.defpath + ":/usr/sbin:/sbin", "HOME": "/root"}
                env |= {x: os.environ[x] for x in os.environ.keys() & {"PIP_CERT", "PIP_INDEX_URL"}}
                command = [shutil.which("chroot") or "chroot", str(root), "sh", "-c", rest]
                subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=True)
            case "COPY":
                *sources, target = rest.split()
                copy(sources, target, root)
            case "CMD":
                print("chroot", root, *json.loads(rest))
            case _:
                sys.exit(f"this script cannot run {verb}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
