"""The model that the options of `sojourn fit` describe, and that `study` takes by default."""

import re
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sojourn.analysis.checks.screening import INFERRED
from sojourn.api.model import HMM
from sojourn.api.typed import Given, assignments, column
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import MAX_STATES
from sojourn.data.options import choice, several
from sojourn.errors import DataError
from sojourn.inference.uncertainty.bootstrap import ENOUGH_PATIENTS
from sojourn.model.chains.continuous import ContinuousTime
from sojourn.model.chains.markov import Markov
from sojourn.model.chains.semi_markov import SemiMarkov
from sojourn.model.families.counts.options import NegativeBinomial, Poisson
from sojourn.model.families.gaussian.options import Gaussian
from sojourn.model.families.items.options import Categorical, Ordinal
from sojourn.model.families.observed import Observed
from sojourn.model.families.warped.options import Course
from sojourn.model.hazards import Hazards
from sojourn.terms.design import Terms
from sojourn.terms.factor import Factor
from sojourn.terms.syntax import parse
from sojourn.terms.values import AFTER_BASELINE
from sojourn.wording import Message, Option, listed
from sojourn.workflows.cohort.budget import is_quick
from sojourn.workflows.cohort.outcomes import inferred_kind, is_fixed
from sojourn.workflows.cohort.result import CohortResult
from sojourn.workflows.cohort.variants import binds, quoted
from sojourn.workflows.course.suitable import is_bounded, unsuitable

KINDS: dict[str, Any] = {
    "gaussian": Gaussian,
    "poisson": Poisson,
    "negative-binomial": NegativeBinomial,
    "ordinal": Ordinal,
    "categorical": Categorical,
    "binary": Ordinal,
    "observed": Observed,
}
MOST_BY_DEFAULT = 8  # as many as the Parkinson's paper found
# Rows for each outcome. Near one, a full covariance is singular and no criterion can judge it. With
# ten in each state it is well estimated, and simpler ones are not worth the time to try.
FEWEST_ROWS, AMPLE_ROWS = 2, 10
DIAGONAL = "There are too few rows to estimate correlations, so the covariance is diagonal."
SHIFTED = (
    "The outcomes may also shift with {names:and}, so that a change in the scores alone is not "
    "taken for a change in the moves. To rule that out, add {--no-shift}."
)
LEVELLED = (
    "Each patient has their own level, so that states do not stand in for the differences between "
    "people against which {names:and} must be judged. For states alone, add {--no-personal}."
)
UNLEVELLED = (
    "States may stand in for the differences between people against which {names:and} must be "
    "judged. Own levels on these outcomes take far longer: to fit them, add {--personal} and "
    "{--kind}."
)
STILL_GAUSSIAN = (
    "With {--personal} it takes {names:and} as Gaussian, since other kinds then take far longer. "
    "To wait for them, give them with {--kind}."
)
RIVAL = (
    "Each patient gets their own level if held-out patients clearly favour that. To decide it "
    "yourself, add {--personal} or {--no-personal}."
)
PHRASES = {
    "binary": "binary",
    "negative-binomial": "counts (negative-binomial)",
    "ordinal": "ordered scores (ordinal)",
    "categorical": "categories with no evident order (categorical)",
}
# Each of these says what the states are or how outcomes depend on them, so leaves out the course.
STATES_ALONE = (
    *("kind", "covariance", "personal", "misclassified", "by", "allowed", "first_state"),
    *("death", "death_code", "alive_code", "subtypes", "first_by", "weights", "fixed", "equal"),
)
COURSE = (
    "Each patient gets their own smooth course, and states are added where held-out patients "
    "favour them. For states alone, add {--plain}."
)
IRREGULAR = "The visits are irregular, so time is taken as continuous."


