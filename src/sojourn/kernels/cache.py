"""Compiled code on disk, under a key made from all compiled source.

Numba's own cache notices edits to a function's own file only, so after an upgrade a caller could
go on running the old code of a kernel in another file.
"""

import hashlib
import os
import pickle
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from sojourn.errors import DataError
from sojourn.files import write_whole
from sojourn.version import __version__

PACKAGE = Path(__file__).parent.parent
# Room for a few environments side by side. Further keys go once they have been idle for longer
# than a run takes. To lose one costs only time.
KEPT_KEYS = 8
IDLE_SECONDS = 24 * 3600


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def source_key(package: Path) -> str:
    """A hash of the files with compiled code, and of those whose constants it may have frozen."""
    sources = {
        ".".join(path.relative_to(package).with_suffix("").parts): path.read_text("utf-8")
        for path in package.rglob("*.py")
    }
    compiled = {name for name, text in sources.items() if re.search(r"kernels\.compile\b", text)}
    imports = re.compile(r"from sojourn\.([\w.]+) import (\([^)]*\)|.*)")
    constants = {
        module
        for name in compiled
        for module, names in imports.findall(sources[name])
        if any(map(str.isupper, re.findall(r"\w+", names)))
    }
    own = {"kernels.compile", "kernels.cache", "kernels.lanes", "kernels.pipeline"}
    keyed = sorted({*own, *compiled, *constants} & set(sources))
    versions = __version__, numba.__version__, np.__version__, sys.implementation.cache_tag
    return _digest(versions, [(name, sources[name]) for name in keyed])


@cache
def folder() -> Path:
    """This source's folder, marked as in use. It is in NUMBA_CACHE_DIR if the user set that."""
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir(), "sojourn", "compiled")
    own = root.absolute() / source_key(PACKAGE)
    with suppress(OSError):
        own.mkdir(parents=True, exist_ok=True)
        os.utime(own)
        by_last_use = sorted(((key.stat().st_mtime, key) for key in root.iterdir()), reverse=True)
        for used, key in by_last_use[KEPT_KEYS:]:
            if time.time() - used > IDLE_SECONDS:
                shutil.rmtree(key)
    return own


def awaits(kernel: str) -> bool:
    """Whether the cache lacks a kernel of this name, and could take it."""
    return os.access(folder(), os.W_OK) and not any(folder().glob(f"{kernel}-*.nbc"))


def _described(kind: Any) -> object:
    """A Numba type's name leaves out a NamedTuple's fields, whose order the code depends on."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class.__module__, str(kind), kind.fields, [*map(_described, kind)]
    return [*map(_described, kind)] if isinstance(kind, numba.types.BaseTuple) else str(kind)


class SourceCache(NullCache):  # type: ignore[misc]
    """One function's cache, for its dispatcher. What cannot be read or written is compiled anew.

    Each signature has a file of its own and there is no index, so processes can share the folder.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _path(self, signature: Any, context: Any) -> Path:
        function, processor = self.function, context.codegen().magic_tuple()
        types = [*map(_described, signature)]
        key = _digest(function.__module__, function.__qualname__, types, processor)
        return folder() / f"{function.__name__}-{key}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = pickle.loads(self._path(signature, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return CompileResult._rebuild(context, *stored)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses, which hold in this process only
            with suppress(DataError):
                write_whole(self._path(signature, result.target_context), dumps(result._reduce()))
