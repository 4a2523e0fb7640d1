"""The command line. Each command is the function `run` in the module of its name."""

import io
import logging
import signal
import sys
import warnings
from importlib import import_module

from scoreprior.cli.parser import build_parser


def main(argv: list[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a letter of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    for decoder in ("tifffile", "imagecodecs"):  # the reader turns what matters into errors
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", category=UserWarning, module="PIL")
    warnings.showwarning = lambda message, *_, **__: say(str(message))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    try:
        failures = import_module(f"scoreprior.cli.{arguments.command}").run(arguments) or []
    except (ValueError, OSError) as error:
        failures = [str(error)]
    except KeyboardInterrupt:
        say("stopped")
        return 130
    for failure in failures:
        say(failure)
    return int(bool(failures))


def say(note: str) -> None:
    print(f"scoreprior: {note}", file=sys.stderr)
