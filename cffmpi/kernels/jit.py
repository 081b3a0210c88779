"""How the kernels are compiled, and where the machine code is kept."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering

_, CPU_NAME, _CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()
WIDE_VECTORS = "+avx512f" in _CPU_FEATURES


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    """Sets the attributes of LLVM's functions, for which Numba has no options."""

    _name = "cffmpi_lowering"

    class lowering_class(Lower):  # Numba's name for it
        def pre_lower(self) -> None:
            attributes = self.function.attributes
            # The loops are short and already vectors. Unrolled, they compile and run more slowly.
            attributes.add("optsize")
            attributes.alignstack = 64  # or a spilled register would straddle two cache lines
            if not self.flags.forceinline:
                attributes.add("noinline")
            super().pre_lower()


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_Lowering if p is NativeLowering else p, text) for p, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


# Kernels allocate nothing, so they run without reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}


def _cache_folder() -> Path:
    """One folder for each CPU and each state of these sources.

    Numba notices edits only in an entry point's own file. And nodes with different CPUs that
    write one index at the same moment can leave it pointing at the other's machine code.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources + f"{_CPU_FEATURES}{numba.__version__}".encode()).hexdigest()
    base = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    return Path(base, "cffmpi", f"{CPU_NAME}-{digest[:16]}")


_CACHE = _cache_folder()


def inlined(function: Callable[..., Any]) -> Any:
    """A piece of a kernel."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def called(function: Callable[..., Any]) -> Any:
    """A piece of a kernel that is too large to repeat at each call."""
    return numba.njit(function, forceinline=False, no_cpython_wrapper=True, **_OPTIONS)


class _QuickCache(FunctionCache):
    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, which takes longer than the paper's fit."""
        return self._load_overload(signature, target_context)


def entry_point(function: Callable[..., Any]) -> Any:
    """A kernel that Python calls. It is cached wherever the cache can be written."""
    kernel = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(OSError):
        _CACHE.mkdir(parents=True, exist_ok=True)
    if os.access(_CACHE, os.W_OK):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
        try:
            kernel._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = users_folder
    return kernel


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.given = True
            logging.getLogger(__name__).info("Compiling the kernels for this CPU. Later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
