import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sojourn as sj
from sojourn.errors import DataError
from sojourn.report.folder import RECORD, Folder, folder_name, write_new

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")


def write(path, files, inputs=()):
    with Folder(path, inputs).writing() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def contents(path, record=False):
    files = (file for file in path.rglob("*") if file.is_file() and (record or file.name != RECORD))
    return {file.relative_to(path).as_posix(): file.read_text() for file in files}


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(tmp_path):
    out = tmp_path / "deep" / "out"
    write(out, {"report.html": "1", "forecast.csv": "1", "a/report.html": "1", "b/x": "1"})
    (out / "notes.txt").write_text("mine")
    (out / "b" / "letter.txt").write_text("mine")
    write(out, {"report.html": "2"})
    assert contents(out) == {"report.html": "2", "notes.txt": "mine", "b/letter.txt": "mine"}
    assert {each.name for each in out.iterdir()} == {RECORD, "report.html", "notes.txt", "b"}


@pytest.mark.parametrize("earlier", [False, True], ids=["foreign", "edited"])
def test_a_file_that_is_not_ours_is_never_replaced(tmp_path, earlier):
    if earlier:
        write(tmp_path, {"report.html": "1", "states.csv": "1"})
    (tmp_path / "report.html").write_text("mine")
    before = contents(tmp_path, record=True)
    with pytest.raises(DataError, match=r"report\.html is in the way"):
        Folder(tmp_path).require_room(["report.html"])
    with pytest.raises(DataError, match=r"report\.html is in the way"):
        write(tmp_path, {"states.csv": "2", "report.html": "2"})
    assert contents(tmp_path, record=True) == before


def test_an_input_is_kept_even_if_an_earlier_run_wrote_it(tmp_path):
    write(tmp_path, {"states.csv": "1"})
    with pytest.raises(DataError, match="is an input"):
        write(tmp_path, {"report.html": "2"}, [tmp_path / "." / "states.csv"])
    assert contents(tmp_path) == {"states.csv": "1"}


def test_links_and_records_never_lead_out_of_the_folder(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    write(elsewhere, {"x": "1"})
    write(out, {"x": "1"})
    digest = json.loads((out / RECORD).read_text())["written by Sojourn"]["x"]
    names = ["../elsewhere/x", str(elsewhere / "x"), "link/x"]
    (out / RECORD).write_text(json.dumps({"written by Sojourn": dict.fromkeys(names, digest)}))
    (out / "link").symlink_to(elsewhere)
    write(out, {"y": "2"})
    with pytest.raises(DataError, match="in the way"):
        write(out, {"link/z": "2"})
    assert contents(elsewhere) == {"x": "1"}


def test_a_failed_run_leaves_nothing_behind(tmp_path):
    def fail(path):
        with Folder(path).writing() as draft:
            (draft / "report.html").write_text("2")
            raise OSError(28, "No space left on device")

    with pytest.raises(DataError, match="No space left"):
        fail(tmp_path / "new" / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("move", range(6))
def test_an_interruption_at_any_move_restores_the_earlier_run(tmp_path, monkeypatch, move, after):
    write(tmp_path, {"a": "1", "sub/b": "1"})
    before, rename, calls = contents(tmp_path, record=True), Path.rename, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) != move + 1 or after:
            rename(source, target)
        if len(calls) == move + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"a": "2", "other/c": "2"})
    assert contents(tmp_path, record=True) == before
    assert {each.name for each in tmp_path.iterdir()} == {RECORD, "a", "sub"}


def test_a_file_is_no_folder_and_is_not_written_over(tmp_path):
    (tmp_path / "diary.csv").write_text("mine")
    with pytest.raises(DataError, match="is not a folder"):
        Folder(tmp_path / "diary.csv" / "out").require_room([])
    with pytest.raises(DataError, match="exists already"):
        write_new(tmp_path / "diary.csv", b"new")
    assert contents(tmp_path) == {"diary.csv": "mine"}


@given(st.sets(st.text("aA7 0./\\:\0é-_", max_size=4) | st.text(max_size=300), max_size=20))
def test_folder_names_are_safe_and_distinct_even_without_case(identifiers):
    names = {folder_name(each).casefold() for each in identifiers}
    assert len(names) == len(identifiers)
    assert all(name.replace("-", "_").isidentifier() and len(name) < 60 for name in names)


KILLED = """
import os, sys
from pathlib import Path
from sojourn.report.folder import Folder
with Folder(Path(sys.argv[1])).writing() as draft:
    (draft / "report.html").write_text("private")
    os._exit(1)
"""


@pytest.mark.parametrize("made_since", [False, True])
def test_the_next_run_removes_a_killed_run_s_drafts_and_no_others(tmp_path, made_since):
    out = tmp_path / "deep" / "out"
    subprocess.run([sys.executable, "-c", KILLED, out])
    assert list(contents(tmp_path).values()).count("private") == 1
    if made_since:
        out.mkdir(parents=True)
    (tmp_path / ".sojourn-my-notes").mkdir()
    (tmp_path / ".sojourn-my-notes" / "new").write_text("mine")
    (tmp_path / ".sojourn-my-notes" / "letter").write_text("mine")
    with Folder(out).writing() as running:
        (running / "report.html").write_text("running")
        assert "private" not in contents(tmp_path).values()
        write(tmp_path / "other", {"report.html": "other"})
    assert sorted(contents(tmp_path).values()) == ["mine", "mine", "other", "running"]


def mode(path):
    return path.stat().st_mode & 0o777


@posix
def test_a_rerun_keeps_permissions(tmp_path):
    out = tmp_path / "out"
    write(out, {"model.nc": "1", "index.html": "1", "a/report.html": "1"})
    modes = {"": 0o710, "model.nc": 0o600, "index.html": 0o664, "a": 0o700, "a/report.html": 0o640}
    for name, wanted in modes.items():
        (out / name).chmod(wanted)
    write(out, dict.fromkeys(["model.nc", "index.html", "a/report.html", "b/report.html"], "2"))
    assert {name: mode(out / name) for name in modes} == modes
    assert mode(out / "b" / "report.html") == 0o600


@posix
def test_saving_and_reporting_again_keep_permissions(tmp_path):
    fit = sj.HMM(1, sj.Poisson()).fit(sj.read({"y": [1, 0, 4, 2, 2, 3, 0, 1]}))
    for writer in (fit.save, fit.report):
        (path := tmp_path / writer.__name__).touch(0o600)
        writer(path)
        assert path.stat().st_size
        assert mode(path) == 0o600


def test_no_folder_is_made_with_the_mode_that_windows_takes_for_private(tmp_path, monkeypatch):
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode: modes.append(mode) or mkdir(path, mode))
    write(tmp_path / "out", {"report.html": "1"})
    assert set(modes) == {0o777}
