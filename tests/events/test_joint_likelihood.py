"""The joint likelihood of visits and events, against closed forms and numerical integration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, linalg, stats

import sojourn as sj
from sojourn.inference.objective import Objective
from sojourn.kernels.compile import compiled
from sojourn.kernels.survival import spell
from studies import event_cohorts

CONSTANT = sj.Hazards(by="", trend=False)


def read(visits, events, **options):
    return sj.read(visits, id="id", time="year", outcomes="score", events=events, **options)


@compiled
def called(mean, variance, events):
    return spell(mean, variance, events)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-12, 4), st.floats(0.01, 3), st.sampled_from([0.0, 1.0]))
def test_a_spell_is_its_integral(mean, sd, events):
    def expected(mean):
        z = np.linspace(-25, 25, 20001)
        u = mean + sd * z
        return integrate.simpson(np.exp(events * u - np.exp(u)) * stats.norm.pdf(z), x=z)

    log_total, first, second, _, _ = called(mean, sd**2, events)
    below, at, above = (expected(mean + step) for step in (-1e-4, 0, 1e-4))
    assert log_total == pytest.approx(np.log(at), abs=1e-6)
    assert first == pytest.approx((above - below) / 2e-4 / at, rel=1e-4, abs=1e-5)
    assert second == pytest.approx((above - 2 * at + below) / 1e-8 / at, rel=1e-3, abs=1e-4)


def test_a_spell_with_no_variance_is_poisson():
    assert called(0.5, 0.0, 1.0)[:2] == pytest.approx((0.5 - np.exp(0.5), 1 - np.exp(0.5)))


@pytest.mark.parametrize("moves", [sj.Markov(), sj.ContinuousTime()])
def test_constant_hazards_are_events_over_time_at_risk_after_late_entry(moves):
    visits, events = event_cohorts.smooth(80, 0, jitter=0)
    events["entry"] = np.minimum(events["id"] % 3 * 0.7, events["time"] / 2)
    model = sj.HMM(1, sj.Gaussian(), moves, hazards=CONSTANT)
    fit = model.fit(read(visits, events), priors=False)
    counts = events["event"].value_counts().sort_index().to_numpy()
    rates = counts / (events["time"] - events["entry"]).sum()
    assert fit.params["hazard"].to_numpy()[0] == pytest.approx(rates, rel=1e-5)
    limits = fit.summary().set_index("parameter").loc["hazard[1,left]"]
    assert np.log(limits["upper"] / rates[0]) == pytest.approx(1.96 / counts[0] ** 0.5, rel=1e-3)
    incidence = rates / rates.sum() * -np.expm1(-2.3 * rates.sum())
    assert fit.risk(within=2.3)["probability"].to_numpy() == pytest.approx(np.tile(incidence, 80))


def staged_truth(data):
    intensity = event_cohorts.MOVES - np.diag(event_cohorts.MOVES.sum(axis=1))
    model = sj.HMM(3, sj.Gaussian(), sj.ContinuousTime(), hazards=CONSTANT)
    outcome = {"mean": [0, 3, 6], "covariance": [1, 1, 1], "initial": [0.7, 0.2, 0.1]}
    fit = model.given(data, intensity=intensity, hazard=event_cohorts.LEAVING, **outcome)
    return fit, intensity - np.diag(event_cohorts.LEAVING)


def test_scores_and_risks_are_those_of_the_killed_chain():
    visits, events = event_cohorts.staged(30, 1)
    fit, killed = staged_truth(read(visits, events))
    scores, risks = [], []
    for (_, own), (_, _, end, event) in zip(visits.groupby("id"), events.itertuples(), strict=True):
        mass, now = np.array([0.7, 0.2, 0.1]), 0.0
        for year, score in zip(own["year"], own["score"], strict=True):
            mass = mass @ linalg.expm(killed * (year - now)) * stats.norm.pdf(score, [0, 3, 6])
            now = year
        last = event_cohorts.LEAVING if event == "left" else np.ones(3)
        scores.append(np.log(mass @ linalg.expm(killed * (end - now)) @ last))
        risks += [1 - (mass @ linalg.expm(killed * t)).sum() / mass.sum() for t in (0.3, 5)]
    assert fit.score().to_numpy() == pytest.approx(scores, abs=0.03)
    assert fit.risk(within=[0.3, 5])["probability"].to_numpy() == pytest.approx(risks, abs=0.003)


def test_a_personal_level_reaches_the_hazard_by_either_route():
    visits, events = event_cohorts.smooth(25, 2)
    data = read(visits, events.assign(event=events["event"].replace("other", None)))
    shared = {"initial": 1, "intensity": 0, "mean": 12, "hazard": 0.1, "hazard_level": 0.4}
    course = sj.Course(parts=("offset",), transform=False, heavy_tails=False)
    filtered = sj.HMM(1, course, sj.ContinuousTime(), hazards=CONSTANT)
    lattice = replace(filtered, emission=sj.Gaussian(personal="1"))
    filtered = filtered.given(data, noise=3, pace=0, offset_sd=2, **shared)
    lattice = lattice.given(data, covariance=9, personal_sd=2, **shared)
    level, scores, risks = np.linspace(-12, 12, 2001), [], []
    hazard = 0.1 * np.exp(0.4 * level)
    for (_, own), (_, _, end, event) in zip(visits.groupby("id"), events.itertuples(), strict=True):
        mass = stats.norm.pdf(own["score"].to_numpy()[:, None], 12 + level, 3).prod(axis=0)
        mass *= stats.norm.pdf(level, 0, 2) * (level[1] - level[0])
        scores.append(np.log(mass @ (np.exp(-hazard * end) * hazard ** (event == "left"))))
        mass *= np.exp(-hazard * own["year"].max())
        risks.append(mass @ -np.expm1(-4 * hazard) / mass.sum())
    for fit, error in ((lattice, 1e-3), (filtered, 0.02)):
        assert fit.score().to_numpy() == pytest.approx(scores, abs=error)
        assert fit.risk(within=4)["probability"].to_numpy() == pytest.approx(risks, abs=error / 2)


@pytest.mark.parametrize(
    "model",
    [
        sj.HMM(2, sj.Gaussian()),
        sj.HMM(2, sj.Poisson(), sj.SemiMarkov()),
        sj.HMM(2, sj.Poisson(personal="1")),
        sj.HMM(2, sj.Poisson(), sj.Markov(personal="1")),
        sj.HMM(2, sj.Course(), sj.ContinuousTime()),
        sj.HMM(1, sj.Course(), hazards=sj.Hazards(level=False)),
        sj.HMM(2, sj.Poisson(personal="1"), hazards=sj.Hazards(by="age + dose")),
        sj.HMM(2, sj.Course(), hazards=sj.Hazards(by="age + dose")),
    ],
)
def test_the_gradient_is_that_of_the_objective(model):
    visits, events = event_cohorts.smooth(15, 3, jitter=0)
    data = read(visits.assign(score=visits["score"].clip(0).round(), dose=visits.index % 3), events)
    bound, rng = model.bind(data), np.random.default_rng(0)
    objective = Objective(bound, data)
    at = bound.pack(bound.start(data, rng, 0)) + rng.normal(0, 0.2, bound.size)
    gradient = objective.gradient(objective.evaluate(bound.unpack(at)))
    for direction in rng.normal(size=(3, bound.size)):
        up, down = (objective.evaluate(bound.unpack(at + x * direction)) for x in (1e-4, -1e-4))
        assert gradient @ direction == pytest.approx((up.value - down.value) / 2e-4, rel=2e-3)


def test_modelling_drop_out_restores_the_mean_course():
    data = read(*event_cohorts.smooth(500, 4, selection=5))
    course = sj.Course(parts=("offset", "slope", "walk"), transform=False, heavy_tails=False)
    paces = [
        sj.HMM(1, course, sj.ContinuousTime(), hazards=hazards).fit(data, intervals="none")
        for hazards in (False, True)
    ]
    ignored, modelled = (fit.params["pace"].item() - event_cohorts.PACE for fit in paces)
    assert ignored < -0.15
    assert abs(modelled) < 0.1


def test_visits_after_an_event_describe_the_course_but_never_the_risk(tmp_path):
    visits, events = event_cohorts.smooth(60, 5)
    ended = events.dropna().merge(visits.groupby("id", as_index=False).first())
    later = ended.assign(year=ended["time"] + 0.5, score=ended["score"] + 30)[visits.columns]
    later["age"] += later["year"]
    whole, before = read(pd.concat([visits, later]), events), read(visits, events)
    model = sj.HMM(1, sj.Course(parts=("offset",), transform=False), sj.ContinuousTime())
    fit, cut = model.fit(whole), model.fit(before)
    assert fit.params["df"].item() < 3 < cut.params["df"].item()
    columns = ["probability", "lower", "upper"]
    risks = fit.risk(within=3)[columns].to_numpy()
    assert risks[:, 0] == pytest.approx(cut.risk(within=3)["probability"].to_numpy(), abs=1e-3)
    assert "hazard_level[left,score]" in set(fit.summary()["parameter"])
    fit.save(tmp_path / "model.nc")
    unknown = sj.read(visits, id="id", time="year", outcomes="score")
    again = sj.load(tmp_path / "model.nc").risk(unknown, within=3)
    assert again[columns].to_numpy() == pytest.approx(risks)


def test_risks_are_the_same_in_days_years_and_dates():
    visits, events = event_cohorts.smooth(60, 6)
    model, found = sj.HMM(1, sj.Gaussian(), sj.ContinuousTime()), []
    origin = pd.Timestamp("2001-01-01")
    for name, convert in {
        "year": lambda years: years,
        "day": lambda years: years * 365.25,
        "date": lambda years: origin + pd.to_timedelta((years * 365.25 * 86400).round(), "s"),
    }.items():
        own = visits.drop(columns="year").assign(**{name: convert(visits["year"])})
        listed = events.assign(time=convert(events["time"]))
        data = sj.read(own, id="id", time=name, outcomes="score", events=listed)
        found.append(model.fit(data).risk(within="2 years")["probability"].to_numpy())
    assert "counts days" in model.fit(data).risk(within=2).attrs["notes"][-1]
    assert found[1] == pytest.approx(found[0], abs=1e-4)
    assert found[2] == pytest.approx(found[0], abs=1e-4)


def test_what_cannot_give_a_risk_says_so():
    visits, events = event_cohorts.staged(20, 7)
    data = read(visits, events)
    with pytest.raises(sj.ModelError, match="fitted without events"):
        sj.HMM(1, sj.Gaussian(), sj.ContinuousTime(), hazards=False).fit(data).risk(within=1)
    died = visits.assign(score=visits["score"].mask(visits.index == visits.index[-1], 999))
    with pytest.raises(sj.ModelError, match="death as one of the events"):
        sj.HMM(3, sj.Gaussian(), sj.ContinuousTime(death=3, death_code=999)).fit(read(died, events))
    fit, _ = staged_truth(data)
    for within in (None, 0, -1, "soon", 1e8):
        with pytest.raises(sj.DataError, match=r"within|ahead"):
            fit.risk(within=within)


def started_treatment(patients, seed):
    """Yearly visits, at one of which a treatment that does nothing may start."""
    rng = np.random.default_rng(seed)
    ends, begun = rng.exponential(2, patients), rng.geometric(0.5, patients)
    rows = [(at, year) for at, end in enumerate(ends) for year in range(int(min(end, 4)) + 1)]
    visits = pd.DataFrame(rows, columns=["id", "year"]).assign(score=rng.normal(size=len(rows)))
    visits["treated"] = (visits["year"] >= begun[visits["id"]]).astype(int)
    events = pd.DataFrame({"id": range(patients), "time": ends.clip(max=4), "event": ends < 4})
    return visits, events, begun


@pytest.mark.parametrize("moves", [sj.Markov(), sj.ContinuousTime()])
def test_a_covariate_counts_from_its_visit_and_gains_no_immortal_time(moves):
    visits, events, begun = started_treatment(300, 0)
    model = sj.HMM(1, sj.Gaussian(), moves, hazards=sj.Hazards(by="treated", trend=False))
    fit = model.fit(read(visits, events), priors=False)
    on = (events["time"] - begun).clip(lower=0)
    counts = np.array([(events["event"] & ((on > 0) == x)).sum() for x in (False, True)])
    rates = counts / [(events["time"] - on).sum(), on.sum()]
    assert np.exp(fit.params["hazard_by"].item()) == pytest.approx(rates[1] / rates[0], rel=1e-3)
    treated = visits.groupby("id")["treated"].last()
    risks = fit.risk(within=1)["probability"].to_numpy()
    assert risks == pytest.approx(-np.expm1(-rates[treated]), rel=1e-3)
