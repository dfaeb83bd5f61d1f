"""Numba's compiler, made to optimise each kernel once.

Left alone, it optimises every helper and turns it into machine code, and then does both again for
each function that calls it. Only the outermost function's code is ever run.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Kernel(JITCodeLibrary):  # type: ignore[misc]
    """The code of a function that Python calls, which is optimised whole, with its helpers."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Helper(_Kernel):
    """The code of a function that is only ever linked into others."""

    # Numba would store a pointer in the machine code, and there is none.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(Compiler):  # type: ignore[misc]
    """For `pipeline_class`."""

    def compile_extra(self, function: Any) -> Any:
        """Compile into a library of one of the two kinds."""
        kind = _Helper if self.state.flags.no_cpython_wrapper else _Kernel
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
