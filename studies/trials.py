"""`sj.trial` on simulated trials, none of which comes from a model of ours.

python -m studies.trials PART... [--trials N]

The parts are null, wild, dropout, progabide, power, sizing, spells, cohorts, second and
cohort_sizing.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from joblib import Memory

import sojourn as sj
from sojourn.analysis.trial.arms import Arms
from sojourn.analysis.trial.diaries import Diaries, Phase
from sojourn.analysis.trial.power import patients_needed, power_range, power_table
from sojourn.analysis.trial.visits import Visits
from sojourn.data.clock import Clock
from sojourn.parallel import workers
from studies.realistic import realistic
from tests import trials as simulated

BASELINE, ENTRY, WEEKS, SCREENED = 8, 8, 32, 24_000
OPTIONS = {"arm": "arm", "control": "placebo"}


def screened(ratio, seeds):
    """Each patient's weekly counts and days kept, at `ratio` times the rate once treated."""
    effect = np.where(np.arange(7 * WEEKS) < 7 * BASELINE, 1, ratio)
    days = np.array([realistic(seed, 7 * WEEKS, effect=effect)[0] for seed in seeds])
    days = days.reshape(len(days), WEEKS, 7)
    return np.stack([np.nansum(days, axis=2), np.isfinite(days).sum(axis=2) / 7], axis=1)


@cache
def pool(ratio=1.0):
    """The patients who meet the entry criterion. Trials draw on them with replacement."""
    everyone = screened(1.0, range(SCREENED))
    entered = np.flatnonzero(everyone[:, 0, :BASELINE].sum(axis=1) >= ENTRY)
    return everyone[entered] if ratio == 1 else screened(ratio, entered)


def drawn(rng, patients, ratio=1.0, weeks=12, entry=ENTRY):
    """(patients, weeks) counts and exposures, the control arm first."""
    eligible = np.flatnonzero(pool()[:, 0, :BASELINE].sum(axis=1) >= entry)
    both = np.vstack([pool(each)[rng.choice(eligible, patients)] for each in (1.0, ratio)])
    return both[:, 0, : BASELINE + weeks], both[:, 1, : BASELINE + weeks]


