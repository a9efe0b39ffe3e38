"""Tests in this folder read data sets that the project may not redistribute."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def outside():
    folder = Path(os.environ.get("ANYSAMPLER_OUTSIDE_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no outside data in {folder}; set ANYSAMPLER_OUTSIDE_DATA")
    return folder
