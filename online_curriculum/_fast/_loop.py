"""One learner and one block: the compiled loop and Python take turns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base

from online_curriculum._fast._block import Block
from online_curriculum._fast._choice import Learner, obstacle
from online_curriculum._fast._details import Details
from online_curriculum._fast._model import arrays_of
from online_curriculum.teachers import Array

# Moving this many features to arrays and back takes about as long as one row takes Python.
_FEATURES_PER_ROW = 30
# Where the loop keeps stopping at once, Python takes up to this many rows between its tries.
_LONGEST_REST = 32
_NO_DETAILS = Details()


class Loop:
    """Learns or predicts a block's ordinary rows in compiled code, and leaves the others."""

    def __init__(self, learner: Learner, block: Block, details: Details | None = None) -> None:
        self._learner, self._block, self._details = learner, block, None
        if details and any(one is not None for one in details):
            self._details = details
        self._classifies = isinstance(learner.model, base.Classifier)
        self._targets = block.targets(self._classifies)
        rows = len(block.xs)
        # A number, or 1 or 0 for a class. Those of the caller's rows mean nothing.
        self.answers, self._scores = np.full(rows, np.nan), np.empty(rows)
        # Of the class True, in the rows that `learn` has taken itself.
        self.probabilities = np.full(rows, np.nan)
        self._meet_model()

    def learn(self, start: int = 0, stop: int | None = None) -> Iterator[int]:
        """Predict and learn these rows, yielding each one that the caller must take in Python."""
        row, rows, rest = start, len(self._block.xs) if stop is None else stop, 0
        worthwhile = 2 + len(self._block.names) // _FEATURES_PER_ROW
        while row < rows:
            reached, handed = self._run(row, rows), 1
            if reached is not None:
                rest = min(2 * rest + 1, _LONGEST_REST) if reached - row < worthwhile else 0
                row, handed = reached, 1 + rest // 4 * 4
            for row in range(row, min(row + handed, rows)):  # noqa: B020
                yield row
            row += 1

    def predict(self) -> list[int]:
        """Predict the block without learning it, and return the rows left to the caller."""
        bands = self._learner.ordinary_bands()
        if self._model and bands is not None and self._model.load(bands):
            self._model.predict(self.answers)
            self._clipped(0, len(self.answers))
        return np.flatnonzero(np.isnan(self.answers)).tolist()

    def predictions(self, start: int = 0, stop: int | None = None) -> list[Any]:
        """The answers as the learner gives them."""
        answers = self.answers[start:stop]
        return list((answers == 1 if self._classifies else answers).tolist())

    def _clipped(self, start: int, stop: int) -> Array:
        """These answers, moved into the valid range."""
        answers, (low, high) = self.answers[start:stop], self._learner.range
        return answers if high == -low == np.inf else answers.clip(low, high, out=answers)

    def _meet_model(self) -> None:
        """Lay the learner's model out as arrays, unless no loop can stand in for it."""
        learner = self._learner
        self._model = None if obstacle(learner) else arrays_of(learner.model, self._block)

    def _run(self, start: int, end: int) -> int | None:
        """Learn the ordinary rows from `start` on, and return the first other, or None if the gate
        allows none."""
        if self._learner.has_callbacks:  # They may change anything.
            self._meet_model()
        learner, block, model = self._learner, self._block, self._model
        if not (model and (bounds := learner.ordinary_bounds())):
            return None
        if not model.load(bounds.bands):
            return start
        row, rows = start, (self._targets, self.answers, self.probabilities, self._scores)
        while bounds:
            stop = int(min(row + bounds.events, end))
            first, limits = row, tuple(map(float, bounds[2:]))
            row, may_go_on = model.learn(first, stop, limits, rows)
            if row == first:
                break
            taken, answers = slice(first, row), self._clipped(first, row)
            details = self._details.of_rows(taken) if self._details else _NO_DETAILS
            learner.admit(block.xs[taken], block.ys[taken], self._scores[taken], answers, details)
            bounds = learner.ordinary_bounds() if may_go_on else None
        if row > start:
            model.store(row - start)
        return row
