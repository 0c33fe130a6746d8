"""Settings that are checked whenever they are set, since River's `mutate` is a bare `setattr`."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from river import base, optim

from online_curriculum import _river

T = TypeVar("T")


class Checked(Generic[T]):
    """An attribute that passes each new value through `check(name, value)`."""

    def __init__(self, check: Callable[[str, Any], T], *, is_mutable: bool = True) -> None:
        self._check, self.is_mutable = check, is_mutable

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: T) -> None:
        vars(instance)[self._name] = self._check(self._name, value)

    if TYPE_CHECKING:
        # Without a real `__get__`, Python reads straight from the instance, which is faster.
        def __get__(self, instance: object, owner: type) -> T: ...


class Configured(base.Base):
    """A River object whose settings are its `Checked` attributes."""

    @property
    def _mutable_attributes(self) -> set[str]:
        members = inspect.getmembers(type(self), lambda member: isinstance(member, Checked))
        return {name for name, setting in members if setting.is_mutable}

    def __repr__(self) -> str:
        """The constructor call. River's own `repr` would print the state of every feature."""
        settings = (f"{name}={getattr(self, name)!r}" for name in _river.parameters(self))
        return f"{type(self).__name__}({', '.join(settings)})"

    __str__ = __repr__  # A model's `repr` shows the `str` of parts that are not River's own.


def _number(wanted: str, accepts: Callable[[float], bool]) -> Callable[[str, Any], float]:
    def check(name: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be {wanted}, got {value!r}")
        if not accepts(float(value)):
            raise ValueError(f"{name} must be {wanted}, got {value!r}")
        return float(value)

    return check


positive = _number("a finite number above 0", lambda value: 0 < value < math.inf)
non_negative = _number("a finite number, 0 or more", lambda value: 0 <= value < math.inf)
duration = _number("a number of events above 0, or math.inf for never", lambda value: value > 0)
fraction = _number("a number from 0 up to, but not including, 1", lambda value: 0 <= value < 1)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def fixed_rate(name: str, value: Any) -> float:
    """A number, or a `Constant`, which is how River's users pass a number to `mutate`."""
    if isinstance(value, optim.schedulers.Constant):
        value = value.learning_rate
    return positive(name, value)


def rate_or_schedule(name: str, value: Any) -> float | optim.base.Scheduler:
    if isinstance(value, optim.base.Scheduler) and type(value) is not optim.schedulers.Constant:
        return value
    return fixed_rate(name, value)
