"""A virtual environment in the checkout, for the scripts that must run with Python alone."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def installed(folder, *requirements):
    """The Python of that environment, once pip has installed the requirements there."""
    python = ROOT / folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ROOT / folder, with_pip=True)
    print(f"Setting up {folder} ...", file=sys.stderr)
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)
    return python


def run(*command, cwd=ROOT):
    """Run a command, and exit with its status if it fails."""
    if status := subprocess.run(command, cwd=cwd).returncode:
        sys.exit(status)
