"""What the local page calls each option, in its form and in any message that offers it."""

LABELS = {
    "absent": "Periods with no entry",
    "alive_code": "Code for alive without a visit",
    "allowed": "Possible moves",
    "arm": "Column of arms",
    "baseline": "Column of baselines",
    "baseline_length": "Length of that baseline",
    "bootstrap": "Refits for intervals",
    "by": "Terms that act on the moves",
    "carry_forward": "Fill blanks with the last value",
    "censored": "Value that means no event",
    "change": "Dates of changes",
    "collisions": "Two visits at one time",
    "continuous": "Continuous time",
    "control": "Control arm",
    "count": "Columns of counts",
    "covariates": "Columns that are not outcomes",
    "date_order": "Order of dates",
    "death": "State that is death",
    "death_code": "Code for death",
    "decimal": "Decimal mark",
    "delayed_start": "First visit of a delayed start",
    "dose": "Column of doses",
    "dropout": "Planned length of follow-up",
    "effect": "Next trial: ratio to detect",
    "encoding": "Text encoding",
    "end": "Last day",
    "entry": "Column of times of entry",
    "event": "Column of events",
    "event_time": "Column of events' times",
    "events": "List of events",
    "exposure": "Column of time observed",
    "first_state": "State in which everyone starts",
    "future": "Coming values",
    "id": "Column of patients",
    "jobs": "Processor cores to use",
    "kind": "Kinds of outcome",
    "known_state": "Column of known states",
    "label": "Name on the report",
    "layout": "What a row is",
    "length": "Next trial: time on treatment",
    "medication": "Medication list",
    "menses": "First days of menstrual periods",
    "min_baseline": "Fewest baseline seizures for entry",
    "misclassified": "States that may be misread",
    "missing": "Codes for a missing value",
    "next_baseline": "Next trial: length of the baseline",
    "next_dropout": "Next trial: share that leaves early",
    "next_entry": "Next trial: least baseline for entry",
    "no_personal": "Each patient's own level: no",
    "no_priors": "No priors",
    "no_shift": "Terms act on the moves alone",
    "no_spells": "No exploratory model of spells",
    "not_kept": "Times with no diary",
    "outcomes": "Outcomes",
    "paired": "Examinations off medication",
    "patient": "One patient only",
    "period": "Count by",
    "personal": "Each patient's own level",
    "plain": "States alone",
    "population": "A clinic's saved model",
    "progressive": "No move back to an earlier stage",
    "same_within": "Seconds that make one seizure",
    "seed": "Random seed",
    "semi_markov": "A stay's end depends on its length",
    "shared": "Terms with one effect in all states",
    "start": "First day",
    "states": "Number of states",
    "step": "Spacing of visits",
    "steps": "Periods to forecast",
    "strata": "Strata of the randomisation",
    "subtypes": "Number of subtypes",
    "time": "Column of dates or times",
    "titration": "Periods to leave out after a change",
    "type_column": "Column of types",
    "types": "Entries to count",
    "washout": "First visit of a washout",
    "within": "How far ahead for risks",
}
# Where a command means something else by a name.
OWN = {
    "trial": {
        "end": "Last period or visit to analyse",
        "patients": "Next trial: patients an arm",
        "start": "First treated period or visit",
    },
}
# Every value of the options that have few.
VALUES = {
    "absent": {"zero": "no seizures", "missing": "nobody kept count"},
    "collisions": {"first": "keep the first", "last": "keep the last", "mean": "average them"},
    "covariance": {"full": "full", "diagonal": "diagonal", "tied": "the same in all states"},
    "date_order": {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
    "decimal": {".": "a point, as in 1.5", ",": "a comma, as in 1,5"},
    "layout": {
        "events": "one seizure",
        "counts": "a period with its count",
        "long": "one visit",
        "wide": "a patient, with a column for each time",
    },
    "period": {"day": "day", "week": "week", "month": "month"},
}


def label(name: str, command: str | None = None) -> str:
    """An option's label. One whose name is plain enough needs no entry above."""
    return (LABELS | OWN.get(command or "", {})).get(name) or name.replace("_", " ").capitalize()


def value_label(name: str, value: object) -> str:
    """One of an option's values, in words."""
    return VALUES.get(name, {}).get(str(value), str(value))
