"""Checks that all randomness comes from the generator that is passed in."""

import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from anysampler.core.arrays import Array, Rng
from anysampler.core.errors import ModelError
from anysampler.fitting.preflight import close


@contextmanager
def no_global_state(method: str) -> Iterator[None]:
    """Refuse any use of numpy's or Python's global generator, and leave both as they were."""
    legacy = np.random.mtrand._rand
    saved = legacy.get_state(), random.getstate()
    # From a state that nobody would choose, reseeding shows too.
    legacy.seed(3_141_592_653)
    random.seed(3_141_592_653)
    before = pickle.dumps((legacy.get_state(), random.getstate()))
    try:
        yield
        if pickle.dumps((legacy.get_state(), random.getstate())) != before:
            raise ModelError(
                f"{method} uses global random state, so a seed does not fix its result. Draw from `rng` in "
                "place of np.random or random, and pass `random_state=rng` to scipy."
            )
    finally:
        legacy.set_state(saved[0])
        random.setstate(saved[1])


def follows_seed(method: str, evaluate: Callable[[Rng], Array]) -> None:
    with no_global_state(method):
        first, second = (evaluate(np.random.default_rng(0)) for _ in range(2))
    if not close(first, second):
        raise ModelError(
            f"{method} gave two results for one input and seed. Draw all its randomness from `rng`, and "
            "keep nothing between calls."
        )
