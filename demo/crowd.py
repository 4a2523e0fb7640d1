"""All visitors' screens, and the memory that they share."""

import threading

from scoreprior_demo.screen import Screen, Task

MOST_SCREENS = 100
MOST_BYTES = 1e9
LARGEST_SHARE = 0.8  # no screen counts for more, so a vast picture leaves room for small ones

_screens: dict[str, Screen] = {}  # the least recently asked for comes first
_lock = threading.Lock()


def screen_named(name: str) -> Screen:
    """The screen with the name that a browser made up for it."""
    with _lock:
        screen = _screens[name] = _screens.pop(name, None) or Screen()
        if len(_screens) > MOST_SCREENS:
            del _screens[next(iter(_screens))]
        return screen


def forget(before: float) -> None:
    """Let go of the screens that were last active before that time."""
    with _lock:
        for name in [name for name, screen in _screens.items() if screen.last_active < before]:
            del _screens[name]


def admit(owner: Screen, task: Task) -> bool:
    """Let a task start if there is room for it, or if clearing resting screens makes some."""

    def counted(weight: int) -> float:
        return min(weight, LARGEST_SHARE * MOST_BYTES)

    def taken(screens: list[Screen]) -> float:
        return sum(counted(screen.weight) for screen in screens)

    with _lock:
        # Those who wait for room themselves are left out, or they could wait for each other.
        others = [s for s in _screens.values() if s is not owner and s.weight and not s.held_back]
        room = MOST_BYTES - counted(owner.weight + task.weight)
        if taken([screen for screen in others if not screen.resting]) > room:
            return False
        for screen in others:
            if screen.resting and taken(others) > room:
                screen.clear()
        task.admitted = True
        return True
