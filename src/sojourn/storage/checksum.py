"""A model file's format number and checksum, so that damage is found before HDF5 reads a byte."""

import hashlib
import re

from sojourn.data.formats.upload import File
from sojourn.errors import DataError

FORMAT_VERSION = 2
# The stamp ends the file, because xarray knows netCDF by its first bytes. In format 1 it began it.
STAMP_SIZE = 512
MAGIC = b"Sojourn model\n"
HDF5_MAGIC = b"\x89HDF"


def stamp(body: bytes, version: int = FORMAT_VERSION) -> bytes:
    """The block that goes with `body`."""
    digest = hashlib.sha256(body).hexdigest().encode()
    return (b"%s%d\n%s\n" % (MAGIC, version, digest)).ljust(STAMP_SIZE, b"\0")


def verified(path: File) -> tuple[bytes, int]:
    """The content and format number of a model file that is whole."""
    try:
        with path.open("rb") as file:
            content = file.read(STAMP_SIZE)
            if content.startswith((MAGIC, HDF5_MAGIC)):
                content += file.read()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    if content.startswith(MAGIC):
        found, body = content[:STAMP_SIZE], content[STAMP_SIZE:]
    elif b"sojourn_version" in content:
        body, found = content[:-STAMP_SIZE], content[-STAMP_SIZE:]
    else:
        raise DataError(f"{path} is not a Sojourn model. Use a model.nc, or a file from save().")
    number = re.match(MAGIC + rb"(\d+)\n", found)
    version = int(number[1]) if number else FORMAT_VERSION
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format {version}, from a newer Sojourn. This one reads up to format "
            f"{FORMAT_VERSION}. Upgrade Sojourn."
        )
    if found != stamp(body, version):
        raise DataError(
            f"{path} is damaged or cut short. Use another copy, or fit the model again."
        )
    return content, version
