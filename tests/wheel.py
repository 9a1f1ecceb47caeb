"""The built wheel, installed in a folder of its own and run away from the checkout."""

import os
import subprocess
import sys

from tests.helpers import ROOT


class InstalledWheel:
    """Its dependencies are those of the tests' environment, so nothing large is installed."""

    def __init__(self, folder):
        self._site = folder / "site"
        self._folder = folder
        pip = sys.executable, "-m", "pip", "--quiet"
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (wheel,) = folder.glob("*.whl")
        options = "--no-deps", "--no-compile", "--target", self._site
        subprocess.run([*pip, "install", *options, wheel], check=True)
        found = self.python("-c", "import edge_aec; print(edge_aec.__file__)").stdout
        assert found.startswith(str(self._site)), found

    def python(self, *arguments, cwd=None):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=cwd or self._folder,
            env=os.environ | {"PYTHONPATH": str(self._site)},
            capture_output=True,
            text=True,
            timeout=600,
        )

    def run(self, *arguments, cwd=None):
        """Run `edge-aec` with these arguments."""
        return self.python(self._site / "bin/edge-aec", *arguments, cwd=cwd)
