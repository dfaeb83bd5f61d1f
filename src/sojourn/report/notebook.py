"""Models, fits and assessments as a notebook shows them. The notebook supplies the style."""

from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass

import pandas as pd

from sojourn.model.model import Description
from sojourn.report.answers import diary_answers
from sojourn.report.pages import parameter_table, render, table
from sojourn.workflows.diary.findings import Findings

MOST_PARAMETERS = 40


def model_html(model: Description) -> str:
    """The model's pieces, with the options that differ from their defaults."""
    pieces = {
        "States": str(model.states),
        "Emission": _options(model.emission),
        "Transitions": _options(model.transitions),
    }
    shown = table({"Piece": pieces.keys(), "Choice": pieces.values()})
    return render("notebook.html", title="Hidden Markov model", table=shown, first=(), last=())


def fit_html(title: str, summary: pd.DataFrame, notes: Sequence[str]) -> str:
    """A fit's first parameters, and what to know about it."""
    shown = parameter_table(summary, MOST_PARAMETERS)
    return render("notebook.html", title=title, table=shown, first=(), last=notes)


def assessment_html(findings: Findings) -> str:
    """The cautions and answers with which the report opens."""
    answers = diary_answers(findings)
    shown = table({"Topic": [each.topic for each in answers], "Answer": map(str, answers)})
    return render("notebook.html", title="Diary", table=shown, first=findings.cautions, last=())


def _options(piece: object) -> str:
    if isinstance(piece, dict):
        return ", ".join(f"{name}: {_options(each)}" for name, each in piece.items())
    if not is_dataclass(piece):
        return repr(piece)
    changed = []
    for field in fields(piece):
        value, factory = getattr(piece, field.name), field.default_factory
        if repr(value) != repr(field.default if factory is MISSING else factory()):
            changed.append(f"{field.name}={_options(value)}")
    return f"{type(piece).__name__}({', '.join(changed)})"
