"""The methods paragraph of the diary report."""

from typing import cast

from sojourn.data.options import counted
from sojourn.model.chains.markov import Markov
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.conditional import EXTRA_VARIATION
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.report.words import joined, number
from sojourn.version import __version__
from sojourn.workflows.clinic.care import Care
from sojourn.workflows.diary.comparison import MARGIN
from sojourn.workflows.diary.findings import Findings


def diary_methods(findings: Findings) -> str:
    """The model, its priors, how it was chosen and fitted, the seed and the version."""
    period, headline = findings.diary.clock.period, findings.headline.estimate
    sentences = [_model(headline, period), f"It was fitted by Gibbs sampling ({_draws(headline)})."]
    sentences.append(
        f"In all, {len(findings.comparison)} models (several numbers of states, with or without "
        "drift and any step) were weighed by their marginal likelihoods, found by bridge sampling. "
        "The forecast averages them. Unless asked for, states and drift are reported only if their "
        f"log Bayes factor exceeds {MARGIN}."
    )
    if findings.changes:
        sentences.append(
            "A change is the ratio of long-run rates over up to a year on each side, averaged over "
            "one state or two, with or without a slope and a step in the moves between states."
        )
    sentences += _care(findings.care)
    if findings.paper:
        em, normal, gamma = (each.estimate for each in findings.paper)
        sentences.append(
            "The three analyses follow King, Pujar and Scott (F1000Research 5:2592), with Poisson "
            f"counts: EM with a parametric bootstrap ({_draws(em)}), and sampling with "
            f"{_log_normal(normal)}, in {_draws(normal)}, and with gamma priors on the rates, of "
            f"shape Exponential(1) and rate Gamma(0.1, 1), in {_draws(gamma)}."
        )
    return " ".join([*sentences, f"Seed {findings.seed}. Sojourn {__version__}."])


def _care(care: Care) -> list[str]:
    said = {
        "Drugs are compared by a negative binomial regression on all the doses at once, with a "
        "slope, AR(1) drift and a term for the month before each start. Convulsive types stand on "
        "their own counts, and others borrow from the total.": care.drugs,
        "Cycles and clusters come from a model of single days, in which a phase slips round a ring "
        "and each seizure excites the next days.": care.clusters,
        "The forecast borrows from a clinic's model of its patients' rates.": care.population,
    }
    return [sentence for sentence, used in said.items() if used]


def _model(estimate: Estimate, period: str) -> str:
    model, emission = estimate.model, estimate.model.counts
    parts, priors = ["negative binomial counts"], [_log_normal(estimate)]
    if model.states > 1:
        stays = cast(Markov, model.description.transitions).lasting
        priors.append(
            "flat Dirichlet priors on the first state and the transitions, to which each state has "
            f"an even chance of adding {counted(stays, 'stay')}"
        )
    priors.append(f"an exponential prior with mean {EXTRA_VARIATION} on 1/\N{SQUARE ROOT}size")
    if emission.effect_sd:
        parts.append("a step in the log rate at each change that was found")
        spreads = joined([number(cast(float, sd)) for sd in emission.effect_sd.values()])
        priors.append(f"a normal prior of sd {spreads} on that step")
    if drift := model.drift:
        parts.append(
            f"a random walk in the log rate that steps every {counted(drift.every, period)}"
        )
        priors.append(f"a half-normal prior of scale {number(drift.scale)} on the sd of a step")
    return (
        "The reported model is a hidden Markov model with "
        f"{joined([counted(model.states, 'state'), *parts])}. It has {'; '.join(priors)}."
    )


def _log_normal(estimate: Estimate) -> str:
    prior = cast(LogNormalRates, estimate.model.counts.prior)
    median, spread = number(prior.median or 1), number((prior.precision or 1) ** -0.5)
    return f"log-normal priors on the rates, of median {median} and log-scale sd {spread}"


def _draws(estimate: Estimate) -> str:
    chains, draws = (estimate.draws or {})["rate"].shape[:2]
    if estimate.uncertainty != "posterior":
        return counted(chains * draws, "refit")
    return f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"
