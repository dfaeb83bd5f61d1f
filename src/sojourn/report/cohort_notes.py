"""The sentences around a cohort's answers: cautions, checks, captions and methods."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

import numpy as np

from sojourn.analysis.checks.screening import Wild
from sojourn.inference.uncertainty.information import BOUNDARY, NO_MAXIMUM
from sojourn.report.model_words import model_text
from sojourn.report.words import number
from sojourn.terms.used import categories_in
from sojourn.wording import Message, listed, shown
from sojourn.workflows.cohort.result import Check, CohortResult, Remark

# Remarks with the same code, such as wild values, that are each given a sentence.
MOST_ALIKE = 3
MEND = "If it is a slip, correct it; if it is a code for a missing value, name it with {--missing}."
VALUE = "{outcome:shown} is {value:g} at {place}"
CAUTIONS = {
    "wild": VALUE + ", far beyond its other values, so it was left out. " + MEND,
    "wild-kept": VALUE + ", far beyond its other values. It was used as it stands. " + MEND,
    "lone": VALUE + ", which would have been a state by itself, so it was left out. " + MEND,
    "new-category": VALUE + ", which the fitted data never had. It was taken as {taken:g}.",
    "few-refits": "With {refits:,} refits the intervals are too narrow. Make {least} or more.",
    "unstable": "Refits to resampled patients often did not find state {state} again. Fewer states "
    "would be firmer.",
    "most-states": "The most states tried, {states}, did best, so more might do better still. "
    "Extra states often stand in for skewed outcomes or differences between people: read them as "
    "a useful summary, not as a count of true stages.",
    "personal-better": "A model with personal effects does better on held-out patients, so these "
    "states may partly sort people by their own level. Fit it with {--personal}.",
    "no-stages": "One state did best, so there is no order of states, and no subtypes were sought.",
    "folds-unconverged": "Some fits in the comparison did not converge, so may score low.",
    "too-few-to-hold-out": "No held-out scores are given. There are too few patients to hold any "
    "out.",
    "no-held-out": "No held-out scores are given. {cause}",
}
METHODS = {
    "search-sampled": "The search from several starts used {patients:,} patients drawn at random, "
    "and its best solution was then fitted to everyone.",
    "refits-sampled": "Each refit drew {patients:,} patients, and its departure from the fit was "
    "scaled to the whole cohort's size. Stability is that of the smaller samples, so it errs low.",
    "folds": "Held-out scores come from {used} of {folds} folds of {patients:,} patients, so "
    "{scored:,} were scored. Each fit had {starts} starts and saw only its training patients, and "
    "personal effects were integrated out.",
    "structure": "Its structure was chosen, and its forecasts scored, on {folds} folds of "
    "{patients:,} patients, each held out in turn.",
    "folds-sampled": "Those patients were drawn at random.",
    "stopped-adding": "Adding states stopped once {patience} in a row did no better.",
    "forecast-at-estimate": "For speed at this size, the forecast takes the parameters as exact.",
}
ENGINES = {
    "given": "Its parameters were given, not fitted",
    "EM": "It was fitted by EM",
    "variational": "It was fitted by variational inference over the personal effects",
    "quadrature": "It was fitted with the personal effects integrated out numerically",
    "Kalman filter": "It was fitted with each patient's course integrated out by a Kalman filter "
    "for each state",
    "MCMC": "It was sampled by MCMC, and estimates are posterior medians",
}

MIXED = (
    "The dose associations therefore mix what the drug does with why it was given, and can even "
    "have the wrong sign."
)
ALLOWED_FOR = (
    "The personal course allows for that, but not for doses that follow anything unrecorded, which "
    "can even give the associations the wrong sign."
)
UNRECORDED = (
    "It may still follow something that was not recorded, so the associations are not effects "
    "unless doses were randomised."
)
FIGURES = "(correlation {statistic:.2f}, {p})"
# By code: the heading, the statistic, and the text if it fires, passes or cannot be tested.
LEAVING = {
    None: "To allow for that, model leaving: give the planned length of follow-up with "
    "{--dropout}, or why and when each patient left with {--events}.",
    "apart": "Visits follow the events here, so those cannot allow for it. To do so, fit again "
    "with {--dropout} in their place.",
    "deaths": "Deaths were not counted as leaving.",
    "events": "That is beyond the modelled events. To allow for it, add drop-out to them.",
}
CHECKS = {
    "drop-out": (
        "Drop-out",
        "last visits over those expected",
        "Leaving depends on the state: patients in state {state} stop coming {statistic:.1f} times "
        "as often as all who have been followed as long ({p}). Those still seen later are a "
        "selected group, so stays and forecasts describe patients "
        "who remain in follow-up. {remedy}",
        "There is no clear sign that leaving depends on the state ({p}). Leaving because of a "
        "change after the last visit cannot be seen in these data.",
        "Drop-out cannot be tested: nobody leaves early, or everyone is in one state.",
    ),
    "drop-out-by-outcome": (
        "Drop-out",
        "last visits over those expected",
        "Leaving depends on {outcome:shown}: patients in its {third} third stop coming "
        "{statistic:.1f} times as often as all who have been followed as long "
        "({p}). Those still seen later are a selected group, and a forecast says what would be "
        "recorded if the patient stayed. {remedy}",
        "There is no clear sign that leaving depends on the outcomes ({p}). Leaving because of a "
        "change after the last visit cannot be seen in these data.",
        "Drop-out cannot be tested: nobody leaves early.",
    ),
    "dose-by-state": (
        "Dose and severity",
        "correlation with the earlier state",
        "{dose:shown} follows severity: patients in a higher state go on to a {side} dose than "
        f"others who have been followed as long {FIGURES}. "
        "{consequence} If doses were "
        "randomised, this is instead a sign that the drug changes the course of the disease.",
        "There is no clear sign that {dose:shown} follows the state at the visit before "
        f"{FIGURES}. {UNRECORDED}",
        "Whether {dose:shown} follows severity cannot be tested: the dose or the state does not "
        "differ between patients who have a second visit.",
    ),
    "dose-by-outcome": (
        "Dose and severity",
        "correlation with an outcome",
        "{dose:shown} follows severity. Among patients on the same dose at the same time since "
        "entry, those with a higher {outcome:shown} are on a {side} dose at the next visit "
        f"{FIGURES}. {{consequence}}",
        "There is no clear sign that {dose:shown} follows the outcomes at the visit before "
        f"{FIGURES}. {UNRECORDED}",
        "",
    ),
}


@dataclass(frozen=True, kw_only=True)
class WordedCheck(Check):
    """A check with its heading, its finding in plain words, and what its statistic measures."""

    name: str
    text: str
    measure: str


def worded_check(check: Check, course: bool = False) -> WordedCheck:
    """The check with its sentences, for a model with or without a personal `course`."""
    name, measure, fired, passed, untested = CHECKS[check.code]
    values = check.values | {
        "statistic": check.statistic,
        "consequence": ALLOWED_FOR if course else MIXED,
        "p": "p < 0.001" if check.p_value < 0.001 else f"p = {number(check.p_value)}",
        "side": "higher" if check.statistic > 0 else "lower",
    }
    if check.fired and check.code == "drop-out-by-outcome":
        place = int(np.argmax(check.table["ratio"] == check.statistic))
        values["third"] = ("lowest", "middle", "highest")[place]
    if check.fired and check.code == "drop-out":
        values["state"] = check.table["state"][check.table["ratio"] == check.statistic].iloc[0]
    if check.code.startswith("drop-out"):
        values["remedy"] = Message(LEAVING[check.values["modelled"]])
    text = Message(
        fired if check.fired else untested if np.isnan(check.p_value) else passed, **values
    )
    own = {field.name: getattr(check, field.name) for field in fields(Check)}
    return WordedCheck(**own, name=name, measure=measure, text=text)


def _filled(templates: dict[str, str], remarks: Iterable[Remark]) -> Iterator[str]:
    for code, template in templates.items():
        alike = [remark.values for remark in remarks if remark.code == code]
        yield from (Message(template, **values) for values in alike[:MOST_ALIKE])
        if len(alike) > MOST_ALIKE:
            yield f"The same goes for {len(alike) - MOST_ALIKE:,} more, which results.json lists."


def wild_notes(wild: Iterable[Wild]) -> tuple[str, ...]:
    """A sentence for each value that was screened."""
    return tuple(Message(CAUTIONS[code], **values) for code, values in map(Remark.of_wild, wild))


def cautions(result: CohortResult, checks: Iterable[WordedCheck]) -> tuple[str, ...]:
    """The workflow's remarks, the fit's own cautions and the checks that fired."""
    fired = (check.text for check in checks if check.fired)
    own = map(_with_options, result.estimate.cautions)
    return (*_filled(CAUTIONS, result.remarks), *own, *fired)


def _with_options(note: str) -> str:
    """A saved model keeps its notes as plain text, in Python's words."""
    for known in (BOUNDARY, NO_MAXIMUM):
        if note == known and not isinstance(note, Message):
            return Message("{note} That means fitting the model again.", note=known)
    return note