@dataclass(frozen=True)
class Plan:
    """What the command will fit.

    Attributes:
        models: The model, then any others that may be chosen if they are clearly better.
        states: The numbers of states to choose among.
        notes: What was decided that the options did not say.
        inferred: Each outcome whose kind was inferred, with its categories if it has any.
    """

    models: list[HMM]
    states: range
    dose: str | None
    personal: bool
    notes: list[str]
    inferred: dict[str, tuple[float, ...]]

    def noted(self, found: CohortResult) -> CohortResult:
        """The results, with what was decided here on record."""
        estimate = replace(found.estimate, facts=found.estimate.facts | {INFERRED: self.inferred})
        data = replace(found.data, notes=(*found.data.notes, *self.notes))
        return replace(found, estimate=estimate, data=data)


def plan_for(given: Given, data: Cohort) -> Plan:
    """A personal course, where the options and the data allow one, before any models without."""
    given = defaultdict(lambda: None, given, weights=data.weights_name)
    plan = _for_visits(given, data)
    if given["hazards"] is None:
        return plan
    hazards = Hazards(by=given["hazards"])
    return replace(plan, models=[replace(each, hazards=hazards) for each in plan.models])


def _for_visits(given: Given, data: Cohort) -> Plan:
    if exact := given["exact_if"] or given["exact"] or data.exact_moves:
        given["continuous"] = True
    given["exact"], given["advance"] = exact or None, False if given["no_advance"] else None
    if given["kind"] is None and (exact or given["labels"] or given["misclassified"]):
        given["kind"] = "observed"
    if irregular := data.clock.step is None and not (given["continuous"] or given["semi_markov"]):
        given["continuous"] = True
    if given["subtypes"] is not None and not (given["step"] or given["semi_markov"]):
        given["continuous"] = True  # so that a state of a path may be passed between two visits
    plan = _without_course(given, data)
    notes = [IRREGULAR] if irregular else []
    bound = any(given[name] is not None for name in STATES_ALONE) or data.known_state is not None
    if bound or given["plain"] or given["no_priors"] or given["semi_markov"]:
        return replace(plan, notes=notes + plan.notes)
    if (reason := unsuitable(data)) is not None:
        return replace(plan, notes=[*notes, *plan.notes, *filter(None, [reason])])
    options = Course(by_state=plan.dose and quoted(plan.dose), shared=given["shared_terms"])
    course, notes = HMM(plan.states[0], options, _transitions(given)), [*notes, Message(COURSE)]
    # Terms come from the whole course, and a Gaussian state cannot stand for a pile at a bound.
    if options.by_state or options.shared or plan.inferred or is_bounded(data):
        return Plan([course], plan.states, plan.dose, True, notes, {})
    return replace(plan, models=[course, *plan.models], personal=True, notes=notes)


