"""A model with known parameters for every emission and transition, and data simulated from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

import sojourn as sj
from tests import reference as ref

CHAIN = {"transition": [[0.85, 0.15], [0.25, 0.75]], "initial": [0.6, 0.4]}
RATES = {"rate": [1.0, 7.0]}
ITEMS = {"location": [[-1.5, -1.0], [1.5, 1.0]], "cuts": [[-1.5, 0.0, 1.5], [-1.0, 0.5, 2.0]]}
MEANS = {"mean": [[0.0, 1.0], [3.0, 3.0]]}
FULL = [[[1.0, 0.5], [0.5, 1.0]], [[0.6, -0.3], [-0.3, 1.2]]]
INTENSITY = {"intensity": [[-0.2, 0.2], [0.4, -0.4]], "initial": [0.6, 0.4]}
BY = {"by": [[[0.0], [0.7]], [[-0.6], [0.0]]]}
ONE, TWO, THREE = ("y1",), ("y1", "y2"), ("y1", "y2", "y3")
DEATH = 999
MORTAL = {
    "intensity": [[-0.22, 0.2, 0.02], [0.3, -0.45, 0.15], [0, 0, 0]],
    "initial": [0.6, 0.4, 0],
}


@dataclass(frozen=True, eq=False)
class Case:
    model: sj.HMM
    truth: dict
    outcomes: tuple
    density: Callable
    chain: Callable = ref.markov

    @property
    def personal(self):
        return "personal_sd" in self.truth or "move_sd" in self.truth

    @property
    def continuous(self):
        return "intensity" in self.truth

    @property
    def given(self):
        return self.model.given(**self.truth)

    def read(self, frame, **options):
        step = None if self.continuous else 1
        return sj.read(frame, id="id", time="time", outcomes=self.outcomes, step=step, **options)


def x(frame):
    return ref.column(frame, "x")


def poisson(p, f, u):
    return ref.counts(f, "y1", p["rate"])


def items(p, f, shifts):
    each = zip(TWO, p["location"].T, shifts, p["cuts"], strict=False)
    return np.prod([ref.ordinal(f, name, at + by, cuts) for name, at, by, cuts in each], axis=0)


def until_death(p, f, u):
    died = ref.column(f, "died") == 1
    living = np.where(died, 0.0, ref.counts(f, "y1", p["rate"], u[0] if len(u) else 0.0))
    dead = (died | np.isnan(ref.column(f, "y1"))) + 0 * living[..., :1]
    return np.concatenate([living, dead], axis=-1)


def emitting(emission, truth, outcomes, density):
    return Case(sj.HMM(2, emission), truth | CHAIN, outcomes, density)


def moving(transitions, truth, chain):
    return Case(sj.HMM(2, sj.Poisson(), transitions), RATES | truth, ONE, poisson, chain)


CASES = {
    "poisson": emitting(sj.Poisson(), RATES, ONE, poisson),
    "poisson terms": emitting(
        sj.Poisson(by_state="x", shared="w"),
        RATES | {"by_state": [0.5, -0.2], "shared": [0.4]},
        ONE,
        lambda p, f, u: ref.counts(
            f, "y1", p["rate"], p["by_state"] * x(f) + p["shared"] * ref.column(f, "w")
        ),
    ),
    "negative binomial": emitting(
        sj.NegativeBinomial(zero_inflated=True),
        {"rate": [3.0, 25.0], "size": 5.0, "zero": 0.2},
        ONE,
        lambda p, f, u: ref.counts(f, "y1", p["rate"], size=p["size"], zero=p["zero"]),
    ),
    "several counts": emitting(
        sj.Poisson(),
        {"rate": [[1.0, 3.0], [7.0, 1.0]]},
        TWO,
        lambda p, f, u: ref.counts(f, "y1", p["rate"][:, 0]) * ref.counts(f, "y2", p["rate"][:, 1]),
    ),
    "personal counts": emitting(
        sj.Poisson(personal="1"),
        RATES | {"personal_sd": 0.5},
        ONE,
        lambda p, f, u: ref.counts(f, "y1", p["rate"], u[0]),
    ),
    "personal slopes": emitting(
        sj.Poisson(personal="1 + x", personal_states=[0, 1]),
        RATES | {"personal_sd": [0.3, 0.2]},
        ONE,
        lambda p, f, u: ref.counts(f, "y1", p["rate"], u[0] * [0, 1] + u[1] * x(f)),
    ),
    "gaussian": emitting(
        sj.Gaussian(),
        MEANS | {"covariance": FULL},
        TWO,
        lambda p, f, u: ref.normal(f, TWO, p["mean"], p["covariance"]),
    ),
    "gaussian diagonal terms": emitting(
        sj.Gaussian(covariance="diagonal", by_state="x"),
        MEANS | {"covariance": [[1.0, 0.5], [0.6, 1.2]], "by_state": [[0.5, 0.0], [-0.5, 0.4]]},
        TWO,
        lambda p, f, u: ref.normal(
            f, TWO, p["mean"] + p["by_state"] * x(f)[..., None], [*map(np.diag, p["covariance"])]
        ),
    ),
    "gaussian tied": emitting(
        sj.Gaussian(covariance="tied", shared="x"),
        MEANS | {"covariance": FULL[0], "shared": [0.5, -0.4]},
        TWO,
        lambda p, f, u: ref.normal(
            f, TWO, p["mean"] + p["shared"] * x(f)[..., None], [p["covariance"]] * 2
        ),
    ),
    "personal gaussian": emitting(
        sj.Gaussian(personal="1"),
        {"mean": [0.0, 3.0], "covariance": [0.5, 0.8], "personal_sd": 0.7},
        ONE,
        lambda p, f, u: ref.normal(
            f, ONE, (p["mean"] + u[0])[..., None], p["covariance"][:, None, None]
        ),
    ),
    "ordinal": emitting(sj.Ordinal(), ITEMS, TWO, lambda p, f, u: items(p, f, [0, 0])),
    "ordinal terms": emitting(
        sj.Ordinal(by_state="x", shared="w"),
        ITEMS | {"by_state": [[0.6, 0.0], [-0.4, 0.5]], "shared": [0.5, -0.5]},
        TWO,
        lambda p, f, u: items(
            p,
            f,
            p["by_state"].T[:, None] * x(f) + p["shared"][:, None, None] * ref.column(f, "w"),
        ),
    ),
    "personal ordinal": emitting(
        sj.Ordinal(personal="1"),
        {"location": [[-2.5], [2.5]], "cuts": [[-3.0, -1.5, 0.0, 1.5, 3.0]], "personal_sd": 0.8},
        ONE,
        lambda p, f, u: items(p, f, u),
    ),
    "categorical": emitting(
        sj.Categorical(),
        {"probability": [[[0.8, 0.1, 0.1], [0.3, 0.6, 0.1]], [[0.1, 0.3, 0.6], [0.1, 0.1, 0.8]]]},
        TWO,
        lambda p, f, u: (
            ref.categorical(f, "y1", p["probability"][:, 0])
            * ref.categorical(f, "y2", p["probability"][:, 1])
        ),
    ),
    "mixed": emitting(
        {"y1": sj.Poisson(), "y2": sj.Ordinal(), "y3": sj.Gaussian()},
        RATES
        | {"location": [-1.0, 1.0], "cuts": [-1.0, 1.0], "mean": [0, 2], "covariance": [1, 0.5]},
        THREE,
        lambda p, f, u: (
            poisson(p, f, u)
            * ref.ordinal(f, "y2", p["location"], p["cuts"])
            * ref.normal(f, ["y3"], p["mean"][:, None], p["covariance"][:, None, None])
        ),
    ),
    "mixed categorical terms": emitting(
        {"y1": sj.Poisson(shared="w"), "y2": sj.Categorical(shared="w", by_state="x")},
        RATES
        | {
            "y1_shared": 0.4,
            "probability": [[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]],
            "y2_shared": [0.6, -0.5],
            "by_state": [[0.7, 0.0], [-0.5, 0.5]],
        },
        TWO,
        lambda p, f, u: (
            ref.counts(f, "y1", p["rate"], p["y1_shared"] * ref.column(f, "w"))
            * ref.categorical(
                f,
                "y2",
                p["probability"],
                p["y2_shared"] * ref.column(f, "w")[..., None] + p["by_state"] * x(f)[..., None],
            )
        ),
    ),
    "mixed personal": emitting(
        {"y1": sj.Poisson(), "y2": sj.Ordinal(personal="1")},
        RATES | {"location": [-1.0, 1.0], "cuts": [-1.0, 1.0], "personal_sd": 1.0},
        TWO,
        lambda p, f, u: poisson(p, f, u) * ref.ordinal(f, "y2", p["location"] + u[0], p["cuts"]),
    ),
    "observed": emitting(
        sj.Observed(misclassified=[[0, 1], [1, 0]]),
        {"misclassification": [[0.95, 0.05], [0.1, 0.9]]},
        ONE,
        lambda p, f, u: ref.categorical(f.assign(y1=f["y1"] - 1), "y1", p["misclassification"]),
    ),
    "progressive": moving(
        sj.Markov(progressive=True),
        {"transition": [[0.8, 0.2], [0.0, 1.0]], "initial": [0.7, 0.3]},
        ref.markov,
    ),
    "markov by": moving(sj.Markov(by="x"), CHAIN | BY, ref.markov),
    "semi-markov": moving(sj.SemiMarkov(), CHAIN | {"stay_size": [4.0, 3.0]}, ref.semi_markov),
    "continuous": moving(sj.ContinuousTime(), INTENSITY, ref.continuous),
    "continuous by": moving(sj.ContinuousTime(by="x"), INTENSITY | BY, ref.continuous),
    "continuous death": Case(
        sj.HMM(3, sj.Poisson(), sj.ContinuousTime(death=3, death_code=DEATH)),
        RATES | MORTAL,
        ONE,
        until_death,
        ref.continuous,
    ),
    "personal counts until death": Case(
        sj.HMM(3, sj.Poisson(personal="1"), sj.ContinuousTime(death=3, death_code=DEATH)),
        RATES | MORTAL | {"personal_sd": 0.5},
        ONE,
        until_death,
        ref.continuous,
    ),
    "discrete death": Case(
        sj.HMM(3, sj.Poisson(), sj.Markov(death=3, death_code=DEATH)),
        RATES
        | {
            "transition": [[0.83, 0.15, 0.02], [0.2, 0.7, 0.1], [0, 0, 1]],
            "initial": [0.6, 0.4, 0],
        },
        ONE,
        until_death,
    ),
    "subtypes": Case(
        sj.HMM(3, sj.Poisson(), sj.Markov(subtypes="1-2-3, 1-3-2")),
        {
            "rate": [1.0, 7.0, 20.0],
            "transition": [[0.7, 0.18, 0.12], [0, 0.8, 0.2], [0, 0.25, 0.75]],
            "initial": [0.6, 0.2, 0.2],
            "share": [0.6, 0.4],
        },
        ONE,
        poisson,
        partial(ref.subtypes, [(0, 1, 2), (0, 2, 1)], ref.markov),
    ),
    "subtypes until death": Case(
        sj.HMM(4, sj.Poisson(), sj.ContinuousTime(subtypes="1-2, 1-3", death=4, death_code=DEATH)),
        {
            "rate": [1.0, 7.0, 20.0],
            "intensity": [
                [-0.52, 0.2, 0.3, 0.02],
                [0, -0.05, 0, 0.05],
                [0, 0, -0.12, 0.12],
                [0, 0, 0, 0],
            ],
            "initial": [0.7, 0.2, 0.1, 0],
            "share": [0.6, 0.4],
        },
        ONE,
        until_death,
        partial(ref.subtypes, [(0, 1), (0, 2)], ref.continuous),
    ),
    "personal moves": moving(
        sj.Markov(personal="1"), CHAIN | {"move_sd": [[0, 1.2], [1.0, 0]]}, ref.markov
    ),
    "personal hazard": moving(
        sj.ContinuousTime(personal="1", progressive=True),
        {
            "intensity": [[-0.15, 0.15], [0, 0]],
            "initial": [0.7, 0.3],
            "move_sd": [[0, 1.5], [0, 0]],
        },
        ref.continuous,
    ),
    "personal gaussian beside counts": emitting(
        {"y1": sj.Poisson(), "y2": sj.Gaussian(personal="1")},
        RATES | {"mean": [0.0, 2.0], "covariance": [0.5, 0.8], "personal_sd": 0.7},
        TWO,
        lambda p, f, u: (
            poisson(p, f, u)
            * ref.normal(f, ["y2"], (p["mean"] + u[0])[..., None], p["covariance"][:, None, None])
        ),
    ),
    "personal categorical": emitting(
        {"y1": sj.Poisson(), "y2": sj.Categorical(personal="1")},
        RATES | {"probability": [[0.7, 0.3], [0.3, 0.7]], "personal_sd": 1.0},
        TWO,
        lambda p, f, u: (
            poisson(p, f, u) * ref.categorical(f, "y2", p["probability"], np.moveaxis(u, 0, -1))
        ),
    ),
    "student": emitting(
        sj.StudentT(by_state="x", shared="w"),
        {
            "mean": [0.0, 4.0],
            "scale": [0.6, 1.0],
            "df": 4.0,
            "by_state": [0.5, -0.3],
            "shared": [0.4],
        },
        ONE,
        lambda p, f, u: ref.student(
            f,
            "y1",
            p["mean"] + p["by_state"] * x(f) + p["shared"] * ref.column(f, "w"),
            p["scale"],
            p["df"],
        ),
    ),
    "personal student": emitting(
        sj.StudentT(personal="1"),
        {"mean": [0.0, 4.0], "scale": [0.6, 1.0], "df": 4.0, "personal_sd": 0.7},
        ONE,
        lambda p, f, u: ref.student(f, "y1", p["mean"] + u[0], p["scale"], p["df"]),
    ),
}


@cache
def simulated(name, patients, longest, seed=0):
    """A ragged table with gaps and missing items, in which the second patient has one visit."""
    case, rng = CASES[name], np.random.default_rng(seed)
    lengths = rng.integers(longest * 2 // 3, longest + 1, patients)
    lengths[1] = 1
    owner = np.repeat(np.arange(patients), lengths)
    gaps = rng.uniform(0.3, 1.7, len(owner)) if case.continuous else np.ones(len(owner))
    frame = pd.DataFrame({"id": owner + 1, "time": pd.Series(gaps).groupby(owner).cumsum()})
    frame[["x", "w"]] = rng.standard_normal((len(frame), 2)).round(1)
    blank = rng.random((len(frame), len(case.outcomes))) < 0.08
    frame[list(case.outcomes)] = np.where(
        blank & frame["id"].duplicated().to_numpy()[:, None], np.nan, 1
    )
    made = case.given.simulate(like=case.read(frame), seed=seed).to_frame()
    made["died"] = made["true_state"].isin(case.model.transitions.death or ()).astype(int)
    made.loc[made["died"] == 1, "y1"] = DEATH
    return made[["id", "time", "x", "w", "died", *case.outcomes]]
