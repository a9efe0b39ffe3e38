"""However a run is broken, the same command finishes it with the draws of an unbroken one."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import anysampler
from anysampler import InputError
from anysampler.cli import main

MODEL = """
import os, time
import numpy as np
from anysampler import Model, Normal
from beside import misfit

class Slow(Model):
    columns = {"y": float}

    def priors(self, data):
        return {"mu": Normal(0, 30)}

    def log_likelihood(self, p, data):
        if "TRAIL" in os.environ and len(p["mu"]) > 100:
            with open(os.environ["TRAIL"], "a") as trail:
                print(os.getpid(), data["y"][0], file=trail)
            time.sleep(float(os.environ["PAUSE"]))
        return -misfit(data["y"], p["mu"])
"""


def write_study(folder, groups):
    folder.mkdir()
    (folder / "model.py").write_text(MODEL)
    (folder / "beside.py").write_text("def misfit(y, mu):\n    return (y - mu) ** 2\n")
    (folder / "table.csv").write_text("id,y\n" + "".join(f"{n},{n}\n{n},{n + 0.5}\n" for n in range(groups)))
    (folder / "config.toml").write_text(
        'seed = 3\n[data]\npath = "table.csv"\nby = "id"\n[model]\nname = "model.py:Slow"\n'
    )
    return folder / "config.toml"


def command(config, out, *more):
    return ["fit", str(config), "--out", str(out), "--no-report", *more]


def launch(arguments, trail, pause=0.02, **more):
    environment = os.environ | {"TRAIL": str(trail), "PAUSE": str(pause)}
    return subprocess.Popen(
        [sys.executable, "-m", *arguments],
        env=environment,
        start_new_session=True,
        text=True,
        stderr=subprocess.PIPE,
        **more,
    )


def wait_for(trail, enough):
    for _ in range(3000):
        lines = [line.split() for line in trail.read_text().splitlines()] if trail.exists() else []
        if lines and enough(lines):
            return lines
        time.sleep(0.02)
    raise TimeoutError


def assert_as_unbroken(config, out):
    resumed, unbroken = anysampler.load(out), anysampler.run(config, workers=1)
    assert len(resumed.fits) == len(unbroken.fits)
    for first, second in zip(resumed.fits, unbroken.fits, strict=True):
        assert first.evaluations == second.evaluations
        assert np.array_equal(first.draws["mu"], second.draws["mu"])


@pytest.mark.parametrize(
    ("how", "workers"), [(signal.SIGKILL, "1"), (signal.SIGKILL, "2"), (signal.SIGINT, "2")]
)
def test_a_killed_study(tmp_path, capsys, how, workers):
    config, out, trail = write_study(tmp_path / "study", 16), tmp_path / "run", tmp_path / "trail"
    # A suite that was started in the background would pass on an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = launch(["anysampler", *command(config, out, "--workers", workers)], trail, preexec_fn=heed)
    wait_for(trail, lambda lines: len({line[-1] for line in lines}) > 6)
    assert main(command(config, out)) == 2
    assert "another run is using" in capsys.readouterr().err
    os.killpg(process.pid, how)
    assert "Traceback" not in process.communicate()[1]
    with pytest.raises(InputError, match=r"holds only \d+ of its 16 fits"):
        anysampler.load(out)
    assert main(command(config, out, "--workers", "1")) == 0
    assert re.search(r"Resuming: [1-9]\d? of 16", capsys.readouterr().out)
    assert_as_unbroken(config, out)


def test_workers_do_not_outlive_their_run(tmp_path):
    config, trail = write_study(tmp_path / "study", 4), tmp_path / "trail"
    process = launch(["anysampler", *command(config, tmp_path / "run", "--workers", "2")], trail, pause=600)
    wait_for(trail, len)
    process.kill()
    # They hold its stderr open for as long as they live.
    process.communicate(timeout=30)


def test_a_long_fit_resumes_from_its_checkpoint(tmp_path, capsys):
    config, out, trail = write_study(tmp_path / "study", 1), tmp_path / "run", tmp_path / "trail"
    process = launch(["anysampler", *command(config, out)], trail, pause=0.45)
    wait_for(trail, lambda lines: len(lines) > 10)
    process.kill()
    process.communicate()
    assert main(command(config, out)) == 0
    assert "0 of 1 fits are done, and 1 part done" in capsys.readouterr().out
    assert_as_unbroken(config, out)


def test_a_full_disk(tmp_path):
    config, out = write_study(tmp_path / "study", 12), tmp_path / "run"

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    process = launch(
        ["anysampler", *command(config, out, "--workers", "1")], tmp_path / "trail", 0, preexec_fn=cap_files
    )
    assert "If the disk is full" in process.communicate()[1]
    assert process.returncode == 2
    assert main(command(config, out, "--workers", "1")) == 0
    assert_as_unbroken(config, out)


def test_a_dask_worker_killed_in_mid_study(tmp_path):
    from distributed import Client, LocalCluster

    config, trail = write_study(tmp_path / "study", 10), tmp_path / "trail"
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        worker = [
            "dask",
            "worker",
            address,
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
        ]
        workers = [launch(worker, trail) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=60)
            driver = launch(
                ["anysampler", *command(config, tmp_path / "run", "--scheduler", address)],
                tmp_path / "unused",
            )
            wait_for(trail, len)
            # The workers need none of the study's files.
            moved = Path(shutil.move(config.parent, tmp_path / "moved")) / config.name
            lines = wait_for(trail, lambda lines: len({line[-1] for line in lines}) > 3)
            os.kill(int(lines[-1][0]), signal.SIGKILL)
            assert driver.wait(120) == 0, driver.stderr.read()
        finally:
            for process in workers:
                process.kill()
                process.communicate()
    assert {int(line[0]) for line in wait_for(trail, len)} == {process.pid for process in workers}
    assert_as_unbroken(moved, tmp_path / "run")


@pytest.mark.parametrize("where", ["local", "dask"])
def test_one_slow_unbatched_fit_is_spread_over_the_workers(tmp_path, where):
    from distributed import Client

    class Notebook(anysampler.Model):
        columns, response, batched = {"y": float}, "y", False

        def priors(self, data):
            return {"mu": anysampler.Normal()}

        def simulate(self, p, data, rng):
            (tmp_path / str(os.getpid())).touch()
            time.sleep(0.001)
            return rng.normal(p["mu"], 1, 1)

        def summaries(self, y, data):
            return y

    settings = {"sampler": {"name": "abc", "simulations": 600, "draws": 20}, "seed": 1}
    serial = anysampler.fit(Notebook, {"y": [1.0]}, workers=1, **settings)
    if where == "local":
        spread = anysampler.fit(Notebook, {"y": [1.0]}, workers=2, **settings)
    else:
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            spread = anysampler.fit(Notebook, {"y": [1.0]}, client=client, **settings)
    assert np.array_equal(serial.draws["mu"], spread.draws["mu"])
    assert len(list(tmp_path.iterdir())) > 1


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("config.toml", "seed = 3", "seed = 4", "other seed"),
        ("config.toml", 'Slow"', 'Slow"\n[sampler]\ndraws = 99', "other config"),
        ("table.csv", "0.5", "0.6", "other data"),
        ("model.py", "30", "31", "another model"),
        ("beside.py", "** 2", "** 2 / 2", "another model"),
    ],
)
def test_another_run_is_never_mixed_in_or_overwritten_unasked(tmp_path, capsys, file, old, new, cause):
    config, out = write_study(tmp_path / "study", 1), tmp_path / "run"
    assert main(command(config, out)) == 0
    (out / "mine.txt").write_text("notes")
    before = (out / "summary.csv").read_text()
    (config.parent / file).write_text((config.parent / file).read_text().replace(old, new))
    assert main(command(config, out)) == 2
    assert cause in capsys.readouterr().err
    assert (out / "summary.csv").read_text() == before
    assert main(command(config, out, "--overwrite")) == 0
    assert (out / "summary.csv").read_text() != before
    assert (out / "mine.txt").exists()


def test_a_changed_notebook_model_is_another_run(tmp_path):
    def define(scale):
        scope = {"__name__": "__main__", "anysampler": anysampler}
        source = f"""
def misfit(x): return x**2 / {scale}
class Mine(anysampler.Model):
    columns = {{"y": float}}
    def priors(self, data): return {{"mu": anysampler.Normal()}}
    def log_likelihood(self, p, data): return -misfit(data["y"] - p["mu"])
"""
        exec(source, scope)
        return scope["Mine"]

    first = anysampler.fit(define(2), {"y": [1.0]}, out=tmp_path)
    assert np.array_equal(
        first.draws["mu"], anysampler.fit(define(2), {"y": [1.0]}, out=tmp_path).draws["mu"]
    )
    with pytest.raises(InputError, match="another model"):
        anysampler.fit(define(3), {"y": [1.0]}, out=tmp_path)
