"""A curriculum over a finite dataset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from online_curriculum.pacing import Pacing

__all__ = ["CurriculumDataset"]


def _array(values: npt.ArrayLike) -> npt.NDArray[Any]:
    array = np.array(values)
    # Beside any text, NumPy would turn the numbers into text too.
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array


class CurriculumDataset:
    """Arrays of examples, of which each epoch shows those that the pacing admits.

    Iterating gives the active examples as River's `(x, y)`, with features keyed by column number.

    Parameters
    ----------
    features
        One row for each example.
    targets
        One target for each example.
    difficulties
        One number in [0, 1] for each example, such as `difficulty.from_losses` gives.
    pacing
        A fixed pacing. Its `k` is the epoch.

    Examples
    --------
    >>> from online_curriculum import CurriculumDataset, pacing
    >>> data = CurriculumDataset(
    ...     [[1.0], [2.0], [3.0]], ["a", "b", "c"], [0.9, 0.1, 0.5], pacing.Competence(0.2, 0.3)
    ... )
    >>> list(data)
    [({0: 2.0}, 'b')]
    >>> data.advance_epoch()
    >>> data.active_indices.tolist()
    [1, 2]

    """

    def __init__(
        self,
        features: npt.ArrayLike,
        targets: npt.ArrayLike,
        difficulties: npt.ArrayLike,
        pacing: Pacing,
    ) -> None:
        if not isinstance(pacing, Pacing):
            raise TypeError(f"pacing must be a fixed pacing, such as Competence, not {pacing}")
        self._features, self._targets = _array(features), _array(targets)
        self._difficulties = np.array(difficulties, dtype=float)
        if self._features.ndim != 2 or self._targets.ndim == 0 or self._difficulties.ndim != 1:
            raise ValueError("give each example a row of features, a target and one difficulty")
        lengths = len(self._features), len(self._targets), len(self._difficulties)
        if len(set(lengths)) > 1:
            raise ValueError(f"features, targets and difficulties differ in length: {lengths}")
        if not ((self._difficulties >= 0) & (self._difficulties <= 1)).all():
            raise ValueError("difficulties must be from 0 to 1; difficulty.from_losses scales them")
        self._pacing = pacing
        self._epoch = 0
        self._active = self._admitted()

    @property
    def epoch(self) -> int:
        """How many times the curriculum has advanced."""
        return self._epoch

    @property
    def active_indices(self) -> npt.NDArray[np.intp]:
        """The rows of the active examples, in the order in which they are served."""
        return self._active.copy()

    @property
    def active_count(self) -> int:
        """How many examples are active."""
        return len(self._active)

    @property
    def active_fraction(self) -> float:
        """The share of all examples that are active."""
        return len(self._active) / max(1, len(self._targets))

    @property
    def active_weights(self) -> npt.NDArray[np.float64]:
        """The pacing's weight for each active example."""
        difficulties = self._difficulties[self._active].tolist()
        return np.array([self._pacing.weight(d, self._epoch) for d in difficulties], dtype=float)

    def advance_epoch(self) -> None:
        """Advance competence, and make the examples that it admits active, in row order."""
        self._epoch += 1
        self._active = self._admitted()

    def shuffle(self, seed: int | None = None) -> None:
        """Reorder this epoch's active examples. The same seed gives the same order."""
        self._active = np.random.default_rng(seed).permutation(np.sort(self._active))

    def batch(self, positions: npt.ArrayLike) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
        """The features and targets at these positions in the active set."""
        wanted = np.asarray(positions)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise TypeError(f"positions must be whole numbers, not {wanted.dtype}")
        outside = wanted[(wanted < 0) | (wanted >= len(self))]
        if outside.size:
            raise IndexError(f"position {outside[0]} is outside the {len(self)} active examples")
        rows = self._active[wanted.astype(np.intp)]
        return self._features[rows], self._targets[rows]

    def __len__(self) -> int:
        return len(self._active)

    def __iter__(self) -> Iterator[tuple[dict[int, Any], Any]]:
        for row in self._active:
            target = self._targets[row : row + 1].tolist()[0]
            yield dict(enumerate(self._features[row].tolist())), target

    def _admitted(self) -> npt.NDArray[np.intp]:
        difficulties = self._difficulties.tolist()
        return np.flatnonzero([self._pacing.admits(d, self._epoch) for d in difficulties])
