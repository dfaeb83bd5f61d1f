import inspect
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import sojourn as sj
from sojourn.cli import commands, output

SHORT = "week,seizures\n1,3\n2,0\n3,5\n4,2\n"
HEAVY = ("numpy", "pandas", "numba", "rich", "jinja2")


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sojourn", "fit", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--progressive" in run.stdout
    assert not {line.split("|")[-1].strip() for line in run.stderr.splitlines()} & set(HEAVY)


def test_version(sojourn):
    assert sojourn("--version").out == f"sojourn {sj.__version__}\n"


@pytest.mark.parametrize(
    ("command", "reader"), [(commands.diary, sj.read_diary), (commands.fit, sj.read)]
)
def test_every_keyword_of_a_reader_is_an_option(command, reader):
    keywords = set(inspect.signature(reader).parameters) - {"source"}
    assert keywords <= set(inspect.signature(command).parameters)


def test_the_manual_names_every_option():
    page = (Path(__file__).parents[2] / "docs" / "command.md").read_text()
    every = typer.main.get_command(commands.app).commands.values()
    flags = {flag for command in every for option in command.params for flag in option.opts}
    assert {flag for flag in flags if flag.startswith("--")} <= set(re.findall(r"--[\w-]+", page))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("diary absent.csv", "does not exist"),
        ("diary d.csv --count [/bold]", "[/bold]"),
        ("diary d.csv --states 0", "states"),
        ("diary d.csv --jobs 0", "jobs"),
        ("diary d.csv --out d.csv", "not a folder"),
        ("fit d.csv", "--id"),
        ("fit d.csv --time week --states 5-2", "--states"),
        ("fit d.csv --time week --kind normal", "--kind"),
        ("fit d.csv --time week --kind poisson --covariance tied", "--covariance"),
        ("fit d.csv --time week --death 2", "--death-code"),
        ("fit d.csv --time week --dose mg", "'mg'"),
        ("fit d.csv --time week --future mg", "dose=300"),
        ("fit d.csv --time week --steps 0", "steps"),
        ("fit d.csv --time week --seed -1", "seed"),
        ("predict d.csv d.csv", "not a Sojourn model"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(sojourn, words, cause):
    Path("d.csv").write_text(SHORT)
    run = sojourn(words)
    assert run.status == 2
    assert cause in run.err
    assert [each.name for each in Path().iterdir()] == ["d.csv"]


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)]
)
@pytest.mark.usefixtures("interruptible")
def test_an_interrupted_run_leaves_the_earlier_one_whole(sojourn, monkeypatch, number):
    Path("d.csv").write_text(SHORT)
    assert sojourn("diary d.csv").status == 0
    before = {each.name: each.read_bytes() for each in Path("d-report").iterdir()}
    monkeypatch.setattr(output, "to_bytes", lambda estimate: signal.raise_signal(number))
    assert sojourn("diary d.csv --seed 1").status == 130
    assert {each.name: each.read_bytes() for each in Path("d-report").iterdir()} == before


def test_an_input_named_like_an_output_is_safe(sojourn):
    Path("states.csv").write_text(SHORT)
    assert sojourn("diary states.csv --out .").status == 2
    assert Path("states.csv").read_text() == SHORT


def test_a_change_is_read_in_the_order_given(sojourn):
    Path("dated.csv").write_text("date,seizures\n05/01/2026,3\n12/01/2026,0\n19/01/2026,1\n")
    assert "2027-10-03" in sojourn("diary dated.csv --date-order dmy --change 03/10/2027").err
