"""Inputs for the tests of reports, and a way to read a page."""

from html.parser import HTMLParser

import pandas as pd

import sojourn as sj
from sojourn.report.cohort_words import worded
from sojourn.workflows.cohort import describe as description

MARKUP = "</script><script>alert(1)</script>"
PRICE = r"$5 to $\nope"


def weekly(counts):
    dates = pd.date_range("2024-01-01", periods=len(counts), freq="7D")
    return sj.read_diary(pd.DataFrame({"date": dates, "seizures": counts}))


class Page(HTMLParser):
    """A page's elements with their attributes, its scripts, and the text that a reader sees."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.scripts, self.parts, self.inside = [], [], [], None
        self.feed(html)
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self.inside = tag

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, data):
        if self.inside != "style":
            (self.scripts if self.inside == "script" else self.parts).append(data)


def describe(estimate, data, **options):
    """A cohort's results with their sentences."""
    return worded(description.describe(estimate, data, **options))
