"""Install a wheel, with the core dependencies alone, and run the main job outside the checkout.

With --git it installs the last commit from a local git URL instead. The Python that runs this
script is the one that is checked.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import ROOT, installed, run

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    if "--git" in sys.argv:
        source = f"git+{ROOT.as_uri()}"
    else:
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT)
        (source,) = folder.glob("*.whl")
    fxshap = installed(folder / "venv", source).with_name("fxshap")

    def command(*arguments):
        return subprocess.run([fxshap, *arguments], cwd=folder, capture_output=True, text=True)

    board = "explain", ROOT / "examples/tictactoe.formula", "--instance", "000010000"
    found = command(*board, "--verify", "--json", "-o", "report.html")
    assert found.returncode == 0, found.stderr
    assert json.loads(found.stdout)["audit"]["issues"]["I5"] == ["b2"]
    assert "b2 has the largest" in (folder / "report.html").read_text(encoding="utf-8")
    assert "x100 has the largest" in command("family", "I5", "-n", "100").stdout
    assert "pip install '.[plot]'" in command(*board, "-o", "bars.png").stderr
    print(f"{command('--version').stdout.strip()} works on Python {sys.version.split()[0]}")
