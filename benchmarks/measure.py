"""What the benchmarks share: clocks, whole commands, the peers' scripts, and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
# One BLAS thread for everyone, and the cached bytecode that an installed package has.
ENVIRONMENT = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)


def peers_python():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peers", default=str(ROOT / ".venv-peers" / "bin" / "python"), metavar="PYTHON")
    return parser.parse_known_args()[0].peers


def best(work, repeats=3, clock=time.process_time):
    """The least time of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        began = clock()
        result = work()
        times.append(clock() - began)
    return min(times), result


def process(*arguments, stdin=""):
    """A whole process: its seconds by the wall clock, the peak MB of it or any child, and its output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, arguments)),
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=errors,
            text=True,
            env=ENVIRONMENT,
        )
        with child.stdin:
            child.stdin.write(stdin)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        out.seek(0), errors.seek(0)
        if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in (said := errors.read()):
            sys.exit(f"{arguments} failed:\n{errors.read() or said}")
        return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), out.read()


def command(*arguments):
    """Seconds and peak MB of one of our commands."""
    return process(Path(sys.executable).with_name("anysampler"), *arguments)[:2]


def peer(script, **given):
    """Run a script of peers/ in the peers' environment. Its answer gains the process's `wall` seconds."""
    seconds, _, output = process(
        peers_python(), Path(__file__).with_name("peers") / script, stdin=json.dumps(given)
    )
    return json.loads(output.splitlines()[-1]) | {"wall": seconds}


def table(title, header, rows):
    def cell(value):
        return value if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
