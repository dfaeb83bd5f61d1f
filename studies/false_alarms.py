"""How often the command's 95% intervals for a treatment exclude no effect, where there is none."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from sojourn.analysis.states.decode import state_probabilities
from sojourn.analysis.states.occupancy import ratios
from sojourn.api.plan import plan_for
from sojourn.cli.commands import app
from sojourn.cli.fit import visits
from sojourn.parallel import workers
from sojourn.workflows.cohort.associations import associations
from sojourn.workflows.cohort.workflow import chosen_fit

DATA = Path(__file__).parents[2] / "shared" / "data"


def shuffled(file, arm):
    """A real trial, with its patients' arms dealt anew."""

    def draw(rng):
        frame = pd.read_csv(DATA / file)
        arms = frame.groupby("subject")[arm].first()
        dealt = pd.Series(rng.permutation(arms.to_numpy()), arms.index)
        return frame.assign(**{arm: frame["subject"].map(dealt)})

    return draw


def symptomatic(rng, patients=150, visits=7, gap=2.0, own_sd=0.0):
    """Three stages of gamma-distributed length, and a drug that only lowers two scores.

    It acts from the second visit, by half to one gap between stages. Visits are every half year.
    """
    years = np.arange(visits) / 2
    first = rng.choice(2, patients, p=[0.7, 0.3])
    lasts = rng.gamma(1.5, 2.5 / 1.5, (patients, 2)) * np.where(np.arange(2) < first[:, None], 0, 1)
    stage = (years[:, None] >= lasts.cumsum(axis=1)[:, None]).sum(axis=2)
    arm = rng.permutation(patients) % 2
    level = gap * (stage - rng.uniform(0.5, 1) * np.outer(arm, years > 0))
    scores = level.reshape(-1, 1) + rng.normal(size=(level.size, 2))
    scores += own_sd * rng.normal(size=(patients, 2)).repeat(visits, axis=0)
    keys = {"id": np.repeat(range(patients), visits), "year": np.tile(years, patients)}
    return pd.DataFrame(scores, columns=["motor", "gait"]).assign(**keys, arm=arm.repeat(visits))


EPIL = shuffled("counts/epil_thall_vail.csv", "trt"), "--id subject --time period --outcomes y"
RESPIRATORY = (
    shuffled("cohorts/respiratory.csv", "treatment"),
    "--id subject --time month --outcomes status",
)
SYMPTOMATIC = symptomatic, "--id id --time year --continuous --allowed 1-2,2-3"
TRIALS = {
    "epil": (*EPIL, "--shared trt"),
    "epil-poisson": (*EPIL, "--shared trt --kind poisson"),
    "respiratory": (*RESPIRATORY, "--by treatment"),
    "respiratory-shared": (*RESPIRATORY, "--shared treatment"),
    "symptomatic": (*SYMPTOMATIC, "--by arm"),
    "symptomatic-levels": (partial(symptomatic, own_sd=1.0), SYMPTOMATIC[1], "--by arm"),
}


def intervals(frame, options):
    """What `sojourn fit` would print for the treatment, on a scale where no effect is 0."""
    command = typer.main.get_command(app).commands["fit"]
    given = command.make_context("fit", [__file__, *options.split()]).params | {"file": frame}
    data = visits(given)
    plan = plan_for(given, data)
    estimate, data, _ = chosen_fit(plan.models, data, plan.states, scored=False)
    found = {}
    if given["by"]:
        found["moves"] = np.log(ratios(estimate)[["lower", "upper"]])
    if (
        shifts := associations(estimate, data, state_probabilities(estimate, data), {})
    ) is not None:
        found["outcomes"] = shifts[["lower", "upper"]]
    table = pd.concat(found, names=["on"]).reset_index("on")
    return table.assign(states=estimate.model.states, personal=bool(estimate.model.personal))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--options", default="", help="further options of sojourn fit")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    draw, *options = TRIALS[asked.trial]
    tables = []
    with workers(1):
        for seed in range(asked.replicates):
            frame = draw(np.random.default_rng(seed))
            tables.append(intervals(frame, " ".join([*options, asked.options])).assign(seed=seed))
            if (seed + 1) % 10 == 0 or seed + 1 == asked.replicates:
                report(pd.concat(tables))


def report(table):
    """Intervals that are not determined raise no alarm, and are counted apart."""
    table = table.assign(alarm=(table["lower"] > 0) | (table["upper"] < 0))
    for on, own in table.groupby("on"):
        each, given = own.groupby("seed")["alarm"].mean(), own["lower"].notna()
        print(
            f"{len(each)} trials, {on}: {each.mean():.1%} (error {each.sem():.1%}) exclude no "
            f"effect; {given.mean():.0%} determined, of those {own['alarm'][given].mean():.1%}; "
            f"states {own.groupby('seed')['states'].first().value_counts().to_dict()}; "
            f"personal {own['personal'].mean():.0%}; {time.process_time():.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
