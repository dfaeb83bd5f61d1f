"""The report on one diary."""

from dataclasses import replace

import numpy as np

from sojourn.analysis.checks.episodes import ORDINARY
from sojourn.analysis.convergence.diagnose import traces
from sojourn.data.cohort import Cohort
from sojourn.data.options import counted
from sojourn.report import diary_tables
from sojourn.report.answers import diary_answers
from sojourn.report.care_words import outdone
from sojourn.report.chart import Chart, Texts, upright
from sojourn.report.diary_words import agreement, events, of_types
from sojourn.report.figures import checks, stays, timeline
from sojourn.report.figures.care import doses_chart
from sojourn.report.figures.chains import trace_chart
from sojourn.report.methods import diary_methods
from sojourn.report.pages import UNSTATED, Origin, render
from sojourn.report.palette import spell_hue, state_colour
from sojourn.report.readings import Readings
from sojourn.report.words import moment, sentence, spell_names
from sojourn.workflows.diary.findings import Findings

REPLICATES_SHOWN = 5
TRACE_POINTS = 300
# An episode's bar stops at this many times the highest of the others.
CUT_AT = 1.5
# Periods that differ in length by less than this share, as months do, need no remark.
UNEVEN = 0.15


def diary_page(findings: Findings, origin: Origin = UNSTATED) -> str:
    """The whole report as one HTML document."""
    diary = findings.diary
    analyses = (findings.headline, *findings.paper)
    name = "" if diary.id_name is None else f": {diary.id_name} {diary.ids[0]}"
    return render(
        "diary.html",
        origin,
        title=("Seizure diary" if events(findings.diary) == "seizures" else "Diary")
        + f" report{name}",
        subtitle=_subtitle(findings),
        findings=findings,
        unit=diary.clock.period,
        uneven=_uneven(diary),
        answers=diary_answers(findings),
        agreement=agreement(findings) if findings.paper else None,
        methods=diary_methods(findings),
        charts=diary_charts(findings),
        traces=[
            trace_chart(label, chains, TRACE_POINTS)
            for label, chains in traces(findings.headline.estimate)
            if label.startswith("rate") and findings.headline.estimate.uncertainty == "posterior"
        ],
        tables=diary_tables.tables(findings),
        diagnostics=[(sentence(each.name), diary_tables.diagnostics(each)) for each in analyses],
    )


def diary_charts(findings: Findings) -> dict[str, Chart | None]:
    """Each figure by name, or None where the diary does not support it."""
    groups = (_record_charts, _spell_charts, _forecast_charts, _residual_charts)
    return {name: chart for group in groups for name, chart in group(findings).items()}


def _subtitle(findings: Findings) -> str:
    diary, clock = findings.diary, findings.diary.clock
    first, last = diary.first_days[0], diary.last_days[0]
    missing = len(diary) - diary.observed.sum()
    return " \N{MIDDLE DOT} ".join(
        [
            ("" if clock.dated else f"{sentence(clock.name)} ")
            + f"{moment(first)} to {moment(last)}",
            counted(len(diary), clock.period) + (f", {missing:,} not recorded" if missing else ""),
            counted(np.nansum(diary.values), events(findings.diary)[:-1]),
        ]
    )


def _names(states: int) -> list[str]:
    return [sentence(name) for name in spell_names(states)]


def _counting(findings: Findings, chart: Chart) -> Chart:
    """The chart labelled with what the diary counts."""
    label = f"{events(findings.diary)} a {findings.diary.clock.period}"
    return replace(chart, y=replace(chart.y, label=label))


def _diary_chart(findings: Findings) -> Chart:
    """Episodes would flatten every other bar, so theirs are cut short and labelled."""
    diary, clock, apart = findings.diary, findings.diary.clock, findings.unusual.index
    top = CUT_AT * max(np.nanmax(np.delete(diary.values, apart)), ORDINARY)
    shown = replace(diary, values=np.minimum(diary.values, top))
    names = _names(findings.states)
    if findings.states == 2 and not (findings.established or findings.asked_states):
        names = ["Ordinary" if seen else "Exceptional" for seen in findings.spells["supported"]]
    chart = _as_spells(timeline.states_chart(shown, findings.headline.decoded, names), len(names))
    counts = [f"{count:,.0f}" for count in diary.values[apart, 0]]
    x, y = timeline.middles(clock, diary.times)[apart], top
    # A numbered period is drawn about its number, so it begins half a step before that.
    shift = 0 if clock.dated else (clock.step or 0) / 2
    changes = [
        upright(timeline.positions(clock, [change.time])[0] - shift, "" if place else "Change")
        for place, change in enumerate(findings.changes)
    ]
    chart = chart.adding(*changes, Texts(x, y, texts=counts, backed=True))
    return _counting(
        findings, replace(chart, title="The diary", readings=_diary_readings(findings, names))
    )


