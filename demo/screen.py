"""The one rule of the page: a tab shows the results of its present inputs, or visibly waits.

A tab is a function `draw(screen, inputs)`. It fills the screen's slots with HTML, at once and from
scratch, whenever the browser looks. For anything slow it asks the screen for a task, which is
known by its function and its arguments, so it cannot be handed the result of other inputs. The
screen works on the tasks that the latest look asked for, and drops those left unfinished.

The browser's half, `static/screen.js`, dims the slots when an input changes, and shows only the
answer to its latest question.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gradio as gr
import numpy as np
from scoreprior_demo import markup

ABSENT_SECONDS = 60  # after which a visitor's unfinished work may make room for another's
NEWS_SECONDS = 0.4  # between reports of a task's progress
QUEUE_SECONDS = 5  # between reports that a task still waits for room
CROWDED = "Waiting for other visitors' large pictures to finish…"

Steps = Callable[..., Iterator[Any]]
Inputs = dict[str, Any]


class Waiting(Exception):
    """The rest of the tab cannot be drawn yet. The message says what it waits for."""


class Task:
    """A generator that is advanced a step at a time, and the latest value that it yielded."""

    def __init__(self, function: Steps, arguments: tuple[Any, ...], weight: int) -> None:
        self.arguments, self.weight = arguments, weight
        self.latest: Any = None
        self.error: Exception | None = None
        self.admitted = not weight  # a heavy task first waits for room in memory
        self.held_back = self.ended = self.stopped = False
        self._steps = function(*arguments)

    def step(self) -> None:
        try:
            value = next(self._steps)
        except StopIteration:
            self.ended = True
        except Exception as error:
            self.error, self.ended = error, True
        else:
            if not self.stopped:
                self.latest = value

    def stop(self) -> None:
        """Keep the latest value, and make no more. Python closes the generator after its step."""
        if not self.ended:
            self.stopped = self.ended = True
            self._steps = iter(())


class Screen:
    """One visitor's tab: its slots, and the latest task of each function."""

    def __init__(self) -> None:
        self.slots: dict[str, str] = {}
        self._tasks: dict[Steps, Task] = {}
        self._wanted: list[Task] = []
        self._inputs: Inputs = {}
        self._run: int | None = None
        self._resume: Callable[[], object] | None = None  # the look that had to wait, if one did
        self.last_active, self._waiting = time.time(), False
        self._looking, self._working = threading.RLock(), threading.Lock()

    def task(self, function: Steps, *arguments: Any, weight: int = 0) -> Task:
        """The task for these arguments, however far it is. `weight` is the bytes that it holds."""
        task = self._tasks.get(function)
        if task is None or not all(map(_same, task.arguments, arguments)):
            self.drop(function)
            task = self._tasks[function] = Task(function, arguments, weight)
        if task.error:
            raise task.error
        if not task.ended:
            self._wanted.append(task)
        return task

    def result(self, doing: str, function: Steps, *arguments: Any, weight: int = 0) -> Any:
        """A task's last value. Until it has one, drawing ends here, and the tab says `doing`."""
        task = self.task(function, *arguments, weight=weight)
        if task in self._wanted:
            raise Waiting(CROWDED if self.held_back else doing)
        return task.latest

    def run(self, inputs: Inputs, function: Steps, *arguments: Any) -> Task | None:
        """The task of the latest press of Run, if no input has changed since. Stop ends it."""
        if "run" not in inputs:
            return None
        if inputs["run"] != self._run:
            self.drop(function)
            self._run = inputs["run"]
        task = self.task(function, *arguments)
        if inputs.get("stop") and task in self._wanted:
            task.stop()
            self._wanted.remove(task)
        return task

    def drop(self, function: Steps) -> None:
        if task := self._tasks.pop(function, None):
            task.stop()

    def look(self, draw: Callable[["Screen", Inputs], None], inputs: Inputs) -> dict[str, Any]:
        """The slots for these inputs, and whether there is more to come."""
        with self._looking:
            if inputs.get("source") != self._inputs.get("source"):
                self.clear()  # nothing of the last picture is of use now
            elif inputs != self._inputs:  # a visitor who asks anew gets another try
                self._drop_if(lambda task: task.error is not None)
            self.slots, self._wanted, self._inputs, self._resume = {}, [], inputs, None
            try:
                draw(self, inputs)
            except Waiting as waiting:
                self.slots["status"] = markup.status(str(waiting), busy=True)
                self._resume = partial(self.look, draw, inputs)
            except Exception as error:
                self.slots["status"], self._wanted = markup.alert(_explained(error)), []
            self._drop_if(lambda task: not task.ended and task not in self._wanted)
            self.last_active, self._waiting = time.time(), bool(self._wanted)
            return {"slots": self.slots, "more": self._waiting}

    def work(self, admit: Callable[[Task], bool]) -> Iterator[None]:
        """Advance what the latest look wants, in its order. Yields when another look is due."""
        reported = time.time()
        while task := self._next():
            with self._working:
                pause = QUEUE_SECONDS if self.held_back else NEWS_SECONDS
                if task.admitted or admit(task):
                    task.step()
                else:
                    task.held_back = True
                    time.sleep(NEWS_SECONDS)
            self.last_active = time.time()
            if task.ended or self.last_active - reported >= pause:
                reported = self.last_active
                yield

    @property
    def weight(self) -> int:
        return sum(task.weight for task in list(self._tasks.values()) if task.admitted)

    @property
    def held_back(self) -> bool:
        return any(task.held_back and not task.admitted for task in self._wanted)

    @property
    def resting(self) -> bool:
        return not self._waiting or time.time() - self.last_active > ABSENT_SECONDS

    def clear(self) -> None:
        """Let go of all results. The next look makes again what it needs."""
        with self._looking:
            self._drop_if(lambda task: True)
            self._wanted, self._resume = [], None

    def _next(self) -> Task | None:
        with self._looking:
            if self._resume and all(task.ended for task in self._wanted):
                self._resume()  # to learn what comes next, without a trip to the browser
            return next((task for task in self._wanted if not task.ended), None)

    def _drop_if(self, condition: Callable[[Task], bool]) -> None:
        for function, task in list(self._tasks.items()):
            if condition(task):
                self.drop(function)


def _same(old: Any, new: Any) -> bool:
    """Arrays are large, and come from other tasks: they are the same only if they are one."""
    return old is new or (not isinstance(old, np.ndarray) and old == new)


def _explained(error: Exception) -> str:
    if isinstance(error, gr.Error):
        return str(error.message)
    if isinstance(error, ValueError):
        return str(error)
    logging.getLogger(__name__).error("a tab failed", exc_info=error)
    return f"The demo failed ({type(error).__name__}). The server's log has the details."
