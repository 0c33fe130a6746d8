"""Compiles with numba. Importing this loads numba, so it waits until a compiled path is used."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Numba's annotations leave out its cache and some of its options.
_njit: Any = functools.partial(numba.njit, error_model="numpy")
_FunctionCache: Any = caching.FunctionCache


def inner(function: _Function) -> _Function:
    """For a function that only compiled code calls, which takes less time to compile."""
    return cast(_Function, _njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True))


def borrowing(function: _Function) -> _Function:
    """Like `inner`, for a function that neither makes an array nor returns one.

    It counts no references to its arrays, which would take a third of a small kernel's time.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(_Function, _njit(function, forceinline=True, **options))


def inlined(function: _Function) -> _Function:
    """For a small function in a tight loop."""
    return cast(_Function, _njit(function, inline="always"))


@functools.cache
def callable_inside(function: _Function) -> _Function:
    """Let compiled code call a function that stays plain Python to all other callers."""
    numba.extending.register_jitable(error_model="numpy")(function)
    return function


def compiled(function: _Function, uses: Iterable[str] = ()) -> _Function:
    """Compile at the first call, and keep the result on disk if some folder can be written to.

    Numba notices a change only to the function's own file, so list the other files that it `uses`.
    Only Python may call the result. A compiled caller would store a copy of it, and where two
    processes have each stored one, loading both can fail.
    """
    dispatcher = _njit(function, no_cfunc_wrapper=True)
    try:
        dispatcher._cache = _Cache(function, uses)  # noqa: SLF001
    except RuntimeError:  # No folder can be written to.
        _announce()
    return cast(_Function, dispatcher)


class _Cache(_FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], uses: Iterable[str]) -> None:
        super().__init__(function)
        sources = map(__spec__.loader.get_data, uses)  # type: ignore[union-attr]  # Also from a zip.
        self._version = hashlib.sha256(b"".join(sources)).hexdigest()

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), self._version

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            if found := super().load_overload(sig, target_context):
                return found
        except Exception:  # A damaged pickle may raise anything.
            with contextlib.suppress(OSError):
                self.flush()
        _announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # As on a full disk. The next run compiles again.
            super().save_overload(sig, data)


@functools.cache
def _announce() -> None:
    logging.getLogger("online_curriculum").warning("Compiling for this machine; it takes a moment.")
