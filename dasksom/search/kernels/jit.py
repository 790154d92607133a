"""numba's options and its cache, in one place."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# Dask supplies the threads. Kernels allocate nothing, so they can do without numba's reference
# counts, whose atomic updates would make threads that share an index wait for each other.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_HOST = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
_FEATURES = _HOST[1] if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES


def _cache_folder() -> Path:
    """Name a folder after all that compiled code depends on.

    numba misses a change in a callee's file, and takes no lock: processes that compile at the same
    time may share a folder only if they would write the same code.
    """
    kernels = Path(__file__).parent
    files = [kernels.parent / "buffers.py", *sorted(kernels.glob("*.py"))]
    sources = [path.read_bytes() for path in files]
    processor = numba.config.CPU_NAME, _FEATURES, _HOST
    identity = repr((sources, processor, numba.__version__, sys.version))
    root = numba.config.CACHE_DIR or user_cache_dir("dasksom", appauthor=False)
    return Path(root, hashlib.sha256(identity.encode()).hexdigest()[:16])


CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk where that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(OSError):
        CACHE_FOLDER.mkdir(parents=True, exist_ok=True)
    if os.access(CACHE_FOLDER, os.W_OK):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def stage(function: Function) -> Function:
    """Compile a function that kernels call once a tile."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into each of its callers."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def is_compiled(function: Callable[..., Any]) -> bool:
    """Tell whether a kernel will start without being compiled first."""
    in_memory = bool(cast(Any, function).signatures)
    return in_memory or any(CACHE_FOLDER.glob(f"*/*.{function.__name__}-*.nbc"))