def _without_course(given: Given, data: Cohort) -> Plan:
    """The options' model, with each default that the data call for and that can be fitted."""
    dose = None if given["dose"] is None else column(given["dose"], data.covariates.columns)
    stated = _stated_kinds(given["kind"], data)
    usual = {name: "categorical" if name in data.levels else "gaussian" for name in data.outcomes}
    states = _states(given, data, "observed" in stated.values())
    term = None if dose is None else quoted(dose)
    options: Given = {
        "kinds": usual | stated,
        "priors": not given["no_priors"],
        "by_state": term,
        "shared": given["shared_terms"],
        "personal": " + ".join(filter(None, ("1", term))) if given["personal"] else None,
        "covariance": given["covariance"],
        "misclassified": given["misclassified"],
        "by": given["misclassified_by"],
        "labels": given["labels"],
    }
    moves = _transitions(given)
    notes: list[str] = []
    bound = _model(states[-1], moves, **options).bind(data)

    def fits(changes: Given) -> bool:
        try:
            model = _model(states[-1], moves, **options | changes)
        except DataError:
            return False
        return binds(model, data) and (is_quick(model.bind(data)) or not is_quick(bound))

    def adopted(changes: Given, note: str) -> bool:
        if possible := fits(changes):
            options.update(changes)
            notes.append(note)
        return possible

    codes = [given[name] for name in ("death_code", "alive_code") if given[name] is not None]
    kinds = {name: inferred_kind(data, name, codes) for name in usual if name not in stated}
    kinds = {name: kind for name, kind in kinds.items() if kind != usual[name]}
    if not (kinds and adopted({"kinds": options["kinds"] | kinds}, _kinds_note(kinds))):
        if kinds and given["personal"]:
            notes.append(Message(STILL_GAUSSIAN, names=list(kinds)))
        kinds = {}
    acting = [*covariates_in(options["shared"]), *filter(None, [dose])]
    terms = bound.transition.terms
    shifts = _shifts(terms, [name for name in terms.variables if name not in acting], data)
    if shifts and not given["no_shift"]:
        shared = " + ".join(filter(None, [options["shared"], *shifts.values()]))
        adopted({"shared": shared}, Message(SHIFTED, names=list(shifts)))
    rivals: list[Given] = []
    if (
        given["personal"] is None
        and not (given["plain"] or given["weights"] or given["first_by"])
        and data.patients >= ENOUGH_PATIENTS
    ):
        if between := [name for name in acting if is_fixed(name, data)]:
            if not adopted({"personal": "1"}, Message(LEVELLED, names=between)):
                notes.append(Message(UNLEVELLED, names=between))
        # Patients who differ only in level would otherwise pass for subtypes.
        elif (
            given["subtypes"] is not None or any(is_fixed(name, data) for name in terms.variables)
        ) and fits({"personal": "1"}):
            rivals.append({"personal": "1"})
            notes.append(Message(RIVAL))
    gaussian = list(options["kinds"].values()).count("gaussian")
    if gaussian > 1 and given["covariance"] is None:
        if data.observations < FEWEST_ROWS * gaussian:
            adopted({"covariance": "diagonal"}, DIAGONAL)
        elif data.observations < AMPLE_ROWS * gaussian * states[-1]:
            rivals += [{"covariance": "tied"}, {"covariance": "diagonal"}]
    held = {"fixed": _fixed(given["fixed"]), "equal": given["equal"]}
    models = [replace(_model(states[0], moves, **options | x), **held) for x in ({}, *rivals)]
    values = dict(zip(data.outcomes, data.values.T, strict=True))
    inferred = {
        name: () if kind == "negative-binomial" else _categories(values[name], codes)
        for name, kind in kinds.items()
    }
    personal = any(each.get("personal") for each in (options, *rivals))
    return Plan(models, states, dose, personal, notes, inferred)


def _model(states: int, moves: Any, kinds: dict[str, str], priors: bool, **stated: Any) -> HMM:
    used = list(dict.fromkeys(KINDS[kind] for kind in kinds.values()))
    emissions = _built(used, stated, _as_option(kinds))
    groups = {
        tuple(name for name in kinds if KINDS[kinds[name]] is kind): emission
        for kind, emission in zip(used, emissions, strict=True)
    }
    emission: Any = emissions[0] if len(used) == 1 else groups
    return HMM(states, emission, moves, priors=priors)


def _fixed(texts: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(x) for name, _, x in (text.rpartition("=") for text in texts or ())}
    except ValueError:
        raise DataError("{--fixed} must be such as intensity[1,2]=0.1.", code="bad-fixed") from None


def _categories(values: FloatArray, codes: list[float]) -> tuple[float, ...]:
    return tuple(np.setdiff1d(values[np.isfinite(values)], codes).tolist())


def _kinds_note(kinds: dict[str, str]) -> str:
    parts = (
        f"{listed(name for name in kinds if kinds[name] == kind)} as {phrase}"
        for kind, phrase in PHRASES.items()
        if kind in kinds.values()
    )
    return Message(
        "From their values, it takes {kinds}. Give other kinds with {option}.",
        option=Option("kind", python="a model of your own"),
        kinds="; ".join(parts),
    )


def _as_option(kinds: dict[str, str]) -> str:
    return Message("{--kind} {kinds}", kinds=" and ".join(dict.fromkeys(kinds.values())))


def covariates_in(formula: str | None, role: str = "shared") -> list[str]:
    """The columns that a formula reads."""
    factors = (text for term in (parse(formula, role) if formula else ()) for text in term)
    return list(dict.fromkeys(name for text in factors for name in Factor(text).variables))