def profile_text(result: CohortResult) -> str:
    """What the states' profiles are."""
    model, zeroed = result.estimate.model, result.profiles.attrs["zeroed"]
    where = "over the visits in each state" if model.course else "in each state"
    clauses = [f"Each outcome's average {where}"]
    if model.personal:
        clauses.append("for a typical patient")
    if zeroed:
        clauses.append(f"with {listed(zeroed)} at 0")
    if others := [name for name in model.outcome_covariates if name not in zeroed]:
        clauses.append(f"averaged over these patients' values of {listed(others)}")
    return ", ".join(clauses) + "."


def moves_text(result: CohortResult, per: str | None = None) -> str:
    """Whether the moves are chances or rates, which may have been put `per` another unit."""
    model = result.estimate.model
    text, own = f"The chance of each move in one {result.data.clock.period}", model.clock
    if model.transition.continuous:
        own = own or result.data.clock
        text = (
            f"The rate of each move per {per or ('day' if own.dated else own.unit or 'time unit')}"
        )
    if model.subtypes:
        text += ", in the subtypes that make it"
    references = categories_in(model.transition)
    if references:
        text += ", for " + " and ".join(
            f"{shown(name)} at {shown(levels[0])}" for name, levels in references.items()
        )
    if terms := [name for name in model.transition.terms.variables if name not in references]:
        text += f", before the effects of {listed(dict.fromkeys(terms))}"
    return text + "."


