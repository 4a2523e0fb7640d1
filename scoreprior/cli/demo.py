"""`scoreprior demo`: the Gradio app."""

from argparse import Namespace
from importlib import import_module
from importlib.util import find_spec


def run(arguments: Namespace) -> None:
    if not (find_spec("gradio") and find_spec("spaces")):
        raise ValueError('the demo needs its extra: in the clone, run pip install ".[demo]"')
    app = import_module("scoreprior_demo.app")
    app.launch(arguments.port, not arguments.no_browser, arguments.examples)
