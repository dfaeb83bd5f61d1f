"""Writing one file so that it is never left half written."""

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
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