def analysed(counts, kept, **options):
    """Through the public function, from the form that `read_diary` gives."""
    arm = np.repeat(["placebo", "drug"], counts.size // 2)
    diaries = sj.Cohort.of(
        np.where(kept > 0, counts, np.nan).ravel(),
        [counts.shape[1]] * len(counts),
        ["seizures"],
        exposure=np.where(kept > 0, kept, 1).ravel(),
        covariates=pd.DataFrame({"arm": arm}),
        clock=Clock("week", 1, "week"),
    )
    return sj.trial(diaries, start=BASELINE + 1, **OPTIONS | options)


def leaving(rng, counts, kept, both_arms, recorded):
    """A week with over 1.5 times the baseline rate raises the chance of leaving from 1% to 8%.

    The drug doubles the chance. Unless `recorded`, that last week is lost too.
    """
    usual = counts[:, :BASELINE].sum(1, keepdims=True) / kept[:, :BASELINE].sum(1, keepdims=True)
    treated = np.arange(len(counts))[:, None] >= len(counts) // 2
    bad = (counts > 1.5 * usual) & (both_arms | treated)
    leaves = rng.random(counts.shape) < np.where(bad, 0.08, 0.01) * (1 + treated)
    leaves[:, :BASELINE] = False
    return counts, kept * (leaves.cumsum(axis=1) - recorded * leaves == 0)


def primary(trials, patients, ratio, drop=None):
    found, left = [], []
    for seed in range(trials):
        rng = np.random.default_rng([seed, patients])
        both = drawn(rng, patients, ratio)
        diaries = analysed(*(drop(rng, *both) if drop else both)).findings.diaries
        found.append((*diaries.rate_ratio(1), diaries.p_values()["median percent change"]))
        left.append(diaries.arms.totals(diaries.remaining > 0) / patients)
    estimate, lower, upper, p_value, by_rank = np.transpose(found)
    print(
        f"{patients} an arm, ratio {ratio}: significant {np.mean(p_value < 0.05):.1%} "
        f"(rank test {np.mean(by_rank < 0.05):.1%}), "
        f"covered {np.mean((lower <= ratio) & (ratio <= upper)):.1%}, "
        f"mean ratio {np.exp(np.log(estimate).mean()):.3f}, left {np.mean(left, axis=0).round(2)}",
        flush=True,
    )


def null(trials):
    for ratio in (1.0, 0.7):
        for patients in (30, 100):
            primary(trials, patients, ratio)


def wild(trials):
    """No effect, and one control patient's counts on treatment are far too high."""
    for patients, factor in product((30, 100), (100, 1000)):

        def mistyped(rng, counts, kept, factor=factor):
            counts[0, BASELINE:] *= factor
            return counts, kept

        primary(trials // 5, patients, 1.0, mistyped)


def dropout(trials):
    for both_arms, recorded in ((True, True), (False, True), (True, False)):
        print(f"Bad weeks matter in both arms: {both_arms}. The last week is recorded: {recorded}.")
        for patients in (30, 100):
            primary(trials, patients, 1.0, partial(leaving, both_arms=both_arms, recorded=recorded))


def progabide(trials):
    """A real trial: its own result, then false alarms with its patients' arms dealt anew."""
    table = pd.read_csv(Path(__file__).parents[2] / "shared/data/counts/epil_thall_vail.csv")
    for own in (table[table["subject"] != 49], table):
        found = sj.trial(own, arm="trt", control="placebo", baseline="base")
        totals = own.groupby("subject").agg({"y": "sum", "trt": "first", "base": "first"})
        peer = smf.negativebinomial("y ~ trt + np.log(base)", totals).fit(disp=0)
        print(
            found.effect.iloc[0, 1:4].tolist(),
            np.exp([peer.params.iloc[1], *peer.conf_int().iloc[1]]),
        )
    diaries, rng = found.findings.diaries, np.random.default_rng(0)
    dealt = (
        replace(diaries.arms, arm=rng.permutation(diaries.arms.arm)) for _ in range(4 * trials)
    )
    alarms = [replace(diaries, arms=arms).rate_ratio(1).p_value < 0.05 for arms in dealt]
    print(f"False alarms: {np.mean(alarms):.1%}", flush=True)


def true_p_values(rng, patients, **design):
    counts, kept = drawn(rng, patients, **design)
    before, after = (Phase(counts[:, at], kept[:, at]) for at in np.s_[:BASELINE, BASELINE:])
    return Diaries(Arms.balanced(patients), before, after, np.zeros(2 * patients), 4).p_values()


def true_power(sizes, trials, **design):
    return power_table(partial(true_p_values, **design), sizes, trials, 0.05, 0)


def power(trials):
    table = true_power([30, 45, 60, 80, 100, 140], trials, ratio=0.7)
    print(table.pivot(index="patients", columns="estimand", values="power").to_string())
    for name, curve in table.groupby("estimand"):
        print(name, [patients_needed(curve, goal) for goal in (0.8, 0.9)])


def foretold(pilots, truth):
    """How well these pilots predict the primary test's power with 60 an arm."""
    tables = [each.power(60, 0.7, trials=200, seed=seed) for seed, each in enumerate(pilots)]
    found = np.array([(each["power"][0], each.attrs["sizing"]["pilot_error"]) for each in tables])
    low, high = np.transpose([power_range(power, 0.05, error) for power, error in found])
    return (
        f"true {truth:.3f}, mean {found[:, 0].mean():.3f}, "
        f"error {np.abs(found[:, 0] - truth).mean():.3f}, "
        f"range holds it in {((low <= truth) & (truth <= high)).sum()} of {len(found)}"
    )


def sizing(trials):
    """Each pilot has 50 an arm and no effect, and predicts three trials of 60 an arm."""
    designs = [({}, {}), ({"weeks": 24}, {"length": 24}), ({"entry": 16}, {"entry": 16})]
    truths = [true_power([60], 2 * trials, ratio=0.7, **own)["power"] for own, _ in designs]
    predicted, natural = [], []
    for seed in range(trials // 25):
        pilot = analysed(*drawn(np.random.default_rng([seed, 1]), 50))
        own = [pilot.power(60, 0.7, trials=400, seed=seed, **stated) for _, stated in designs]
        predicted.append([each["power"] for each in own])
        natural.append(pilot.natural_responders)
    for (_, stated), truth, found in zip(
        designs, truths, np.swapaxes(predicted, 0, 1), strict=True
    ):
        table = {
            "true": truth,
            "mean": found.mean(0),
            "error": np.abs(found - truth.values).mean(0),
        }
        print(stated, pd.DataFrame(table).set_index(own[0]["estimand"]).round(3), sep="\n")
    everyone = analysed(*drawn(np.random.default_rng(0), 5000)).findings.diaries
    print(f"Natural responders: {np.mean(natural):.3f} (sd {np.std(natural):.3f})")
    print(f"Responders without a drug: {np.mean(everyone.change <= -50):.3f}", flush=True)


def spells(trials, kinds=("spells", "realistic")):
    """How often each ratio's interval excludes 1 without an effect, where spells are found."""
    draws = {
        "spells": lambda seed: sj.trial(simulated.spells(seed), start=9, **OPTIONS),
        "realistic": lambda seed: analysed(*drawn(np.random.default_rng(seed), 60)),
    }
    for name in kinds:
        found = [draws[name](seed).spells for seed in range(trials // 50)]
        tables = [each for each in found if each is not None]
        clear = sum(((each["lower"] > 1) | (each["upper"] < 1)).to_numpy() for each in tables)
        print(f"{name}: spells in {len(tables)} of {len(found)}, clear in {clear}", flush=True)


def visits(seed, second=None, **design):
    data = simulated.visits(seed, second=second, **design)
    return sj.trial(
        data, id="id", time="month", start=3, **OPTIONS, **{second: 21} if second else {}
    )


def contrasts(seed, **design):
    """What `sj.trial` finds, without the cost of reading a table. Patients alternate by arm."""
    wide = simulated.visits(seed, **design).pivot(index="id", columns="month", values="score")
    arms = Arms(("placebo", "drug"), wide.index.to_numpy() % 2, np.empty((len(wide), 0)))
    values, times = wide.to_numpy(), wide.columns.to_numpy(float)[1:]
    return dict(Visits(arms, values[:, 0], values[:, 1:], times, len(times)).contrasts(1))


def cohorts(trials):
    designs = [(kind, 0.0, 150) for kind in ("smooth", "curved", "staged")]
    designs += [(kind, 0.25, 50) for kind in ("smooth", "staged")]
    for (kind, dropout, patients), pace in product(designs, (1.0, 0.7)):
        design = {"kind": kind, "pace": pace, "dropout": dropout, "patients": patients}
        found = [contrasts(seed, shift=3, **design) for seed in range(trials)]
        own = {name: pd.DataFrame([each[name] for each in found]) for name in found[0]}
        share = own["share of time gained"].dropna(subset="estimate")
        held = (share["lower"] <= 1 - pace) & (1 - pace <= share["upper"])
        print(
            f"{design}: diverge {(own['divergence']['p_value'] < 0.05).mean():.1%}, "
            f"usual {(own['difference at last visit']['p_value'] < 0.05).mean():.1%}, "
            f"shift {own['shift at start']['estimate'].mean():.2f}, "
            f"share {share['estimate'].mean():.3f} ({share['estimate'].sem():.3f}), "
            f"median {share['estimate'].median():.3f} in {len(share)}, covered {held.mean():.1%}",
            flush=True,
        )


def second(trials):
    for period in ("washout", "delayed_start"):
        for design in ({"kind": "building", "shift": 3}, {"pace": 0.7, "shift": 3}):
            found = [visits(seed, period, patients=150, **design) for seed in range(trials // 10)]
            shares = pd.concat(each.verdicts for each in found)[["diverge", "slows"]].mean()
            print(period, design, shares.to_dict(), flush=True)


def cohort_sizing(trials):
    for kind in ("smooth", "staged"):
        found = [contrasts(seed, kind=kind, patients=60, pace=0.7) for seed in range(trials)]
        truth = np.mean([each["divergence"].p_value < 0.05 for each in found])
        pilots = (visits(seed, kind=kind, patients=50) for seed in range(trials // 20))
        print(f"{kind}: {foretold(pilots, truth)}", flush=True)


if __name__ == "__main__":
    parts = null, wild, dropout, progabide, power, sizing, spells, cohorts, second, cohort_sizing
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(known))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--cache", help="A folder in which to keep the simulated patients.")
    given = parser.parse_args()
    screened = Memory(given.cache, verbose=0).cache(screened)
    with workers(1):
        for name in given.parts:
            known[name](given.trials)
