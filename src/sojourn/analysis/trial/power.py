"""Power, as the share of simulated trials that find an effect."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

from sojourn.analysis.trial.two_samples import Z
from sojourn.arrays import FloatArray
from sojourn.parallel import parallel_map

# Simulates one trial with so many patients an arm, and gives each estimand's p-value.
Simulator: TypeAlias = Callable[[Generator, int], dict[str, float]]

# Trials in a task: a fixed number, so that the workers do not decide the random streams.
BLOCK = 100


def power_table(
    simulator: Simulator, patients: Sequence[int], trials: int, alpha: float, seed: int
) -> pd.DataFrame:
    """The `power` of each `estimand` with so many `patients` an arm, and its Monte Carlo error."""
    tasks = [
        (size, first, min(BLOCK, trials - first))
        for size in patients
        for first in range(0, trials, BLOCK)
    ]
    work = partial(_block, simulator, seed)
    p_values = pd.concat(parallel_map(work, tasks, "Simulating trials", whole_fits=True))
    power = (p_values < alpha).groupby(level=0).mean().rename_axis("patients").reset_index()
    table = power.melt("patients", var_name="estimand", value_name="power")
    table["error"] = np.sqrt(table["power"] * (1 - table["power"]) / trials)
    return table.sort_values("patients", kind="stable", ignore_index=True)


def _block(simulator: Simulator, seed: int, task: tuple[int, int, int]) -> pd.DataFrame:
    size, first, count = task
    rng = np.random.default_rng([seed, size, first])
    return pd.DataFrame([simulator(rng, size) for _ in range(count)], index=[size] * count)


def power_range(power: float, alpha: float, pilot_error: float) -> FloatArray:
    """The 95% range of a power, whose test's signal over noise has this relative error."""
    critical = special.ndtri(1 - alpha / 2)
    signal = max(special.ndtri(np.clip(power, 0.001, 0.999)) + critical, 0)
    factors = np.maximum(1 + np.array([-Z, Z]) * pilot_error, 0)
    return np.asarray(special.ndtr(signal * factors - critical))


def patients_needed(curve: pd.DataFrame, power: float) -> float:
    """The patients an arm at which one estimand's curve reaches this power, or NaN outside it.

    The probit of power is close to linear in the root of the size, and is interpolated so.
    """
    reached = np.maximum.accumulate(curve["power"].to_numpy()).clip(0.001, 0.999)
    roots = np.sqrt(curve["patients"].to_numpy(float))
    root = np.interp(special.ndtri(power), special.ndtri(reached), roots, np.nan, np.nan)
    return float(np.ceil(np.round(root**2, 6)))
