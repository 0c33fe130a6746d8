"""One learner and one block: the compiled loop and Python take turns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base

from online_curriculum._fast._block import Block
from online_curriculum._fast._choice import ShortCut, obstacle
from online_curriculum._fast._model import ModelArrays
from online_curriculum.teachers import Array

# Moving this many features to arrays and back takes about as long as one row takes Python.
_FEATURES_PER_ROW = 30
# Where the loop keeps stopping at once, Python takes up to this many rows between its tries.
_LONGEST_REST = 32


class Loop:
    def __init__(self, learner: ShortCut, block: Block) -> None:
        from online_curriculum._fast import _kernels

        self._kernels, self._learner, self._block = _kernels, learner, block
        self._cells = block.starts, block.slots, block.may_indicate, block.values
        self._classifies = isinstance(learner.model, base.Classifier)
        self._targets = block.targets(self._classifies)
        rows, width = len(block.xs), len(block.names)
        # A number, or 1 or 0 for a class. Those of the caller's rows mean nothing.
        self.answers, self._scores = np.full(rows, np.nan), np.empty(rows)
        # Of the class True, in the rows that `learn` has taken itself.
        self.probabilities = np.full(rows, np.nan)
        self._used, self._scaled = np.empty(width, np.int64), np.empty(width)
        self._meet_model()

    def learn(self) -> Iterator[int]:
        """Predict and learn the block. The caller does each row that this yields, then resumes."""
        row, rows, rest = 0, len(self._block.xs), 0
        worthwhile = 2 + len(self._block.names) // _FEATURES_PER_ROW
        while row < rows:
            reached, handed = self._run(row), 1
            if reached is not None:
                rest = min(2 * rest + 1, _LONGEST_REST) if reached - row < worthwhile else 0
                row, handed = reached, 1 + rest // 4 * 4
            for row in range(row, min(row + handed, rows)):  # noqa: B020
                yield row
            row += 1

    def predict(self) -> list[int]:
        """Predict the block without learning it, and return the rows left to the caller."""
        bands = self._learner.plain_bands()
        if self._model and bands and (arrays := self._model.load(bands)):
            self._kernels.predict(self._cells, arrays, self.answers)
            self._valid(0, len(self.answers))
        return np.flatnonzero(np.isnan(self.answers)).tolist()

    def predictions(self, start: int = 0, stop: int | None = None) -> list[Any]:
        """The answers as the learner gives them."""
        answers = self.answers[start:stop]
        return list((answers == 1 if self._classifies else answers).tolist())

    def _valid(self, start: int, stop: int) -> Array:
        """These answers, moved into the valid range."""
        answers, (low, high) = self.answers[start:stop], self._learner.valid_range
        return answers if high == -low == np.inf else answers.clip(low, high, out=answers)

    def _meet_model(self) -> None:
        learner = self._learner
        self._model = None if obstacle(learner) else ModelArrays(learner.model, self._block.names)

    def _run(self, start: int) -> int | None:
        """Learn the ordinary rows from `start` on, and return the first other, or None if the gate
        allows none."""
        if self._learner.has_callbacks:  # They may change anything.
            self._meet_model()
        learner, block, model = self._learner, self._block, self._model
        if not (model and (bounds := learner.ordinary_bounds())):
            return None
        if not (arrays := model.load(bounds.bands)):
            return start
        learn = self._kernels.learning(model.kind_of_teacher)
        outputs = self.answers, self.probabilities, self._scores
        rows = self._targets, *outputs, self._used, self._scaled
        row, features = start, 0
        while bounds:
            stop = int(min(row + bounds.events, len(block.xs)))
            first, limits = row, tuple(map(float, bounds[2:]))
            row, may_go_on, length = learn(first, stop, limits, self._cells, arrays, rows)
            if row == first:
                break
            features = length
            scores, answers = self._scores[first:row].tolist(), self._valid(first, row)
            learner.admit(block.xs[first:row], block.ys[first:row], scores, answers)
            bounds = learner.ordinary_bounds() if may_go_on else None
        if row > start:
            model.store(arrays, self._used[:features], row - start)
        return row