def _shifts(terms: Terms, names: list[str], data: Cohort) -> dict[str, str]:
    """The terms by which these covariates of the moves may shift the outcomes too.

    An arm is recorded at baseline but acts after it, while a trait such as sex acts throughout.
    Crossing either with the visits after baseline covers both, whichever arm is the reference.
    """
    clocks = terms.population.pace if terms.population else {}
    coded = {name: x.text for x in terms.factors if x.levels for name in x.plain_column}
    shifts = {}
    for name in (name for name in names if name not in clocks):
        term = coded.get(name, quoted(name))
        shifts[name] = f"{term} * {AFTER_BASELINE}" if is_fixed(name, data) else term
    return shifts


def _built(classes: list[Any], stated: Given, what: str) -> list[Any]:
    """Each class with the stated options that it takes. One that none takes is an error."""
    stated = {name: value for name, value in stated.items() if value is not None}
    taken = [{field.name for field in fields(each)} & set(stated) for each in classes]
    if spare := sorted(set(stated).difference(*taken)):
        option = Option({"by_state": "dose", "by": "misclassified_by"}.get(spare[0], spare[0]))
        raise DataError(
            "{option} does not apply to {what}.", code="spare-option", option=option, what=what
        )
    return [
        each(**{name: stated[name] for name in own})
        for each, own in zip(classes, taken, strict=True)
    ]


def _transitions(given: Given) -> Any:
    if given["continuous"] and (given["semi_markov"] or given["step"]):
        raise DataError(
            "{--continuous} needs no grid, so it goes with neither {--step} nor {--semi-markov}.",
            code="spare-option",
        )
    kind = ContinuousTime if given["continuous"] else SemiMarkov if given["semi_markov"] else Markov
    names = ("progressive", "allowed", "by", "death", "death_code", "alive_code", "first_state")
    stated = {name: given[name] for name in (*names, "first_by", "exact", "advance")}
    return _built([kind], stated, Message("a model on a grid of times. Add {--continuous}"))[0]


def _stated_kinds(text: str | None, data: Cohort) -> dict[str, str]:
    """The kind of each outcome for which one is given."""
    parts = several(text)
    named = assignments([part for part in parts if "=" in part], data.outcomes, "kind") or {}
    general = [part for part in parts if "=" not in part]
    if len(general) > 1:
        raise DataError(
            "{--kind} takes one kind for all outcomes, or pairs such as falls=poisson.",
            code="bad-kind",
        )
    if unknown := [name for name in named if name not in data.outcomes]:
        raise DataError(
            "{--kind} names {name:shown}. The outcomes are {outcomes:and}.",
            code="bad-kind",
            name=unknown[0],
            outcomes=data.outcomes,
        )
    kinds = (dict.fromkeys(data.outcomes, general[0]) if general else {}) | named
    return {name: str(choice("kind", kind, list(KINDS))) for name, kind in kinds.items()}


def _states(given: Given, data: Cohort, observed: bool) -> range:
    """What was asked for; or the number that other options or the data imply; or a range."""
    if given["states"] is not None:
        return parse_range(given["states"])
    implied = [int(number) for number in re.findall(r"\d+", given["allowed"] or "")]
    if given["death"] is not None:
        implied.append(given["death"])
    elif observed and given["labels"]:
        implied.append(len(several(given["labels"])))
    elif observed:  # text is held as positions from 0
        implied.append(int(np.nanmax(data.values)) + bool((data.values == 0).any()))
    if data.known_state is not None and (data.known_state >= 0).any():
        implied.append(int(data.known_state.max()) + 1)
    if implied:
        return range(max(implied), max(implied) + 1)
    return range(given["first_state"] or 1, MOST_BY_DEFAULT + 1)


def parse_range(text: str, option: str = "states", most: int = MAX_STATES) -> range:
    """ "4" or "2-6" as a range."""
    ends = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|\.\.|:)\s*(\d{1,9})\s*)?", text)
    low, high = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 1 <= low <= high <= most:
        raise DataError(
            "{option} must be a number from 1 to {most}, or a range such as 2-6, not {text:shown}.",
            code=f"bad-{option}",
            option=Option(option),
            most=most,
            text=text,
        )
    return range(low, high + 1)
