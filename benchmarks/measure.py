"""What the benchmarks share: clocks, whole commands, the peers' scripts, and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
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


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def process(*arguments, stdin=""):
    """A whole process: its seconds by the wall clock, the peak MB of it or any child, and its output."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(launch, input=stdin, capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"{arguments} failed:\n{done.stderr}")
    output, _, costs = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, costs.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output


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
