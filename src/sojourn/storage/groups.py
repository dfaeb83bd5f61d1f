"""Writing netCDF groups straight into HDF5.

A diary's model has about 40 small groups. Through h5netcdf they took longer than its sampling.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from h5py import h5a, h5d, h5ds, h5g, h5p, h5s, h5t, string_dtype

from sojourn.arrays import FloatArray

# How netCDF marks a dimension that has no coordinates.
DIMENSION = b"This is a netCDF dimension but not a netCDF variable.%10d"

_TEXT = string_dtype()
_STORED_TEXT, _HELD_TEXT = h5t.py_create(_TEXT, logical=True), h5t.py_create(_TEXT)
_SCALAR, _NAMES = h5s.create(h5s.SCALAR), h5p.create(h5p.LINK_CREATE)
_NAMES.set_char_encoding(h5t.CSET_UTF8)
# Order is kept, as netCDF asks. Times are not, so that one model always gives the same bytes.
_GROUPS, _ARRAYS = h5p.create(h5p.GROUP_CREATE), h5p.create(h5p.DATASET_CREATE)
_GROUPS.set_link_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
for _each in (_GROUPS, _ARRAYS):
    _each.set_obj_track_times(False)


class Group:
    """An open group, with the dimensions that it has so far."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.dimensions: dict[str, Any] = {}

    def child(self, name: str) -> "Group":
        """A new group within this one."""
        return Group(h5g.create(self.handle, name.encode(), lcpl=_NAMES, gcpl=_GROUPS))

    def note(self, name: str, text: str) -> None:
        """Add an attribute."""
        attribute = h5a.create(self.handle, name.encode(), _STORED_TEXT, _SCALAR)
        attribute.write(np.array(text, _TEXT), _HELD_TEXT)

    def add(self, name: str, axes: Iterable[str], values: FloatArray) -> None:
        """Add a variable, and any of its dimensions that are new."""
        values = np.asarray(values, float, order="C")
        variable = self._array(name, values.shape)
        variable.write(h5s.ALL, h5s.ALL, values, h5t.NATIVE_DOUBLE)
        for place, (axis, size) in enumerate(zip(axes, values.shape, strict=True)):
            if axis not in self.dimensions:
                self.dimensions[axis] = self._array(axis, (size,))
                h5ds.set_scale(self.dimensions[axis], DIMENSION % size)
            h5ds.attach_scale(variable, self.dimensions[axis], place)

    def _array(self, name: str, shape: tuple[int, ...]) -> Any:
        space = h5s.create_simple(shape)
        return h5d.create(self.handle, name.encode(), h5t.IEEE_F64LE, space, _ARRAYS, _NAMES)
