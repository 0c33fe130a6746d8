"""Takes a data frame's rows through a learner, for `learn_many` and `predict_many`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any

import numpy as np
from river.utils import dataframe

from online_curriculum import _soundness
from online_curriculum._fast import BLOCK_ROWS, Block, Loop, obstacle, pays
from online_curriculum.gate import FeatureTable
from online_curriculum.learners._core import LearnerCore


def learn(
    core: LearnerCore,
    learn_one: Callable[..., None],
    features: Any,
    targets: Any,
    keywords: dict[str, Any],
) -> None:
    """Learn the rows in order: ordinary ones in compiled code if it pays, the rest one by one."""
    frame = _frame(features)
    ys, w = _column("y", targets, len(frame)), keywords.get("w")
    weights = _column("w", w, len(frame)) if isinstance(w, Sized) else None
    is_compiled = not keywords and _is_compiled(core, frame)
    for start, xs in zip(itertools.count(0, BLOCK_ROWS), _blocks(frame, is_compiled)):
        own = ys[start : start + len(xs)]
        for row in (
            Loop(core.short_cut, Block.of(xs, own)).learn() if is_compiled else range(len(xs))
        ):
            if weights:
                keywords["w"] = weights[start + row]
            try:
                learn_one(xs[row], own[row], **keywords)
            except Exception as error:
                error.add_note(f"This was at position {start + row:,}. Earlier rows were taken.")
                raise


def predict(
    core: LearnerCore, predict_one: Callable[..., Any], features: Any, keywords: dict[str, Any]
) -> Any:
    frame, predictions = _frame(features), []
    is_compiled = not keywords and _is_compiled(core, frame)
    for xs in _blocks(frame, is_compiled):
        if is_compiled:
            loop = Loop(core.short_cut, Block.of(xs, ()))
            left, answers = loop.predict(), loop.predictions()
            for row in left:
                answers[row] = predict_one(xs[row])
            predictions += answers
        else:
            predictions += [predict_one(x, **keywords) for x in xs]
    return series(predictions, like=features)


def rows(features: Any) -> list[dict[Any, Any]]:
    return [x for xs in _blocks(_frame(features), is_compiled=False) for x in xs]


def series(predictions: list[Any], like: Any) -> Any:
    return dataframe.to_native_series(predictions, name="prediction", like=_frame(like))


def probabilities(answers: list[dict[Any, float]], like: Any) -> Any:
    """A frame of probabilities with a column for each class, and 0 where an answer lacks one."""
    labels = dict.fromkeys(itertools.chain.from_iterable(answers))
    columns = {label: [answer.get(label, 0.0) for answer in answers] for label in labels}
    return dataframe.to_native_frame(columns, like=_frame(like))


def _frame(features: Any) -> Any:
    """`X` behind River's common interface to data frames. It may also be a series of texts."""
    with contextlib.suppress(TypeError):
        return dataframe.into_frame(features)
    with contextlib.suppress(TypeError):
        if not (texts := dataframe.into_series(features)).dtype.is_numeric():
            return texts
    kind = type(features).__name__
    raise TypeError(f"X must be a data frame or a series of texts, such as pandas', not {kind}")


def _is_compiled(core: LearnerCore, frame: Any) -> bool:
    is_table = hasattr(frame, "columns")
    return is_table and not (core.forecasts or obstacle(core.short_cut)) and pays(len(frame))


def _column(name: str, given: Any, rows: int) -> list[Any]:
    if isinstance(given, list | tuple):
        values = list(given)
    elif isinstance(given, np.ndarray) and given.ndim == 1:
        values = given.tolist()
    else:
        try:
            values = dataframe.into_series(given).to_list()
        except TypeError:
            kind = type(given).__name__
            raise TypeError(
                f"{name} must be a series, a list or a flat array, not {kind}"
            ) from None
    if len(values) != rows:
        raise ValueError(f"X has {rows:,} rows and {name} has {len(values):,}; give one for each")
    return values


def _blocks(frame: Any, is_compiled: bool) -> Iterator[Sequence[dict[Any, Any]]]:
    """The rows' features, `BLOCK_ROWS` at a time. For the compiled loop, floats stay in a table."""
    if not hasattr(frame, "columns"):  # River's text pipelines take bare documents.
        yield from (frame[n : n + BLOCK_ROWS].to_list() for n in range(0, len(frame), BLOCK_ROWS))
        return
    kinds = set(map(str, frame.schema.values()))
    categorical = [n for n, kind in frame.schema.items() if str(kind).startswith(("Cat", "Enum"))]
    for start in range(0, len(frame), BLOCK_ROWS):
        part = frame[start : start + BLOCK_ROWS]
        if is_compiled and kinds == {"Float64"}:
            values = dataframe.to_numpy(part).copy()  # The gate keeps some of it.
            if not np.isnan(values).any():  # An array cannot tell a NaN from a null.
                yield FeatureTable(frame.columns, values)
                continue
        # A frame with no columns yields no rows.
        cells = part.iter_rows() if frame.columns else [()] * len(part)
        xs = list(map(dict, map(zip, itertools.repeat(frame.columns), cells)))
        for name, x in itertools.product(categorical, xs):
            x[name] = _category(x[name])
        yield xs


def _category(value: Any) -> Any:
    """A categorical cell as models take it. A number there is a name, so it becomes text."""
    if (number := _soundness.number(value)) is None or number != number:
        return value
    return str(int(value) if number.is_integer() else value)
