"""The command line. Each command is a module with a `run` function, imported only when it runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from anysampler.cli.arguments import parser
from anysampler.core.errors import InputError, in_command, refusing_exit

REFUSED, INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Python would search everything for garbage as it exits.
    options = parser().parse_args(arguments)
    try:
        with in_command(), refusing_exit():
            return import_module(f"anysampler.cli.{options.module}").run(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return REFUSED
    except MemoryError:
        print("error: out of memory. Ask for fewer draws or workers, or split the study.", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("\nInterrupted." + " The same command resumes." * (options.module == "fit"), file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
