"""Simulated cohorts with smooth courses, none of them drawn from a model of ours."""

import numpy as np
import pandas as pd

SMOOTH = ("lines", "unequal noise", "curved", "ceiling")
STAGED = ("steps", "two paces")


def cohort(kind: str, seed: int, patients: int = 150, visits: int = 8) -> pd.DataFrame:
    """`id`, `time` and the outcomes `a` and `b`, which share one severity."""
    rng, time = np.random.default_rng(seed), np.arange(visits)
    start, pace = rng.normal(0, 1, (patients, 1)), rng.normal(0.3, 0.15, (patients, 1))
    severity, noise = start + pace * time, 0.4
    onset = rng.geometric(0.15, (patients, 1))
    if kind == "unequal noise":
        noise *= rng.lognormal(0, 0.6, (patients, 1))
    elif kind == "curved":
        severity = start + pace * visits * (time / visits) ** rng.uniform(1.5, 2.5, (patients, 1))
    elif kind == "steps":
        severity = severity / 2 + 2.0 * (time >= onset)
    elif kind == "two paces":
        severity = start + pace * time / 3 + 0.9 * np.maximum(time - onset, 0)
    a, b = (
        severity + rng.normal(0, 0.5, (patients, 1)) + noise * rng.normal(size=severity.shape)
        for _ in range(2)
    )
    if kind == "ceiling":
        a, b = np.minimum(a, 2.0), np.minimum(np.rint(5 * b + 25), 36).clip(0)
    return _frame(a=a, b=b)


def dosed(seed: int, patients: int = 150, visits: int = 8, effect: float = -0.5) -> pd.DataFrame:
    """Severity rises at a personal pace and wanders, and each dose follows the last score."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0.5, 0.25, (patients, 1)) + rng.normal(0, 0.3, (patients, visits))
    severity = rng.normal(3, 1, (patients, 1)) + steps.cumsum(axis=1)
    score, dose = np.zeros((2, patients, visits))
    for visit in range(visits):
        if visit:
            dose[:, visit] = np.maximum(0.6 * score[:, visit - 1] + rng.normal(0, 0.5, patients), 0)
        score[:, visit] = severity[:, visit] + effect * dose[:, visit]
        score[:, visit] += rng.normal(0, 0.5, patients)
    return _frame(score=score, dose=dose)


def _frame(**columns: np.ndarray) -> pd.DataFrame:
    patient, time = np.indices(next(iter(columns.values())).shape).reshape(2, -1)
    values = {name: column.ravel() for name, column in columns.items()}
    return pd.DataFrame({"id": patient + 1, "time": time} | values)