def _diary_readings(findings: Findings, names: list[str]) -> Readings:
    """Each period's whole count, its types, the time observed and its spell."""
    diary = findings.diary
    columns = timeline.recorded(replace(diary, outcomes=(events(diary),)))
    if diary.types is not None and diary.types.shape[1] > 1:
        columns |= {
            f"Of which {of_types([str(name)])}": column for name, column in diary.types.items()
        }
    if diary.exposure_name:
        columns[f"Time observed ({diary.exposure_name})"] = diary.exposure
    elif _uneven(diary) and diary.clock.days:
        columns["Days recorded"] = (diary.exposure * diary.observed * diary.clock.days).round(1)
    if len(names) > 1:
        columns["Most likely"] = np.array(names)[findings.headline.decoded["state"] - 1]
    return timeline.series(diary.clock, diary.times, columns)


def _uneven(diary: Cohort) -> bool:
    return bool(np.ptp(diary.exposure[diary.observed]) > UNEVEN * diary.exposure.max())


def _as_spells(chart: Chart, states: int) -> Chart:
    """The chart in the colours of spells."""
    numbers = range(1, states + 1)
    return chart.recoloured({state_colour(k): state_colour(spell_hue(k, states)) for k in numbers})


def _record_charts(findings: Findings) -> dict[str, Chart | None]:
    diary, clock, drift = findings.diary, findings.diary.clock, findings.drift
    copies, reliable = findings.replicates[:REPLICATES_SHOWN], findings.headline.reliable
    courses = {sentence(each.name): each.decoded for each in findings.paper}
    states = findings.paper[0].estimate.model.states if findings.paper else 1
    return {
        "diary": _diary_chart(findings),
        "doses": doses_chart(diary, drugs.doses) if (drugs := findings.care.drugs) else None,
        "drift": timeline.drift_chart(clock, drift.level) if drift and reliable else None,
        "replicates": checks.replicates_chart(diary, copies) if len(copies) else None,
        "analyses": _as_spells(timeline.courses_chart(clock, courses, _names(states)), states)
        if states > 1
        else None,
    }


def _spell_charts(findings: Findings) -> dict[str, Chart | None]:
    if not findings.describes_spells:
        return {"probabilities": None, "survivor": None, "remaining": None}
    clock, headline, names = findings.diary.clock, findings.headline, _names(findings.states)
    chances = timeline.probabilities_chart(clock, headline.decoded, names)
    lasting = stays.survivor_chart(headline.survivor, names, clock.period)
    remaining, title = None, "What remains of the present spell"
    if findings.present:
        event = "that the present spell goes on"
        remaining = stays.chance_chart(findings.present.remaining, title, event, clock.period)
    return {
        "probabilities": _as_spells(chances, len(names)),
        "survivor": _as_spells(lasting, len(names)),
        "remaining": remaining,
    }


def _forecast_charts(findings: Findings) -> dict[str, Chart | None]:
    diary, charts = (
        findings.diary,
        dict.fromkeys(("forecast", "seizure_free", "backtest", "calibration")),
    )
    if outlook := findings.outlook:
        title, event = f"A run without {events(findings.diary)}", f"of no {events(findings.diary)}"
        charts["forecast"] = _counting(findings, timeline.forecast_chart(diary, outlook.forecast))
        if not outdone(outlook, findings.care.freedom):
            free, period = outlook.seizure_free, diary.clock.period
            charts["seizure_free"] = stays.chance_chart(free, title, event, period)
    if record := findings.record:
        charts["backtest"] = _counting(findings, checks.backtest_chart(diary, record.table))
        charts["calibration"] = checks.calibration_chart(record.calibration)
    return charts


def _residual_charts(findings: Findings) -> dict[str, Chart | None]:
    pairs, lags = findings.residual_quantiles, findings.residual_autocorrelation
    return {
        "residuals": checks.residuals_chart(findings.diary.clock, findings.residuals),
        "qq": checks.quantiles_chart(pairs) if len(pairs) > 1 else None,
        "autocorrelation": checks.autocorrelation_chart(lags) if len(lags) > 1 else None,
    }
