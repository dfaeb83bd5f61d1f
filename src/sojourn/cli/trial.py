"""`sojourn trial`."""

from sojourn import progress
from sojourn.api.trial import Trial, trial
from sojourn.cli import output
from sojourn.cli.given import Given, destination, keywords, origin
from sojourn.cli.screen import say, section
from sojourn.data.options import several
from sojourn.errors import DataError
from sojourn.parallel import workers
from sojourn.report.trial import page
from sojourn.wording import Option
from sojourn.workflows.trial.reading import READING
from sojourn.workflows.trial.sizing import FLAGS

TABLES = ("effect", "arms", "sensitivity", "spells", "means", "verdicts", "power")
FILES = ("report.html", "results.json", *(f"{name}.csv" for name in TABLES))


def run(given: Given) -> None:
    """Read the trial, state its estimand, analyse it, and size the next if asked."""
    folder = destination(given | {"patient": None}, "report")
    folder.require_room(FILES)
    sizing, found = _sizing(given), laid_out(given)
    section("What was read", [*found.findings.data.notes, *found.findings.notes])
    section("The estimand", [f"{name}: {text}" for name, text in found.estimand.items()])
    with workers(given["jobs"], given["client"]), progress.task("Analysing the trial"):
        power = found.power(**sizing, seed=given["seed"]) if sizing else None
        report = page.trial_page(found.findings, power, origin(given))
        with folder.writing() as draft:
            output.write(draft, output.tabled(report, found.results(power), found.tables(power)))
    told = page.told(found.findings, power)
    section("Know first", told.cautions)
    section("Answers", [f"{answer.topic}: {answer}" for answer in told.answers])
    say(f"Open {folder.path / 'report.html'} in a browser. The tables are in {folder.path}.")


def laid_out(given: Given) -> Trial:
    """The trial as it will be analysed. Nothing is fitted yet."""
    options = _reading(given) | keywords(trial, given)
    return trial(given["file"], spells=not given["no_spells"], **options)


def _reading(given: Given) -> Given:
    """A diary's reader has a `start` and an `end` too, which are not the trial's."""
    return {name: given[name] for name in READING & given.keys() - {"start", "end"}}


def _sizing(given: Given) -> Given:
    """The options of `Trial.power` that were given."""
    stated = {name: given[name] for name in ("effect", "length", "alpha", "trials")}
    stated |= {name: given[flag] for name, flag in FLAGS.items()}
    if given["patients"] is not None:
        sizes = [_number(each, "patients", "60,120") for each in several(given["patients"])]
        stated["patients"] = [int(size) if size.is_integer() else size for size in sizes]
    if given["next_entry"] is not None:
        least, dots, most = given["next_entry"].partition("..")
        bounds = [_number(end, "next_entry", "20..40") if end else None for end in (least, most)]
        stated["entry"] = tuple(bounds) if dots else bounds[0]
    return {name: value for name, value in stated.items() if value is not None}


def _number(text: str, name: str, example: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise DataError(
            "{text:shown} is not a number. Write it as in {option}.",
            code="not-a-number",
            text=text,
            option=Option(name, example),
        ) from None
