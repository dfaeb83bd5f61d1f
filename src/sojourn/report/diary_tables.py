"""The tables of the diary report."""

import pandas as pd

from sojourn.report.diary_words import events, parameter_name, per
from sojourn.report.pages import Chip, Columns, Table, headed, intervals, parameter_table, table
from sojourn.report.palette import spell_hue
from sojourn.report.words import number, percent, plain, sentence, spell_names
from sojourn.workflows.diary.findings import Analysis, Findings

# Each diagnostic's heading and significant figures.
DIAGNOSTICS = {
    "r_hat": ("R-hat", 4),
    "ess_bulk": ("Bulk ESS", 1),
    "ess_tail": ("Tail ESS", 1),
    "gelman_rubin": ("Gelman-Rubin", 4),
    "geweke": ("Geweke z", 2),
    "raftery_lewis": ("Raftery-Lewis draws", 1),
}
# A rate or a chance that needs more decimals than these is as good as none.
PLACES = 6


def tables(findings: Findings) -> dict[str, Table | None]:
    """Each table by name, or None where the diary does not support it."""
    return {
        "spells": _spells(findings) if findings.states > 1 else None,
        "agreement": _agreement(findings) if findings.paper else None,
        "forecast": _forecast(findings.outlook.forecast) if findings.outlook else None,
        "comparison": _comparison(findings.comparison) if len(findings.comparison) else None,
        "criteria": _criteria(findings.criteria) if len(findings.criteria) else None,
        "unusual": headed(findings.unusual) if len(findings.unusual) else None,
        "parameters": parameter_table(_main(findings.headline.parameters).round(PLACES)),
        "checks": _checks(findings),
    }


def diagnostics(analysis: Analysis) -> Table:
    """How the chains mixed, or how EM ended."""
    rows = analysis.diagnostics
    if "r_hat" not in rows:
        return headed(rows)
    rows = rows.loc[_main(rows).index.union(rows.nsmallest(1, "ess_bulk").index)]
    columns = {
        heading: [number(value, digits) for value in rows[name]]
        for name, (heading, digits) in DIAGNOSTICS.items()
    }
    return table({"Parameter": rows["parameter"]} | columns | {"Converged": rows["converged"]})


def _main(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the drift at each of its many steps."""
    return rows[~rows["parameter"].str.startswith("drift[")]


def _spells(findings: Findings) -> Table:
    spells, names = findings.spells.round(PLACES), spell_names(findings.states)
    columns: Columns = {
        "Spell": [
            Chip(spell_hue(k, len(names)), sentence(name).split()[0])
            for k, name in enumerate(names, 1)
        ],
        f"{sentence(events(findings.diary))} {per(findings.diary)}": intervals(spells, "rate"),
        f"Average length in {findings.diary.clock.period}s": intervals(findings.headline.durations),
        "Share of the time": [percent(share) for share in spells["share"]],
    }
    return table(columns)


def _agreement(findings: Findings) -> Table:
    states = findings.paper[0].estimate.model.states
    rows = findings.agreement.assign(
        text=pd.Series(intervals(findings.agreement.round(PLACES))).to_numpy()
    )
    agree = rows.groupby("parameter", sort=False)["agrees"].all()
    texts = rows.pivot(index="parameter", columns="analysis", values="text").reindex(agree.index)
    names = [sentence(parameter_name(name, states).removeprefix("the ")) for name in agree.index]
    each = {sentence(name): texts[name] for name in rows["analysis"].unique()}
    return table({"Estimate": names} | each | {"Agree": agree})


def _forecast(forecast: pd.DataFrame) -> Table:
    time = str(forecast.columns[list(forecast).index("step") - 1])
    ranges = {
        name: [f"{plain(low)} to {plain(high)}" for low, high in forecast[ends].to_numpy(float)]
        for name, ends in (("5 times in 10", ["q25", "q75"]), ("9 times in 10", ["q05", "q95"]))
    }
    expected = [number(mean) for mean in forecast["mean"].round(PLACES)]
    return table({sentence(time): forecast[time], "Expected": expected, **ranges})


def _comparison(comparison: pd.DataFrame) -> Table:
    marked = zip(comparison["model"], comparison["headline"], strict=True)
    columns: Columns = {
        "Model": [name + " (reported above)" * bool(chosen) for name, chosen in marked],
        "Log marginal likelihood": [number(score, 4) for score in comparison["log_score"]],
        "Weight in the forecast": [percent(weight) for weight in comparison["weight"]],
    }
    return table(columns)


def _criteria(criteria: pd.DataFrame) -> Table:
    names = {"log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
    columns = {name: [number(value, 4) for value in criteria[key]] for key, name in names.items()}
    return table({"States": criteria["states"]} | columns)


def _checks(findings: Findings) -> Table | None:
    """Each test's p-value under each analysis."""
    tests = findings.headline.checks
    if tests.empty:
        return None
    columns: Columns = {
        "Test": [sentence(test) for test in tests["test"]],
        "This diary": tests["observed"].round(PLACES),
    }
    for name, analysis in (
        ("Reported model", findings.headline),
        *((a.name, a) for a in findings.paper),
    ):
        rows = zip(analysis.checks["p_value"], analysis.checks["fails"], strict=True)
        columns[sentence(name)] = [f"{p_value:.2f}" + "*" * fails for p_value, fails in rows]
    return table(columns)
