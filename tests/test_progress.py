import io
import threading

import pytest

from sojourn import progress
from sojourn.parallel import parallel_map, workers


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.terminal, self.drawn = terminal, threading.Event()

    def isatty(self):
        return self.terminal

    def write(self, text):
        if "Outer" in text:
            self.drawn.set()
        return super().write(text)


def shown(monkeypatch, *, terminal, delay, seconds):
    screen = Screen(terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "DELAY", delay)

    def outer(_):
        parallel_map(screen.drawn.wait, [seconds] * 2, "Inner")

    with workers(2):
        parallel_map(outer, [0, 1], "Outer")
    return screen.getvalue()


def test_long_work_shows_its_outermost_count(monkeypatch):
    text = shown(monkeypatch, terminal=True, delay=0, seconds=10)
    assert "Outer" in text
    assert "Inner" not in text


@pytest.mark.parametrize(("terminal", "delay"), [(False, 0), (True, 600)])
def test_nothing_is_shown_off_a_terminal_or_for_short_work(monkeypatch, terminal, delay):
    assert shown(monkeypatch, terminal=terminal, delay=delay, seconds=0.05) == ""