def priors(result: CohortResult) -> tuple[str, ...]:
    """The priors under which the model was fitted."""
    if result.estimate.method in ("given", "MCMC"):
        return ()
    stated = result.estimate.model.stated_priors
    sentences = tuple(f"The prior on `{name}` is {words}." for name, words in stated.items())
    return sentences or ("The fit is by maximum likelihood, with no priors.",)


def effect_priors(result: CohortResult) -> tuple[str, ...]:
    """Those that bear on a term's effect, which is what a reader of the answers should know."""
    model, every = result.estimate.model, priors(result)
    if not (every and model.stated_priors):
        return every
    pairs = zip(model.stated_priors, every, strict=True)
    kept = [sentence for name, sentence in pairs if "term" in model.layout[name]]
    return (*kept, "The report's Methods list every prior.") if len(kept) < len(every) else every


def methods(result: CohortResult) -> tuple[str, ...]:
    """The model, its engine, the source of its intervals, and any short cuts."""
    estimate = result.estimate
    seed = "" if estimate.seed is None else f", with seed {estimate.seed}"
    intervals = "No intervals were computed."
    if estimate.draws is not None:
        count = len(estimate.sets()[1])
        intervals = f"Intervals come from {count:,} draws of the {estimate.uncertainty}."
    return (
        model_text(estimate.model.description),
        f"{ENGINES[estimate.method]}{seed}.",
        intervals,
        *priors(result),
        *(x for x in estimate.model.notes if x not in estimate.model.transition.notes),
        *_filled(METHODS, result.remarks),
    )
