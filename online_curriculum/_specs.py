"""Builds what a command line names: `momentum:lr=0.1`, or `module:factory`."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any


def from_spec(kind: str, spec: str, makers: Mapping[str, Callable[..., Any]]) -> Any:
    """Build what `name` or `name:parameter=value,...` describes."""
    name, _, listed = spec.lower().partition(":")
    maker = makers.get(name.strip().replace("_", "-"))
    if maker is None:
        raise ValueError(f"there is no {kind} {name!r}; choose from {', '.join(makers)}")
    known = inspect.signature(maker).parameters
    parameters = {}
    for pair in filter(str.strip, listed.split(",")):
        parameter, equals, value = (part.strip() for part in pair.partition("="))
        parameter = parameter.replace("-", "_")
        if not equals or parameter not in known:
            raise ValueError(
                f"the {kind} {name} does not take {pair.strip()!r}; "
                f"write {name}:NAME=VALUE,... with any of {', '.join(known)}"
            )
        parameters[parameter] = _value(value)
    try:
        return maker(**parameters)
    except (ValueError, TypeError) as error:
        raise ValueError(f"the {kind} {name}: {error}") from error


def _value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return text  # The constructor refuses it, by name.


def call_factory(spec: str) -> Any:
    """Call the function that `module:factory` names."""
    module, _, name = spec.partition(":")
    # An installed command, unlike `python -m`, does not look in the current directory.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)()
    except Exception as error:  # This runs the user's code.
        raise ValueError(
            f"the model {spec} cannot be built ({type(error).__name__}: {error}); give "
            "module:factory, where the module is installed or in the current directory, "
            "and factory() returns a River model"
        ) from error
