"""The methods paragraph of the diary report."""

from sojourn.data.options import counted
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.conditional import EXTRA_VARIATION
from sojourn.model.families.counts.emission import CountEmission
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.report.words import joined, number
from sojourn.version import __version__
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
            "A change is tested with two negative binomial states, a step and a slope, over up to "
            "about a year on each side."
        )
    if findings.paper:
        em, *sampled = (each.estimate for each in findings.paper)
        sentences.append(
            "The three analyses follow King, Pujar and Scott (F1000Research 5:2592), with Poisson "
            f"counts: EM with a parametric bootstrap ({_draws(em)}), and sampling with "
            f"{', and with '.join(f'{_rate_prior(each)}, in {_draws(each)}' for each in sampled)}."
        )
    return " ".join([*sentences, f"Seed {findings.seed}. Sojourn {__version__}."])


def _emission(estimate: Estimate) -> CountEmission:
    emission = estimate.model.emission
    assert isinstance(emission, CountEmission)
    return emission


def _model(estimate: Estimate, period: str) -> str:
    emission = _emission(estimate)
    parts = [f"{'negative binomial' if emission.dispersed else 'Poisson'} counts"]
    priors = [_rate_prior(estimate)]
    if emission.states > 1:
        priors.append("flat Dirichlet priors on the transitions and the first state")
    if emission.dispersed:
        priors.append(f"an exponential prior with mean {EXTRA_VARIATION} on 1/\N{SQUARE ROOT}size")
    if emission.predictor.shared.names:
        parts.append("a step in the log rate at each change that was found")
        priors.append(f"a prior on that step that is {emission.parameters['shared'].statement}")
    if drift := estimate.model.drift:
        parts.append(
            f"a random walk in the log rate that steps every {counted(drift.every, period)}"
        )
        priors.append(f"a half-normal prior of scale {number(drift.scale)} on the sd of a step")
    return (
        "The reported model is a hidden Markov model with "
        f"{joined([counted(emission.states, 'state'), *parts])}. It has {'; '.join(priors)}."
    )


def _rate_prior(estimate: Estimate) -> str:
    prior = _emission(estimate).prior
    if not isinstance(prior, LogNormalRates):
        return "gamma priors on the rates, of shape Exponential(1) and rate Gamma(0.1, 1)"
    median, spread = number(prior.median or 1), number((prior.precision or 1) ** -0.5)
    return f"log-normal priors on the rates, of median {median} and log-scale sd {spread}"


def _draws(estimate: Estimate) -> str:
    chains, draws = (estimate.draws or {})["rate"].shape[:2]
    if estimate.uncertainty != "posterior":
        return counted(chains * draws, "refit")
    return f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"
