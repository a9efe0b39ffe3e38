"""Has hypothesis look for an example that breaks a check, and shrink it."""

from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import TypeVar

from hypothesis import Phase, Verbosity, find, settings
from hypothesis.errors import Flaky, NoSuchExample
from hypothesis.strategies import SearchStrategy

from anysampler.core.errors import InputError, ModelError, blaming
from anysampler.testing.findings import Chance, Skipped

T = TypeVar("T")

_MOST_SHRINKS = 100


def for_all(
    strategy: SearchStrategy[T],
    check: Callable[[T], object],
    show: Callable[[T], str],
    chance: Chance,
    examples: int,
) -> None:
    """Raise `ModelError` with the simplest example found at which `check` raises it."""
    broken: list[tuple[T, InputError]] = []
    skips: list[Skipped | None] = []

    def breaks(example: T) -> bool:
        if len(skips) + len(broken) > examples + _MOST_SHRINKS:
            return False
        try:
            with blaming("it"):
                check(example)
            skips.append(None)
        except Skipped as reason:
            skips.append(reason)
        except InputError as error:
            broken.append((example, error))
            return True
        return False

    options = settings(
        database=None,
        deadline=None,
        derandomize=False,
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink],
        verbosity=Verbosity.quiet,
    )
    # Code that hides randomness fails only sometimes, which hypothesis calls flaky. It has still failed.
    with suppress(NoSuchExample, Flaky):
        find(strategy, breaks, settings=options, random=Random(chance.seed))
    if broken:
        example, error = broken[-1]
        raise ModelError(f"{error}\nExample: {show(example)}")
    if skips and skips[0] and all(skips):
        raise skips[0]
