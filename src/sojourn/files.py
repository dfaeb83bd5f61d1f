"""Writing one file so that it is never left half written, and keeps its permissions."""

import shutil
import uuid
from contextlib import suppress
from os import PathLike
from pathlib import Path

from sojourn.errors import DataError


def write_whole(path: str | PathLike[str], content: bytes | str) -> None:
    """Write beside `path`, then move into place. Text is UTF-8."""
    target = Path(path)
    draft = target.parent / f".sojourn-{uuid.uuid4().hex}"
    try:
        with draft.open("xb") as file:
            if target.is_file():
                copy_permissions(target, draft)
            file.write(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def copy_permissions(earlier: Path, new: Path) -> None:
    """Give a file the mode and group of the one that it is to replace."""
    before, now = earlier.stat(), new.stat()
    mode = before.st_mode
    if before.st_gid != now.st_gid:
        try:
            shutil.chown(new, group=before.st_gid)
        except PermissionError:
            mode &= ~0o070  # those rights were meant for another group
    if mode != now.st_mode:  # some network drives refuse any chmod
        new.chmod(mode)
