"""The next trial, as the user states it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sojourn.data.limits import require_count
from sojourn.errors import DataError
from sojourn.wording import Option

# Fewer patients an arm cannot fit the models, and more would take hours to simulate.
SIZES, MOST_SIZES, MOST_TRIALS = (10, 10_000), 30, 100_000
USUAL_SIZES = (25, 50, 100, 200, 400)
# The command takes the options of this trial and the next together, so it must tell them apart.
FLAGS = {"entry": "next_entry", "dropout": "next_dropout", "baseline_length": "next_baseline"}


def option(name: str) -> Option:
    """One of the next trial's options."""
    return Option(FLAGS.get(name, name), python=f"{name}=")


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """What to simulate. `Trial.power` describes each field, and None is as in the pilot.

    Attributes:
        pilot_error: The pilot's own relative error in the primary test's signal over its noise.
    """

    patients: tuple[int, ...] = USUAL_SIZES
    effect: float = 0.7
    length: float | None = None
    entry: Any = None
    dropout: float | None = None
    baseline_length: float | None = None
    outcome: str | None = None
    alpha: float = 0.05
    trials: int = 1000
    seed: int = 0
    pilot_error: float | None = None

    def __post_init__(self) -> None:
        require_count("the number of sizes", len(self.patients), 1, MOST_SIZES)
        for size in self.patients:
            require_count("patients", size, *SIZES)
        require_count("trials", self.trials, 1, MOST_TRIALS)
        require_count("seed", self.seed, 0, 2**63 - 1)
        require_range(option("effect"), self.effect, 0.01, 10, "a ratio, such as 0.7 for 30% less")
        require_range(
            option("dropout"), self.dropout, 0, 0.9, "a share from 0 to 0.9, such as 0.15"
        )
        require_range(option("alpha"), self.alpha, 1e-6, 0.5, "a two-sided level, such as 0.05")

    def within_reach(self, name: str, pilot: float) -> float:
        """A stated length, or else the pilot's. One far from it is likely in the wrong unit."""
        stated = getattr(self, name)
        wanted = f"within a factor of 20 of this trial's, which is {pilot:g}"
        require_range(option(name), stated, pilot / 20, pilot * 20, wanted)
        return pilot if stated is None else float(stated)


def require_range(stated: Option, value: Any, low: float, high: float, wanted: str) -> None:
    """Refuse a stated option that is not a number in its range."""
    if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
        raise DataError(
            "{option} must be {wanted}, not {value:shown}.",
            code="out-of-range",
            option=stated,
            wanted=wanted,
            value=value,
        )


def entry_range(entry: Any) -> tuple[float, float]:
    """The least and the greatest baseline, from a least one or a pair with None for no bound."""
    pair = list(entry) if isinstance(entry, tuple | list) and len(entry) == 2 else [entry, None]
    for bound in pair:
        require_range(option("entry"), bound, -np.inf, np.inf, "a number, or a pair of them")
    low, high = pair
    return -np.inf if low is None else float(low), np.inf if high is None else float(high)
