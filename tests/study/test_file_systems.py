"""A run folder works where locks do not, on a network path, and with records of any size."""

import errno
import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from study.project import FIT, run

import anysampler
from anysampler import InputError
from anysampler.storage import connections, store
from anysampler.storage.store import Store


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], ids=["Lustre", "NFS"])
def without_locks(request, monkeypatch):
    def refuse(*arguments):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "lockf", refuse)


def test_without_locks_a_folder_still_takes_one_run_at_a_time(project, without_locks, capsys):
    assert run(FIT) == 0
    with closing(Store(project / "run", writing=True)):
        assert run(FIT) == 2
        assert "another run is using" in capsys.readouterr().err
        with pytest.raises(InputError, match="another run is using"):
            anysampler.load("project/run")
    assert len(anysampler.load("project/run").fits) == 2


def test_the_lock_of_a_killed_run_is_named(project, without_locks, capsys):
    assert run(FIT) == 0
    (lock := Path("project/run/fits.sqlite.lock")).mkdir()
    assert run(FIT) == 2
    assert f"has no locks, so if that run was killed, delete {lock}." in capsys.readouterr().err
    lock.rmdir()
    assert run(FIT) == 0


def test_a_windows_network_path(tmp_path):
    """`//tmp/...` is a server's share to Windows, and a path like any other here."""
    file = tmp_path / "50% #1?.sqlite"
    sqlite3.connect(connections.uri(PureWindowsPath(f"/{file}")), uri=True).close()
    assert list(tmp_path.iterdir()) == [file]
    assert connections.uri(PureWindowsPath(r"C:\my runs\a")) == "file:///C:/my%20runs/a"


def test_a_record_past_the_limit_of_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_PIECE", 1001)
    state = {"a": np.arange(300.0), "none": np.empty((0, 2)), "b": np.arange(999, dtype=np.int32)}
    with closing(Store(tmp_path, writing=True)) as saved:
        saved._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2000)
        saved.write([("checkpoint", 1, state), ("checkpoint", 11, {"a": -state["a"]})])
        np.testing.assert_equal(saved.read("checkpoint"), {1: state, 11: {"a": -state["a"]}})
        saved.write([("checkpoint", 1, {"a": state["a"][:2]}), ("checkpoint", 11, None)])
        assert saved.read("checkpoint")[1]["a"].tolist() == [0, 1]
        assert saved._connection.execute("SELECT count(*) FROM records").fetchone() == (1,)
