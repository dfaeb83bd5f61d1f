"""The index of many diaries, and its table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sojourn.data.options import counted
from sojourn.report.answers import alerts, one_line
from sojourn.report.care_words import lately
from sojourn.report.chart import Chart
from sojourn.report.diary_words import counted_events, per
from sojourn.report.figures.care import small_chart
from sojourn.report.pages import UNSTATED, Origin, render
from sojourn.report.words import moment, number
from sojourn.wording import for_command
from sojourn.workflows.clinic.ranking import UNASSESSED, Standing, standing
from sojourn.workflows.diary.findings import Findings


class Entry(NamedTuple):
    """A patient, their report's relative path if it was made, and a summary or else why not.

    `figures` are their cells of patients.csv, and their rates are `per` so long.
    """

    who: str
    link: str | None
    line: str
    standing: Standing = UNASSESSED
    figures: dict[str, Any] | None = None
    per: str = ""
    chart: Chart | None = None

    def cells(self) -> list[str]:
        """For the index: the diary's end, its usual and its recent rate, and the days free."""
        if (own := self.figures) is None:
            return [""] * 4
        free = "" if own["days_free"] is None else f"{own['days_free']:,}"
        return [
            moment(own["last_date"]),
            number(own["usual_rate"]),
            number(own["recent_rate"]),
            free,
        ]

    def row(self) -> dict[str, Any]:
        """For patients.csv."""
        own = self.figures or {"reason": f"Not assessed. {for_command(self.line)}"}
        return {"id": self.who, "flag": self.standing.flag} | own


def summarised(findings: Findings, who: str, link: str) -> Entry:
    """One assessed patient's entry."""
    diary, care, urgent = findings.diary, findings.care, alerts(findings)
    recent, rank = care.recent, standing(care, findings.changes, bool(urgent))
    line, last = one_line(findings), diary.last_days[0]
    figures = {
        "reason": lately(recent, counted_events(diary), diary)
        if rank.flag == "better"
        else " ".join(urgent),
        "last_date": last,
        "usual_rate": recent.usual_rate,
        "recent_rate": recent.rate,
        "rate_per": findings.rate_per,
        "probability_worse": recent.probability_worse,
        "days_free": care.freedom.days,
    }
    return Entry(who, link, line, rank, figures, per(diary), small_chart(diary))


def index_page(
    entries: Sequence[Entry],
    notes: Sequence[str] = (),
    borrowed: bool = False,
    origin: Origin = UNSTATED,
) -> str:
    """The entries in their order. `borrowed` is whether forecasts drew on a clinic's model."""
    made = sum(each.link is not None for each in entries)
    worse = sum(each.standing.flag == "worse" for each in entries)
    subtitle = f"{counted(len(entries), 'patient')}, {counted(made, 'report')}"
    return render(
        "index.html",
        origin,
        title="Diary reports",
        subtitle=f"{subtitle}, {worse or 'none'} flagged as worse",
        entries=entries,
        per=next((each.per for each in entries if each.per), ""),
        notes=notes,
        borrowed=borrowed,
    )
