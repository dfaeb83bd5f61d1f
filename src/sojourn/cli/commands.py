"""Each command's options. The library is imported only once there is work to do."""

from pathlib import Path
from typing import Annotated

import typer

from sojourn.cli import options as shared
from sojourn.cli.options import option, switch
from sojourn.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"sojourn {__version__}")
        raise typer.Exit


@app.callback()
def sojourn(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the hidden states behind a patient's record: how long they last, and what comes next."""


@app.command()
def demo(
    out: Annotated[Path, option("DIR", "The folder for results. By default sojourn-demo.")] = Path(
        "sojourn-demo"
    ),
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    client: shared.Scheduler = None,
) -> None:
    """Analyse a simulated diary and a simulated cohort."""
    from sojourn.cli.demo import run

    run(out, seed, jobs, client)


@app.command()
def diary(
    file: shared.File,
    period: Annotated[str | None, option("day|week|month", "What to count by.")] = None,
    states: Annotated[int | None, option("K", "The number of states. By default, chosen.")] = None,
    change: Annotated[
        list[str] | None, option("DATE", "Compare the rate before and after. Repeatable.")
    ] = None,
    titration: Annotated[int, option("N", "Periods after each change to leave out.")] = 0,
    medication: Annotated[
        Path | None, option("FILE", "The drugs taken, in the columns drug, dose, start and stop.")
    ] = None,
    menses: Annotated[
        str | None, option("DATE,DATE", "The days on which periods began, or a file of them.")
    ] = None,
    population: Annotated[
        Path | None, option("FILE", "A clinic's population.nc, for the forecast to borrow from.")
    ] = None,
    start: shared.Start = None,
    end: shared.End = None,
    not_kept: shared.NotKept = None,
    absent: shared.Absent = None,
    missing: shared.Missing = None,
    exposure: shared.Exposure = None,
    id: shared.Id = None,
    time: shared.Time = None,
    count: shared.Count = None,
    patient: shared.Patient = None,
    types: shared.Types = None,
    type_column: shared.TypeColumn = None,
    same_within: shared.SameWithin = None,
    layout: shared.Layout = None,
    sheet: shared.Sheet = None,
    date_order: shared.DateOrder = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    label: shared.Label = None,
    out: shared.Out = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    client: shared.Scheduler = None,
) -> None:
    """Find the spells in a seizure diary, and forecast it.

    FILE is a table of counts, or a log with a row for each seizure. A file of many patients gets a
    report for each, and an index with the most urgent first.
    """
    given = dict(locals())
    from sojourn.cli.diary import run

    run(given)


@app.command()
def fit(
    file: shared.File,
    id: shared.Id = None,
    time: shared.Time = None,
    outcomes: Annotated[
        str | None, option("C,C", "By default, the numeric columns that change between visits.")
    ] = None,
    states: Annotated[
        str | None, option("K|A-B", "A number of states, or a range. By default 1-8.")
    ] = None,
    subtypes: Annotated[
        str | None,
        option("S|A-B", "Look for this many orders of the states, or choose, as in 1-3."),
    ] = None,
    dose: Annotated[str | None, option("C", "A dose, with its own term in each state.")] = None,
    personal: Annotated[
        bool | None,
        switch(
            "--personal/--no-personal",
            "Give each patient their own level and dose term. By default they get a level where "
            "a term differs between patients alone.",
        ),
    ] = None,
    plain: Annotated[
        bool, switch("--plain", "Keep to states alone, without each patient's own course.")
    ] = False,
    progressive: Annotated[bool, switch("--progressive", "Allow no move back.")] = False,
    step: Annotated[str | None, option("S", 'Snap visits to a grid: 3, year, "6 months".')] = None,
    collisions: shared.Collisions = None,
    kind: Annotated[
        str | None,
        option(
            "KIND",
            "gaussian, poisson, negative-binomial, binary, ordinal, categorical or observed; or by "
            "column, as in falls=poisson,gait=ordinal. By default, inferred from the values.",
        ),
    ] = None,
    covariance: Annotated[
        str | None, option("full|diagonal|tied", "Of Gaussian outcomes. By default, chosen.")
    ] = None,
    shared_terms: Annotated[
        str | None,
        typer.Option("--shared", metavar="FORMULA", help="Terms with one effect in all states."),
    ] = None,
    by: Annotated[str | None, option("FORMULA", "Terms that act on the moves.")] = None,
    no_shift: Annotated[
        bool, switch("--no-shift", "Do not let the terms of --by shift the outcomes too.")
    ] = False,
    no_priors: Annotated[
        bool, switch("--no-priors", "Fit by maximum likelihood, without the weak default priors.")
    ] = False,
    allowed: Annotated[str | None, option("1-2,2-3", "The only moves that can happen.")] = None,
    continuous: Annotated[
        bool, switch("--continuous", "Model time as continuous, for irregular visits.")
    ] = False,
    death: Annotated[
        int | None, option("K", "The number of the last state, if that is death.")
    ] = None,
    death_code: Annotated[float | None, option("X", "The outcome that marks a death.")] = None,
    alive_code: Annotated[
        float | None, option("X", "The outcome that marks survival without a visit.")
    ] = None,
    first_state: Annotated[int | None, option("K", "The state in which everyone starts.")] = None,
    misclassified: Annotated[
        str | None, option("1-2,2-1", "How observed states may be misread.")
    ] = None,
    misclassified_by: Annotated[
        str | None, option("FORMULA", "Terms that act on the odds of a misreading.")
    ] = None,
    first_by: Annotated[str | None, option("FORMULA", "Terms that act on the first state.")] = None,
    labels: Annotated[
        str | None, option("A,B", "The observed states in order, such as well,ill,dead.")
    ] = None,
    exact: Annotated[bool, switch("--exact", "Every move has a row at its own time.")] = False,
    exact_if: Annotated[
        str | None, option("C", 'A 0/1 column, or such as "obstype == 2", that marks such rows.')
    ] = None,
    no_advance: Annotated[
        bool, switch("--no-advance", "Hold the time or an age in --by from one visit to the next.")
    ] = False,
    fixed: Annotated[
        list[str] | None, option("P=X", 'Hold a parameter, as in "intensity[1,2]=0.1". Repeatable.')
    ] = None,
    equal: Annotated[
        list[str] | None, option("P=Q", "Make parameters equal, named likewise. Repeatable.")
    ] = None,
    weights: Annotated[str | None, option("C", "The column of patients' sampling weights.")] = None,
    other_outcomes: Annotated[
        str | None, option("C,C", "Columns to leave out of the model and give by state.")
    ] = None,
    semi_markov: Annotated[
        bool, switch("--semi-markov", "Let a stay's end depend on its length so far.")
    ] = False,
    dropout: Annotated[
        str | None, option("T", "The planned follow-up. To leave sooner is modelled as an event.")
    ] = None,
    hazards: Annotated[
        str | None, option("FORMULA", "Terms that act on the events. By default any age.")
    ] = None,
    paired: Annotated[
        Path | None, option("FILE", "The same visits, examined off medication.")
    ] = None,
    bootstrap: Annotated[
        int | None, option("N", "Refits for intervals. By default, as many as are quick.")
    ] = None,
    steps: shared.Steps = 4,
    future: shared.Future = None,
    events: shared.Events = None,
    event: shared.Event = None,
    event_time: shared.EventTime = None,
    entry: shared.Entry = None,
    censored: shared.Censored = None,
    within: shared.Within = None,
    covariates: Annotated[str | None, option("C,C", "Columns that are not outcomes.")] = None,
    carry_forward: shared.CarryForward = None,
    missing: shared.Missing = None,
    exposure: shared.Exposure = None,
    known_state: shared.KnownState = None,
    patient: shared.Patient = None,
    layout: shared.Layout = None,
    sheet: shared.Sheet = None,
    date_order: shared.DateOrder = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    label: shared.Label = None,
    out: shared.Out = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    client: shared.Scheduler = None,
) -> None:
    """Find the stages of a disease in a table of visits."""
    given = dict(locals())
    from sojourn.cli.fit import run

    run(given)


@app.command()
def trial(
    file: shared.File,
    id: shared.Id = None,
    time: shared.Time = None,
    arm: Annotated[str | None, option("C", "The column of arms.")] = None,
    control: Annotated[
        str | None, option("X", "The arm that the others are compared with.")
    ] = None,
    start: Annotated[
        str | None, option("T", "The first treated period or visit, or a column of each one's own.")
    ] = None,
    end: Annotated[
        str | None, option("T", "The last to be analysed, or a column of each one's own.")
    ] = None,
    strata: Annotated[str | None, option("C,C", "The strata of the randomisation.")] = None,
    baseline: Annotated[
        str | None, option("C", "A column of baseline totals or scores, in place of rows.")
    ] = None,
    baseline_length: Annotated[
        float | None, option("L", "How long those totals took, or the days of a log's baseline.")
    ] = None,
    min_baseline: Annotated[
        float | None, option("N", "The fewest baseline seizures that admitted a patient.")
    ] = None,
    washout: Annotated[str | None, option("T", "The first visit after treatment stopped.")] = None,
    delayed_start: Annotated[
        str | None, option("T", "The first visit at which the control arm was treated too.")
    ] = None,
    count: shared.Count = None,
    outcomes: Annotated[
        str | None, option("C,C", "The scores to analyse, if this is no trial of counts.")
    ] = None,
    no_spells: Annotated[
        bool, switch("--no-spells", "Leave out the exploratory model of spells.")
    ] = False,
    patients: Annotated[
        str | None, option("N,N", "Size the next trial: the patients an arm to try.")
    ] = None,
    effect: Annotated[
        float | None, option("R", "Its effect, as a ratio of rates or of paces. By default 0.7.")
    ] = None,
    length: Annotated[float | None, option("L", "Its time on treatment.")] = None,
    next_baseline: Annotated[float | None, option("L", "The length of its baseline.")] = None,
    next_entry: Annotated[
        str | None, option("N|A..B", "The least baseline that it admits, or a range of scores.")
    ] = None,
    next_dropout: Annotated[
        float | None, option("SHARE", "The share that will leave early.")
    ] = None,
    alpha: Annotated[float | None, option("P", "Its two-sided level. By default 0.05.")] = None,
    trials: Annotated[
        int | None, option("N", "How many trials of each size to simulate. By default 1000.")
    ] = None,
    exposure: shared.Exposure = None,
    absent: shared.Absent = None,
    types: shared.Types = None,
    type_column: shared.TypeColumn = None,
    step: Annotated[str | None, option("S", 'Snap visits to a grid: 3, year, "6 months".')] = None,
    collisions: shared.Collisions = None,
    missing: shared.Missing = None,
    layout: shared.Layout = None,
    sheet: shared.Sheet = None,
    date_order: shared.DateOrder = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    label: shared.Label = None,
    out: shared.Out = None,
    seed: shared.Seed = 0,
    jobs: shared.Jobs = None,
    client: shared.Scheduler = None,
) -> None:
    """Analyse a randomised trial, and size the next.

    FILE has a row for each patient and time, with a count of seizures or with scores. Any option
    from --patients to --trials adds the power of a new trial, in which the rest is as in this one.
    """
    given = dict(locals())
    from sojourn.cli.trial import run

    run(given)


@app.command()
def predict(
    model: shared.Model,
    file: shared.File,
    steps: shared.Steps = 4,
    future: shared.Future = None,
    events: shared.Events = None,
    event: shared.Event = None,
    event_time: shared.EventTime = None,
    entry: shared.Entry = None,
    censored: shared.Censored = None,
    within: shared.Within = None,
    id: shared.Id = None,
    time: shared.Time = None,
    patient: shared.Patient = None,
    collisions: shared.Collisions = None,
    carry_forward: shared.CarryForward = None,
    missing: shared.Missing = None,
    exposure: shared.Exposure = None,
    known_state: shared.KnownState = None,
    start: shared.Start = None,
    end: shared.End = None,
    not_kept: shared.NotKept = None,
    absent: shared.Absent = None,
    count: shared.Count = None,
    types: shared.Types = None,
    type_column: shared.TypeColumn = None,
    same_within: shared.SameWithin = None,
    layout: shared.Layout = None,
    sheet: shared.Sheet = None,
    date_order: shared.DateOrder = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    label: shared.Label = None,
    out: shared.Out = None,
    jobs: shared.Jobs = None,
    client: shared.Scheduler = None,
) -> None:
    """Decode and forecast new records with a saved model.

    FILE is read with the model's own column names and step. Nothing is refitted. A diary's model.nc
    weighs all its models on that diary or a longer copy, and uses its headline on any other.
    """
    given = dict(locals())
    from sojourn.cli.predict import run

    run(given)


@app.command()
def simulate(
    model: shared.Model,
    patients: Annotated[int | None, option("N", "How many records. By default 1.")] = None,
    steps: Annotated[int | None, option("N", "How many periods in each.")] = None,
    covariate: Annotated[
        list[str] | None,
        option("C=VALUE", "A covariate's value. By default its fitted mean. Repeatable."),
    ] = None,
    like: Annotated[
        Path | None, option("FILE", "Take the patients, visits and covariates of this file.")
    ] = None,
    collisions: shared.Collisions = None,
    out: Annotated[
        Path | None, option("FILE", "A new file. By default the CSV is printed.")
    ] = None,
    seed: shared.Seed = 0,
) -> None:
    """Simulate records from a saved model."""
    given = dict(locals())
    from sojourn.cli.simulate import run

    run(given)
