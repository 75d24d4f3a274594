"""Compiling a rule no further than a kernel needs.

numba optimises each function with all that it calls, and makes machine code of the whole. A kernel
takes only the rule's LLVM code and does both again, so the work would grow with the depth of calls.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        """The engine gets the rule's globals, which numba fills in, and no function to compile."""
        whole: Any = self._final_module
        self._final_module = whole.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()
        self._final_module = whole


class _Unoptimised(_LinkedOnly):
    def _optimize_final_module(self) -> None:
        pass


class RulePipeline(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """A rule that is copied into its callers is optimised first, or their code is slower."""
        kind = _LinkedOnly if self.state.flags.forceinline else _Unoptimised
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
