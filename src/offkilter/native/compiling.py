"""The one place that sets numba's options, and decides when cached code is still good."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Enough to vectorise sums, while NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}
# Parsing the modules would add tens of milliseconds to every start.
_IMPORT = re.compile(r"\n(?:from|import) (offkilter[\w.]*)(?: import (\([^)]*\)|.*))?")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, free of the GIL, with strict floating point."""
    return _compile(function, fastmath=False)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but sums may be reordered and fused, so that reductions vectorise."""
    return _compile(function, fastmath=_REORDERING)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # A callee that is not inlined exists twice, alone and optimised again with its caller, and the
    # two may order a sum differently. Fresh code would call the one, and cached code the other.
    options.update(forceinline=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found nowhere writable for its cache
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """numba stamps only a kernel's own file, though callees and constants are compiled in too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _stamp(function.__module__)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)


class _CheckedFiles(IndexDataCacheFile):
    """numba reuses file names and writes the index first, so after a crash, or beside another
    process, the index can point to older code or to that for other argument types."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[1] if entry and entry[0] == (self._source_stamp, key) else None


@cache
def _stamp(module: str) -> bytes:
    """A hash of the module and of all that it imports from this package, directly or not."""
    modules = [module]
    for name in modules:
        modules += sorted(_read(name)[1].difference(modules))
    return hashlib.sha256(b"".join(_read(name)[0] for name in modules)).digest()


@cache
def _read(module: str) -> tuple[bytes, set[str]]:
    """The hash of a module's source, and the modules that it imports at its top level."""
    try:
        spec: Any = sys.modules[module].__spec__
        source = spec.loader.get_data(spec.origin)
    except KeyError, AttributeError, OSError:  # a script, or a frozen program, which numba stamps
        return b"", set()
    imported = set()
    for parent, names in _IMPORT.findall("\n" + source.decode(errors="replace")):
        imported |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))}
    return hashlib.sha256(source).digest(), imported & sys.modules.keys()
