"""Predict new rows with a checkpoint's model, which learns nothing from them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from online_curriculum._engine import Extras, Server
from online_curriculum._reading import read_message

__all__ = ["Predictor"]


class Predictor:
    """The model in a checkpoint, which reads raw rows as it read those of its log.

    A forecaster looks ahead from the end of its log, and never uses a target in the rows. Ours goes
    by each row's time. For one of River's, each call is the step after the one before.

    Parameters
    ----------
    checkpoint
        What `replay`, `consume` or `checkpoint.save` wrote. It is read once, and never changed.
    interval, probabilities, verdicts
        As for `predict`. With any of them, each answer is a dictionary: the "prediction", and the
        columns that the flag adds.

    Examples
    --------
    >>> import tempfile
    >>> from river import datasets
    >>> from online_curriculum.replay import replay
    >>> from online_curriculum.serving import Predictor
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = replay(datasets.Phishing().path, "is_phishing", checkpoint=f"{folder}/model")
    ...     predictor = Predictor(f"{folder}/model")
    >>> predictor.predict_one({"Empty server form handler": "0", "popup_window": 0, "https": "0"})
    '1'

    """

    def __init__(
        self,
        checkpoint: str | os.PathLike[str],
        *,
        interval: float | None = None,
        probabilities: bool = False,
        verdicts: bool = False,
    ) -> None:
        extras = Extras(interval=interval, probabilities=probabilities, verdicts=verdicts)
        self._columns = list(extras.columns(is_json=True))
        self._server = Server(checkpoint, {}, extras)

    def predict_one(self, row: Mapping[str, Any] | str | bytes) -> Any:
        """The prediction for a mapping of raw cells, or a JSON object, spelled as in the log.

        A row that cannot be read, or whose key has no model, raises a `ValueError`.
        """
        cells = self._server.predict(read_message(row))
        if not self._columns:
            return cells["prediction"]
        return {name: cells.get(name) for name in ("prediction", *self._columns)}
