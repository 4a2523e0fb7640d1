"""`scoreprior`, in which importing torch hangs while the file `torch-is-stuck` exists."""

import sys
import time
from pathlib import Path

from scoreprior.cli import main


def gate(event, arguments):
    while event == "import" and arguments[0] == "torch" and Path("torch-is-stuck").exists():
        time.sleep(0.02)


assert "torch" not in sys.modules
sys.addaudithook(gate)
sys.exit(main())
