"""The model file: netCDF, with a group for each parameter and the rest as JSON in an attribute."""

import io
import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sojourn.data.formats.upload import Upload
from sojourn.errors import DataError
from sojourn.files import write_whole
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params
from sojourn.storage import format_1
from sojourn.storage.checksum import stamp, verified
from sojourn.storage.codec import decode, encode
from sojourn.storage.groups import Group
from sojourn.version import __version__


def to_bytes(estimate: Estimate) -> bytes:
    """The file's content."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", track_order=True) as file:
        file.attrs["sojourn_version"] = __version__
        file.attrs["estimate"] = json.dumps(encode(estimate))
        _write_parameters(Group(file["/"].id), estimate)
    body = buffer.getvalue()
    return body + stamp(body)


def _write_parameters(parent: Group, estimate: Estimate) -> None:
    for place, (name, axes) in enumerate(estimate.model.layout.items()):
        # A user's column may be part of the name, and netCDF forbids some characters.
        group = parent.child(name if name.isidentifier() else f"parameter_{place}")
        group.note("parameter", name)
        group.note("labels", json.dumps({axis: encode(tuple(axes[axis])) for axis in axes}))
        group.add("estimate", axes, estimate.point[name])
        if estimate.draws is not None:
            group.add("draws", ("chain", "draw", *axes), estimate.draws[name])
    for number, (_, member) in enumerate(estimate.ensemble, 1):
        _write_parameters(parent.child(f"ensemble-{number}"), member)
    if estimate.risks:
        _write_parameters(parent.child("risks"), estimate.risks)


def save(estimate: Estimate, path: str | PathLike[str]) -> None:
    """Write the file whole, or leave what was there."""
    write_whole(path, to_bytes(estimate))


def load(path: str | PathLike[str] | Upload) -> Estimate:
    """Read a model file of any released format. Nothing in it is run."""
    import h5netcdf

    content, version = verified(path if isinstance(path, Upload) else Path(path))
    try:
        with h5netcdf.File(io.BytesIO(content), "r") as file:
            stored = json.loads(file.attrs["estimate"])
            estimate = decode(format_1.migrate(stored) if version == 1 else stored)
            return _with_parameters(file, estimate, len(content))
    except DataError:
        raise
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{path} is not a model that this version of Sojourn wrote ({error}). Save it again."
        ) from error


def _with_parameters(parent: Any, estimate: Estimate, file_size: int) -> Estimate:
    groups = {group.attrs.get("parameter"): group for group in parent.groups.values()}
    point: Params = {}
    draws: Params = {}
    for name, axes in estimate.model.layout.items():
        shape = tuple(len(labels) for labels in axes.values())
        for kind, params, lead in (("estimate", point, 0), ("draws", draws, 2)):
            if kind == "draws" and estimate.uncertainty is None:
                continue
            variable = groups[name].variables[kind]
            if variable.shape[lead:] != shape or np.prod(variable.shape) * 8 > file_size:
                raise ValueError(f"`{name}` has the wrong shape")
            params[name] = np.array(variable[...], dtype=float)
    ensemble = tuple(
        (weight, _with_parameters(parent.groups[f"ensemble-{number}"], member, file_size))
        for number, (weight, member) in enumerate(estimate.ensemble, 1)
    )
    risks = estimate.risks and _with_parameters(parent.groups["risks"], estimate.risks, file_size)
    return replace(estimate, point=point, draws=draws or None, ensemble=ensemble, risks=risks)
