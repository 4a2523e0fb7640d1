"""`scoreprior`, with gates at which the tests can halt the demo's tasks, and a log of net passes.

While the file `stuck/NAME` holds a number, the task of that function hangs in the step after that
many. While `slow/NAME` does, the task makes no progress there, but lets other tasks go first.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

from scoreprior_demo import screen

import scoreprior as sp
from scoreprior.cli import main

one_pass = sp.TrainedPrior.given


class GatedTask(screen.Task):
    def __init__(self, function, *arguments):
        super().__init__(function, *arguments)
        self.name, self.count = function.__name__, 0

    def at(self, gates):
        with suppress(FileNotFoundError):
            return self.count >= int(Path(gates, self.name).read_text() or 0)
        return False

    def step(self):
        if self.at("slow"):
            time.sleep(0.5)
            return
        steps = self._steps  # a step that has begun goes on, even if its task is stopped
        while self.at("stuck"):
            Path("stuck", f"{self.name}.reached").touch()
            time.sleep(0.02)
        self._steps, self.count = steps, self.count + 1
        super().step()


def logged_pass(*arguments):
    with Path("passes").open("a") as log:
        log.write(".")
    return one_pass(*arguments)


screen.Task, screen.NEWS_SECONDS, sp.TrainedPrior.given = GatedTask, 0, logged_pass
sys.exit(main())
