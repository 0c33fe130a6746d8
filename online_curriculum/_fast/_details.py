"""What a caller may want to know of each row that the loop takes, beside its prediction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_curriculum.teachers import Array


class Details(NamedTuple):
    """Arrays with a column for each row, and NaN for no value. One that nobody wants is None."""

    # The low and the high end.
    interval: Array | None = None
    surprise: Array | None = None
    # The lowest and the highest target that the gate would have taken.
    limits: Array | None = None

    @classmethod
    def blank(cls, rows: int, *, interval: bool, surprise: bool, limits: bool) -> Details:
        return cls(
            np.full((2, rows), np.nan) if interval else None,
            np.full(rows, np.nan) if surprise else None,
            np.full((2, rows), np.nan) if limits else None,
        )

    def of_rows(self, rows: slice | Array) -> Details:
        """The details of some rows. For a slice they are views, and otherwise copies."""
        return Details(*[None if one is None else one[..., rows] for one in self])

    def put(self, rows: Array, details: Details) -> None:
        """Set the details of some rows."""
        for ours, theirs in zip(self, details, strict=True):
            if ours is not None:
                ours[..., rows] = theirs
