"""Install fxshap with its development tools in .venv, and run the tests. Arguments go to pytest."""

import sys

from environment import installed, run

python = installed(".venv", "-e", ".[dev]")
run(python, "-m", "pytest", "--quiet", "--numprocesses", "auto", *sys.argv[1:])
