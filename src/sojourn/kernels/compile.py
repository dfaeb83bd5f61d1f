"""How Sojourn calls Numba: cached, free of the GIL, with IEEE infinities."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.types.containers import BaseNamedTuple
from numba.extending import overload_method

from sojourn.kernels.cache import SourceCache
from sojourn.kernels.pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Sums may be reordered and fused, but infinities and NaN keep their meaning.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "pipeline_class": Pipeline,
}
_PRIVATE = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _cached(function: Function, *, allocates: bool) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, _nrt=allocates, **_OPTIONS)(function)
    if function.__module__.startswith("sojourn."):  # the key covers no other source
        dispatcher._cache = SourceCache(function)
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile a function that Python may call."""
    return _cached(function, allocates=True)


def in_place(function: Function) -> Function:
    """As `compiled`, for a function that makes no arrays and so need not count references."""
    return _cached(function, allocates=False)


def allocating(function: Function) -> Function:
    """Compile a function that only compiled code may call, which saves compiling a wrapper."""
    return cast(Function, numba.njit(_nrt=True, **_PRIVATE)(function))


def internal(function: Function) -> Function:
    """As `allocating`, for a function that makes no arrays."""
    return cast(Function, numba.njit(_nrt=False, **_PRIVATE)(function))


def inlined(function: Function) -> Function:
    """As `internal`, and always inlined, for the small functions of an inner loop."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_PRIVATE)(function))


def merged(function: Function) -> Function:
    """Paste a function into its one caller. Each level of calls is otherwise optimised anew."""
    return cast(Function, numba.njit(inline="always", **_PRIVATE)(function))


def uncompiled(function: Function) -> Function:
    """The Python source of a compiled function, for arguments that Numba cannot type."""
    return cast(Function, getattr(function, "py_func", function))


_METHODS: dict[str, dict[type, Callable[..., Any]]] = {}


def compiled_methods(cls: Class) -> Class:
    """Let compiled code call a NamedTuple's methods, which may not allocate.

    Numba caches this kind of dispatch, which it does not do for functions passed as arguments.
    It tells NamedTuples apart by name, so each needs a name of its own.
    """
    for name, method in vars(cls).items():
        if not name.startswith("_") and callable(method):
            if name not in _METHODS:
                _dispatch(method, _METHODS.setdefault(name, {}))
            _METHODS[name][cls] = method
    return cls


def _dispatch(like: Callable[..., Any], methods: dict[type, Callable[..., Any]]) -> None:
    def choose(self: Any, *arguments: Any) -> Callable[..., Any] | None:
        return methods.get(self.instance_class)

    vars(choose)["__signature__"] = inspect.signature(like)
    options = _PRIVATE | {"_nrt": False}
    overload_method(BaseNamedTuple, like.__name__, jit_options=options)(choose)
