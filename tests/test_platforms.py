"""What Windows and Intel Macs need, as far as it can be checked from any system."""

import os
import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core
from packaging.requirements import Requirement

from sojourn.cli import main

ROOT = Path(__file__).parent.parent


def test_a_pattern_is_not_taken_for_file_names_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("seizures.csv").write_text("week,seizures\n1,3\n2,0\n")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["sojourn", "diary", "seizures.csv", "--time", "*seizure*"])
    with pytest.raises(SystemExit):
        main()
    assert "*seizure*" in capsys.readouterr().err


@pytest.mark.parametrize(("unix", "windows"), [("sh", "bat"), ("shell", "batch")])
def test_the_readme_gives_windows_the_same_commands(unix, windows):
    blocks = dict(
        re.findall(r"^```(\w+)\n(.*?)\n```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
    )
    steps = dict.fromkeys(re.split(r" && |\n", blocks[unix]))
    translated = [
        step.replace("python3", "py").replace(".venv/bin/", ".\\.venv\\Scripts\\") for step in steps
    ]
    assert blocks[windows].splitlines() == translated


@pytest.mark.parametrize(("machine", "newer"), [("x86_64", False), ("arm64", True)])
def test_only_intel_macs_are_held_to_the_last_numba_with_wheels_for_them(machine, newer):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    limits = [
        each.specifier
        for each in map(Requirement, listed)
        if each.name == "numba" and (not each.marker or each.marker.evaluate(mac))
    ]
    assert all("0.62.1" in limit for limit in limits)
    assert all("0.63.0" in limit for limit in limits) == newer
