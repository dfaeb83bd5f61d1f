"""Every public feature. A row is its usual size, its unit, and `prepare(rng, size) -> run`."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

import sojourn as sj
from benchmarks import records
from benchmarks.records import SCORES
from studies import subtypes
from tests import trials

ITEMS = ["item1", "item2"]
PLAIN = sj.HMM(3, sj.Gaussian(by_state="dose"))
PERSONAL = sj.HMM(3, sj.Gaussian(covariance="diagonal", by_state="dose", personal="1 + dose"))
COUNTS, COURSE = sj.HMM(2, sj.Poisson()), sj.HMM(1, sj.Course())
SUBTYPES = sj.HMM(4, sj.Gaussian(), sj.ContinuousTime(subtypes=2))
COLUMNS = "--id patient --time visit"
FIT = f"fit visits.csv {COLUMNS} --outcomes {','.join(SCORES)} --dose dose"
# A child's ru_maxrss starts from its parent's, so the command reports its own peak.
COMMAND = """import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from sojourn.cli import main
main()"""


def cohort(rng, size, outcomes=SCORES, time="visit", **shape):
    frame = records.visits(rng, size, **shape)
    return sj.read(frame, id="patient", time=time, outcomes=outcomes)


def with_events(rng, size):
    """Two scores, up to an event that comes sooner where the first is high."""
    frame = records.visits(rng, size, personal=1.0)
    level = frame.groupby("patient")["y1"].mean()
    times = 1 + 12 * np.exp(-level / 2) * rng.exponential(size=size)
    events = pd.DataFrame({"time": times.clip(upper=12), "event": times < 12}).reset_index()
    events["event"] = events["event"].map({True: "fall", False: None})
    seen = frame[frame["visit"] < frame["patient"].map(times)]
    return sj.read(seen, id="patient", time="visit", outcomes=SCORES[:2], events=events)


def risks(rng, size):
    fit = COURSE.fit(with_events(rng, 100))
    return partial(fit.risk, with_events(rng, size), within=5)


def two_orders(rng, size):
    frame = subtypes.cohort(rng, *next(iter(subtypes.SCENARIOS.values())), patients=size)[0]
    return sj.read(frame, id="id", time="years")


def trial_of(make, start):
    def prepare(rng, size):
        table = make(rng, patients=size)
        data = sj.read(table, id="id", time=table.columns[1], outcomes=table.columns[-1])
        return partial(sj.trial, data, arm="arm", control="placebo", start=start)

    return prepare


def diary(rng, size):
    return sj.read_diary(records.diary(rng, size))


def series(outcomes):
    return lambda rng, size: cohort(rng, 1, outcomes, length=size)


def on(make, action):
    return lambda rng, size: partial(action, make(rng, size))


def fitting(emission, moves=None, outcomes=SCORES, size=200, **shape):
    model = sj.HMM(shape.get("states", 3), emission, moves or sj.Markov())
    return size, "patients", on(partial(cohort, outcomes=outcomes, **shape), model.fit)


def asking(model, question, size=300, **shape):
    """The time of a question alone, put to a quick fit."""

    def fitted(rng, size):
        return model.fit(cohort(rng, size, **shape), starts=1, max_iter=10)

    return size, "patients", on(fitted, question)


def of_diary(action):
    return 53, "weeks", on(diary, action)


def reading(ending):
    def prepare(rng, size):
        frame, path = records.visits(rng, size), Path(f"{uuid4()}.{ending}")
        if ending == "folder":
            records.write_partitions(frame, path, 4)
        else:
            getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(path, index=False)
        reader = sj.read_partitions if ending == "folder" else sj.read
        return partial(reader, path, id="patient", time="visit", outcomes=SCORES)

    return 100 if ending == "xlsx" else 2000, "patients", prepare


def event_log(rng, size):
    weeks = records.diary(rng, size)
    weeks["date"].repeat(weeks["seizures"]).to_csv("log.csv", index=False)
    return partial(sj.read_diary, "log.csv", period="week")


def saved_and_loaded(fit):
    fit.save(path := f"{uuid4()}.nc")
    sj.load(path)


def diary_report(rng, size):
    assessment = sj.assess(diary(rng, size), paper=False)
    return lambda: assessment.report(f"{uuid4()}.html")


def by_day(rng, size):
    return sj.read_diary(records.diary(rng, size, "D"), period="day")


def with_drugs(rng, size):
    table = records.diary(rng, size)
    starts = table["date"][[size // 3, 2 * size // 3]]
    drugs = pd.DataFrame({"drug": ["A", "B"], "dose": 100, "start": starts, "stop": ""})
    return partial(sj.assess, sj.read_diary(table), medication=drugs)


def clinic(rng, size):
    return sj.read_diary(pd.concat(records.diary(rng, 52).assign(id=k) for k in range(size)))


def halfway(data):
    return sj.change(data, at=data.times[len(data) // 2])


def command(words, spacing="7D"):
    """Gives the finished process, whose last output is its /proc status."""

    def prepare(rng, size):
        if "diary.csv" in words:
            records.diary(rng, size or 53, spacing).to_csv("diary.csv", index=False)
        if "visits.csv" in words:
            records.visits(rng, size).to_csv("visits.csv", index=False)
        if "model.nc" in words:
            Path("model.nc").unlink(missing_ok=True)
            sj.HMM(3, sj.Gaussian()).fit(cohort(rng, 50), starts=1).save("model.nc")
        line = [sys.executable, "-c", COMMAND, *words.format(size=size, out=uuid4()).split()]
        return partial(subprocess.run, line, capture_output=True, text=True, check=True)

    return prepare


QUESTIONS = {
    "decode": sj.Fit.decode,
    "decode filtered": partial(sj.Fit.decode, kind="filtered"),
    "score": sj.Fit.score,
    "forecast": sj.Fit.forecast,
    "check": sj.Fit.check,
    "residuals": sj.Fit.residuals,
    "remaining": sj.Fit.remaining,
    "simulate": sj.Fit.simulate,
    "report": lambda fit: fit.report(f"{uuid4()}.html"),
}

ROWS = {
    **{f"read {ending}": reading(ending) for ending in ("csv", "parquet", "xlsx", "folder")},
    "read event log": (530, "weeks", event_log),
    "fit poisson diary": of_diary(COUNTS.fit),
    "fit poisson": fitting(sj.Poisson(), outcomes="count"),
    "fit poisson, terms": fitting(sj.Poisson(by_state="dose"), outcomes="count"),
    "fit negative binomial": fitting(sj.NegativeBinomial(), outcomes="count"),
    "fit gaussian": fitting(sj.Gaussian()),
    "fit gaussian, diagonal": fitting(sj.Gaussian(covariance="diagonal")),
    "fit gaussian, tied": fitting(sj.Gaussian(covariance="tied")),
    "fit gaussian, terms": fitting(PLAIN.emission),
    "fit gaussian, 20 states": fitting(sj.Gaussian(covariance="diagonal"), states=20),
    "fit gaussian, ragged": fitting(sj.Gaussian(), ragged=True),
    "fit gaussian, 10% missing": fitting(sj.Gaussian(), missing=0.1),
    "fit gaussian, long series": (10_000, "steps", on(series(SCORES), PLAIN.fit)),
    "fit poisson, long series": (10_000, "steps", on(series("count"), sj.HMM(3, sj.Poisson()).fit)),
    "fit ordinal": fitting(sj.Ordinal(), outcomes=ITEMS),
    "fit categorical": fitting(sj.Categorical(), outcomes=ITEMS),
    "fit mixed": fitting(
        {"y1": sj.Gaussian(), "count": sj.Poisson(), "item1": sj.Ordinal()},
        outcomes=["y1", "count", "item1"],
    ),
    "fit personal gaussian": fitting(PERSONAL.emission, personal=0.5),
    "fit personal gaussian, 10% missing": fitting(
        sj.Gaussian(personal="1"), personal=0.5, missing=0.1
    ),
    "fit personal poisson": fitting(sj.Poisson(personal="1"), None, "count", 25, personal=0.5),
    "fit personal ordinal": fitting(sj.Ordinal(personal="1"), None, "item1", 25, personal=0.5),
    "fit progressive": fitting(sj.Gaussian(), sj.Markov(progressive=True)),
    "fit markov by": fitting(sj.Gaussian(), sj.Markov(by="dose")),
    "fit semi-markov": fitting(sj.Gaussian(), sj.SemiMarkov(), size=50),
    "fit continuous": fitting(sj.Gaussian(), sj.ContinuousTime(), time="day"),
    "fit continuous, observed": fitting(sj.Observed(), sj.ContinuousTime(), "state", time="day"),
    "fit course": fitting(sj.Course(), None, SCORES[:2], 100, states=1, personal=1.0),
    "forecast, course": asking(COURSE, sj.Fit.forecast, outcomes=SCORES[:2], personal=1.0),
    "fit events": (100, "patients", on(with_events, COURSE.fit)),
    "risk": (100, "patients", risks),
    "fit subtypes": (100, "patients", on(two_orders, SUBTYPES.fit)),
    "trial, diaries": (60, "patients", trial_of(trials.diaries, start=9)),
    "trial, scores": (60, "patients", trial_of(trials.visits, start=3)),
    "bootstrap diary": of_diary(partial(COUNTS.fit, bootstrap=1000)),
    "bootstrap patients": (200, "patients", on(cohort, partial(PLAIN.fit, bootstrap=50))),
    "sample poisson": of_diary(partial(COUNTS.sample, thin=2)),
    "sample drift": of_diary(partial(sj.HMM(2, sj.NegativeBinomial(drift="ar1")).sample, thin=2)),
    **{name: asking(PLAIN, question) for name, question in QUESTIONS.items()},
    **{
        f"{name}, personal": asking(PERSONAL, question, 100, personal=0.5)
        for name, question in (QUESTIONS | {"effects": sj.Fit.personal}).items()
        if name in ("decode", "decode filtered", "score", "forecast", "effects")
    },
    "save and load": asking(PLAIN, saved_and_loaded),
    "select": (100, "patients", on(cohort, partial(sj.select, PLAIN, states=range(1, 5)))),
    "backtest": of_diary(partial(sj.backtest, COUNTS)),
    "change": of_diary(halfway),
    "assess": of_diary(sj.assess),
    "assess, by day": (365, "days", on(by_day, sj.assess)),
    "assess, drugs": (104, "weeks", with_drugs),
    "population": (20, "diaries", on(clinic, sj.population)),
    "report, diary": (53, "weeks", diary_report),
    "study": (50, "patients", on(cohort, partial(sj.study, PLAIN, bootstrap=20))),
    "command --help": (None, "", command("--help")),
    "command diary": (53, "weeks", command("diary diary.csv --out {out}")),
    "command diary, by day": (730, "days", command("diary diary.csv --out {out}", "D")),
    "command fit": (50, "patients", command(FIT + " --states 2-4 --bootstrap 20 --out {out}")),
    "command predict": (300, "patients", command("predict model.nc visits.csv --out {out}")),
    "command simulate": (
        300,
        "patients",
        command("simulate model.nc --patients {size} --steps 12 --out {out}.csv"),
    ),
}
