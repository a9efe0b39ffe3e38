"""Runs `check` on right models over several seeds, to count false alarms and to time it.

python benchmarks/calibration.py                     every registered model, on its own example
python benchmarks/calibration.py examples/line/config.toml beta-binomial --seeds 20 --sampler grid
"""

import argparse
import time

from anysampler.registry import registry
from anysampler.testing import check


def settings(name):
    if name.endswith(".toml"):
        return name
    return {"model": {"name": name}, "data": {"path": registry().find("model", name)().example()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=registry().names("model"), help="models or configs")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--sampler")
    options = parser.parse_args()
    changes = {"sampler.name": options.sampler} if options.sampler else {}
    alarms = 0
    for name in options.names:
        passes, began = 0, time.process_time()
        for seed in range(1, options.seeds + 1):
            checked = check(settings(name), changes=changes | {"seed": seed}, workers=1)
            passes += checked.passed
            if not checked.passed:
                print(f"{name}, seed {seed}: {checked}")
        seconds = (time.process_time() - began) / options.seeds
        last = checked.findings[-1][1].detail
        print(
            f"{name}: passed {passes} of {options.seeds}, {seconds:.1f} CPU s each. Last: {last}", flush=True
        )
        alarms += options.seeds - passes
    return int(alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())
