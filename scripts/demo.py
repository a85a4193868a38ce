"""Install fxshap in .venv, and audit one tic-tac-toe board: X holds the centre and nothing else."""

from environment import installed, run

python = installed(".venv", "-e", ".")
run(python, "-m", "fxshap", "explain", "examples/tictactoe.formula", "--instance", "000 010 000")
