"""An option is declared once, as a field of a dataclass of settings.

That gives its flag and help, its Python keyword, and whether a checkpoint resumes only under the
same value. The flag is the field's name: `skip_rows` is `--skip-rows`.
"""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

_Settings = TypeVar("_Settings")
_Function = TypeVar("_Function", bound=Callable[..., Any])

REQUIRED: Any = dataclasses.MISSING


@dataclasses.dataclass(frozen=True)
class Group:
    """A heading in `--help`. Calling it declares an option under that heading."""

    title: str

    def __call__(
        self,
        default: Any,
        help: str,
        *,
        saved: bool | Callable[[Any], Any] = True,
        may_change: bool = False,
        **parsing: Any,
    ) -> Any:
        """`saved` may make the value to compare from the settings. With `may_change`, another
        value is applied on resume, and not refused. `parsing` is for argparse."""
        metadata = {
            "group": self,
            "help": help,
            "saved": saved,
            "may_change": may_change,
            "parsing": parsing,
        }
        return dataclasses.field(default=default, metadata=metadata)

    def unsaved(self, default: Any, help: str, metavar: str, kind: type = str) -> Any:
        """An option that does not shape the model, and so may differ on each run."""
        return self(default, help, metavar=metavar, type=kind, saved=False)


COLUMNS = Group("columns")
MODEL = Group("model and gate")
RUN = Group("the run")
RESULTS = Group("results")
FILE_FORMAT = Group("file format (inferred unless given)")
GROUPS = (COLUMNS, MODEL, RUN, RESULTS, FILE_FORMAT)


def part(kind: type, only: Collection[str] | None = None) -> Any:
    """A field that holds other settings, whose options count as its owner's."""
    return dataclasses.field(metadata={"part": kind, "only": only})


def as_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def flag_of(option: dataclasses.Field[Any]) -> str:
    return as_flag(f"no_{option.name}" if option.default is True else option.name)


def declared(kind: Any, only: Collection[str] | None = None) -> Iterator[dataclasses.Field[Any]]:
    for field in dataclasses.fields(kind):
        if "part" in field.metadata:
            yield from declared(field.metadata["part"], field.metadata["only"])
        elif field.metadata and (only is None or field.name in only):
            yield field


def changeable(kind: Any) -> dict[str, str]:
    """The names of the options that may change on resume, by flag."""
    return {flag_of(field): field.name for field in declared(kind) if field.metadata["may_change"]}


def build(kind: type[_Settings], keywords: Mapping[str, Any], **others: Any) -> _Settings:
    if unknown := keywords.keys() - {option.name for option in declared(kind)}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if inner := field.metadata.get("part"):
            names = keywords.keys() & {option.name for option in declared(inner)}
            others[field.name] = build(inner, {name: keywords[name] for name in names})
        elif field.name in keywords:
            value = keywords[field.name]
            others[field.name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return kind(**others)


def saved(settings: Any, only: Collection[str] | None = None) -> dict[str, Any]:
    """By flag, whatever a checkpoint must agree with."""
    values: dict[str, Any] = {}
    for field in dataclasses.fields(settings):
        value, how = getattr(settings, field.name), field.metadata.get("saved")
        if "part" in field.metadata:
            values |= saved(value, field.metadata["only"])
        elif how and (only is None or field.name in only):
            value = not value if field.default is True else value
            values[flag_of(field)] = value if how is True else how(settings)
    return values


def takes(kind: type) -> Callable[[_Function], _Function]:
    """Show the options of `kind` in the signature and the docstring of a function's `**options`."""

    def document(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = []
        for option in declared(kind):
            if option.name not in signature.parameters:
                default = inspect.Parameter.empty if option.default is REQUIRED else option.default
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(option.name, keyword, default=default))
            text = option.metadata["help"]
            text = f"False means {flag_of(option)}: {text}" if option.default is True else text
            lines.append(f"{option.name}\n    {text[0].upper()}{text[1:]}.\n")
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        text = inspect.getdoc(function) or ""
        function.__doc__ = text.replace("\n\nExamples\n", "\n" + "".join(lines) + "\nExamples\n")
        return function

    return document
