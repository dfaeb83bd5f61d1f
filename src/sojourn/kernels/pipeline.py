"""Numba's compiler, made to optimise each kernel once.

Left alone, it optimises every helper and turns it into machine code, and then does both again for
each function that calls it. Only the outermost function's code is ever run.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Code that stays as it was written, for linking into others, until Python is to call it."""

    callable = False

    @property
    def codegen(self) -> Any:
        """Numba would store a pointer in a helper's machine code, and there is none."""
        return self._codegen if self.callable else SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        if getattr(self, "_compiled_object", None):  # machine code from the cache
            self.callable = True
            super()._finalize_final_module()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if not self.callable and any(each.name == name for each in self.get_defined_functions()):
            self.callable = True
            super()._optimize_final_module()
            super()._finalize_final_module()
        return int(super().get_pointer_to_function(name))


class Pipeline(Compiler):  # type: ignore[misc]
    """For `pipeline_class`. Numba holds its lock meanwhile, so no one else's code is affected."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a function, and those of Numba's own that it calls, into `_Library`s."""
        codegen = self.state.targetctx.codegen()
        usual, collecting = codegen._library_class, gc.isenabled()
        codegen._library_class = _Library
        gc.disable()  # the compiler makes millions of objects, and searching them took a tenth
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual
            if collecting:
                gc.enable()
