"""An output folder that is written whole or not at all, and never at the cost of a user's file.

A hidden record in the folder holds a digest of each file that Sojourn wrote. A later run may
replace or remove just those files, and only while they are unchanged.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sojourn.errors import DataError
from sojourn.files import copy_permissions, write_whole

RECORD = ".sojourn"
ANOTHER = "Choose another folder with --out."


@dataclass(frozen=True)
class Folder:
    """Where results go. The `inputs` are kept even if an earlier run wrote them."""

    path: Path
    inputs: Sequence[Path] = ()

    def require_room(self, names: Iterable[str]) -> None:
        """Refuse, before any work is done, if these files could not be written."""
        with self._reported():
            if not self._nearest().is_dir():
                raise DataError(f"{self._nearest()} is not a folder. {ANOTHER}")
            if not os.access(self._nearest(), os.W_OK | os.X_OK):
                raise DataError(f"You may not write in {self._nearest()}. {ANOTHER}")
            self._replaceable(names)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder. If the block ends well, its files take the earlier ones' place."""
        self.require_room(())
        with self._reported(), _workspace(self._nearest()) as work:
            new, old = work / "new", work / "old"
            yield new
            files = sorted(file for file in new.rglob("*") if file.is_file())
            digests = {file.relative_to(new).as_posix(): _digest(file) for file in files}
            (new / RECORD).write_text(json.dumps({"written by Sojourn": digests}, indent=1))
            if self.path.exists():
                self._exchange(new, old, list(digests))
            else:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                new.rename(self.path)

    def _exchange(self, new: Path, old: Path, names: list[str]) -> None:
        """Move the earlier files out and the new ones in, and move them all back on any failure."""
        earlier = self._replaceable(names)
        leaving = [*earlier, RECORD] if (self.path / RECORD).exists() else earlier
        if leaving:
            self._keep_permissions(new, leaving, [RECORD, *names])
        moves = [(self.path / name, old / name) for name in leaving]
        moves += [(new / name, self.path / name) for name in (RECORD, *names)]
        begun = []
        try:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                begun.append((source, target))
                source.rename(target)
        except BaseException:
            for source, target in reversed(begun):
                if not source.exists():
                    target.rename(source)
            raise
        finally:
            for folder in {Path(name).parent for name in (*earlier, *names)} - {Path()}:
                with suppress(OSError):  # unless it is empty
                    (self.path / folder).rmdir()

    def _keep_permissions(self, new: Path, earlier: list[str], names: list[str]) -> None:
        """A file with no forerunner is as private as the earlier run's most private."""
        others = {name: (self.path / name).stat().st_mode & 0o077 for name in earlier}
        strictest = min(others, key=others.__getitem__)
        for name in names:
            copy_permissions(self.path / (name if name in others else strictest), new / name)

    def _replaceable(self, names: Iterable[str]) -> list[str]:
        """The earlier run's unchanged files, once it is sure that nothing else is in the way."""
        ours = [name for name, digest in self._recorded().items() if self._holds(name, digest)]
        for name in ours:
            if any(each.exists() and each.samefile(self.path / name) for each in self.inputs):
                raise DataError(f"{self.path / name} is an input, and would be lost. {ANOTHER}")
        for name in sorted(set(names) - set(ours)):
            file = self.path / name
            if os.path.lexists(file):
                raise _in_the_way(file)
            parent = file.parent
            if parent != self.path and (parent.is_symlink() or parent.is_file()):
                raise _in_the_way(parent)
        return ours

    def _recorded(self) -> dict[str, str]:
        record = self.path / RECORD
        if not os.path.lexists(record):
            return {}
        try:
            return dict(json.loads(record.read_bytes())["written by Sojourn"])
        except (ValueError, KeyError, TypeError):
            raise _in_the_way(record) from None

    def _holds(self, name: str, digest: str) -> bool:
        file = self.path / name
        # Neither a link nor a record from elsewhere may lead out of the folder.
        inside = file.resolve() == self.path.resolve() / name and not Path(name).is_absolute()
        return inside and file.is_file() and _digest(file) == digest

    def _nearest(self) -> Path:
        """The folder itself, or else the closest thing above it that exists."""
        path = self.path.absolute()
        return next(each for each in (path, *path.parents) if os.path.lexists(each))

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise DataError(f"Nothing was written to {self.path}: {cause}. {ANOTHER}") from None


@contextmanager
def _workspace(parent: Path) -> Iterator[Path]:
    """A hidden folder that holds an empty one, `new`, and is locked for as long as it is in use."""
    for above in (parent, *parent.parents):  # an earlier run may have found less of the path
        _remove_abandoned(above)
    work = parent / f"{RECORD}-{uuid.uuid4().hex[:8]}"
    # Not `tempfile`: on Windows all that is made in its folders stays private to the writer.
    work.mkdir()
    try:
        with FileLock(work / "lock"):
            (work / "new").mkdir()
            with suppress(PermissionError):  # some network drives refuse any chmod
                work.chmod(0o700)
            yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """A run that was killed leaves its workspace behind, but the system frees its lock."""
    for work in parent.glob(f"{RECORD}-{'?' * 8}"):
        with suppress(OSError):  # it is locked, or another user's
            held = {each.name for each in work.iterdir()}
            if "new" in held and held <= {"new", "old", "lock"} and not work.is_symlink():
                with FileLock(work / "lock", blocking=False):
                    pass
                shutil.rmtree(work)


def _in_the_way(file: Path) -> DataError:
    return DataError(
        f"{file} is in the way: Sojourn did not write it, or it has been changed since. "
        "Move it, or choose another folder with --out."
    )


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_name(identifier: object) -> str:
    """A name for one patient's folder that no other shares, whatever the file system."""
    text = str(identifier)
    if re.fullmatch(r"[a-z0-9_]{1,40}", text):
        return f"patient-{text}"
    readable = re.sub(r"[^A-Za-z0-9]+", "_", text)[:30]
    return f"patient-{readable}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"


def write_new(path: Path, content: bytes) -> None:
    """Write one file, whole, where there is none yet."""
    if os.path.lexists(path):
        raise DataError(f"{path} exists already. Remove it, or choose another name with --out.")
    write_whole(path, content)
