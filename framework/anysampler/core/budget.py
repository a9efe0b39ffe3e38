"""The hard caps on one fit."""

import math
import time


class OutOfBudget(BaseException):
    """Raised in place of work that would pass a cap. No `except Exception` on the way can swallow it."""


class Budget:
    def __init__(
        self,
        max_evaluations: float = math.inf,
        max_seconds: float = math.inf,
        evaluations: int = 0,
        seconds: float = 0.0,
    ) -> None:
        self.max_evaluations = max_evaluations
        self.max_seconds = max_seconds
        self.evaluations = evaluations
        self._began = time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def afford(self, evaluations: int) -> int:
        """As many of these evaluations as the cap allows; at least 1, so that a spent budget raises."""
        return int(max(1, min(evaluations, self.max_evaluations - self.evaluations)))

    def spend(self, evaluations: int) -> None:
        if self.evaluations + evaluations > self.max_evaluations:
            raise OutOfBudget(f"max_evaluations = {self.max_evaluations:,}")
        if self.seconds > self.max_seconds:
            raise OutOfBudget(f"max_seconds = {self.max_seconds:g}")
        self.evaluations += evaluations
