"""Results that are kept in memory, for the local page, in place of a folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from sojourn.report.folder import Folder

Files: TypeAlias = dict[str, bytes]


@dataclass(frozen=True)
class Held:
    """Stands in for a `Folder`. What a command writes is left in `files`."""

    files: Files = field(default_factory=dict)
    path: Path = Path()

    def require_room(self, names: Iterable[str]) -> None:
        """Nothing can be in the way."""

    @contextmanager
    def writing(self) -> Iterator[Files]:
        """Yield what `output.write` adds to."""
        yield self.files


Destination: TypeAlias = Folder | Held
Draft: TypeAlias = Path | Files
