"""A file that is held in memory, and so never reaches the disk."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PurePath
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Upload:
    """A name and its content, with as much of a path's interface as the readers use."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name

    @property
    def suffix(self) -> str:
        """The name's ending, which says the format."""
        return PurePath(self.name).suffix

    def read_bytes(self) -> bytes:
        """The content."""
        return self.content

    def open(self, mode: Literal["rb"]) -> BytesIO:
        """The content, as a stream."""
        return BytesIO(self.content)


File: TypeAlias = Path | Upload


def size(file: File) -> int:
    """In bytes."""
    return file.stat().st_size if isinstance(file, Path) else len(file.content)
