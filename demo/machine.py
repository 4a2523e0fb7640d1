"""Where a task's steps run: in turns on the CPU, in a call to ZeroGPU, or waiting for the Hub."""

import functools
import inspect
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

import fastapi
import gradio as gr
import spaces
from scoreprior_demo.screen import NEWS_SECONDS, Steps
from spaces.zero.errors import ZeroGPUException, ZeroGPUTaskException

import scoreprior as sp

ZERO_GPU = spaces.config.Config.zero_gpu
# On ZeroGPU, torch claims to have CUDA in the server's own process too, where it has none.
DEVICE = "cpu" if ZERO_GPU else None
# Visitors take turns step by step, since two steps at once would each take twice as long.
CPU = ThreadPoolExecutor(1)
HUB = ThreadPool(1)  # its thread is a daemon, so a download that hangs cannot hold up the exit
SPARE_SECONDS = 3  # of a GPU call, for its last step
_END = object()

if ZERO_GPU:
    # Gradio 6.34 gives a server function the bare request. spaces 0.52 takes that for Gradio's own
    # wrapper and reads this attribute, so every look at a screen would fail.
    fastapi.Request.request = None  # type: ignore[attr-defined]


@functools.cache
def prior_named(name: str) -> Any:
    return sp.load_prior(name)


def on_cpu(function: Callable[..., Any]) -> Steps:
    """Run a generator's steps in turn with other visitors'. Any other function is one step."""

    @functools.wraps(function)
    def in_turns(*arguments: Any) -> Iterator[Any]:
        if not inspect.isgeneratorfunction(function):
            yield CPU.submit(function, *arguments).result()
            return
        steps = function(*arguments)
        while (value := CPU.submit(next, steps, _END).result()) is not _END:
            yield value

    return in_turns


def on_gpu(seconds: Callable[..., int]) -> Callable[[Steps], Steps]:
    """On ZeroGPU, make a generator one call, which ends within `seconds(*arguments)`.

    The call runs in another process, so its arguments and values must pickle. All work with
    gradients belongs here: autograd would look for CUDA in the server, and spoil it for the calls.
    """

    def decorate(function: Steps) -> Steps:
        @functools.wraps(function)
        def in_time(*arguments: Any) -> Iterator[Any]:
            deadline = time.time() + seconds(*arguments) - SPARE_SECONDS
            for value in function(*arguments):
                yield value
                if time.time() > deadline:
                    return

        return _unwrapped(spaces.GPU(in_time, duration=seconds)) if ZERO_GPU else on_cpu(function)

    return decorate


def _unwrapped(call: Steps) -> Steps:
    """A GPU call that fails with the task's own error, or with ZeroGPU's words for a refusal."""

    @functools.wraps(call)
    def explained(*arguments: Any) -> Iterator[Any]:
        try:
            yield from call(*arguments)
        except ZeroGPUTaskException as error:
            raise error.exception from error
        except ZeroGPUException as error:
            raise gr.Error(str(error), print_exception=False) from error

    return explained


def fetching(name: str) -> Iterator[None]:
    """Load a prior for `prior_named`, without taking anyone's turn on the CPU."""
    loading = HUB.apply_async(prior_named, [name])
    while not loading.ready():
        loading.wait(NEWS_SECONDS)
        yield
    loading.get()
