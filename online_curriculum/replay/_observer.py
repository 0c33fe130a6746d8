"""Scores each batch of results, for the summary, the verdict and the report."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_curriculum._engine import Raised, Results
from online_curriculum.replay._fates import Fates
from online_curriculum.replay._history import History
from online_curriculum.replay._settings import ReplaySettings
from online_curriculum.replay._state import ReplayState
from online_curriculum.teachers import Array


class Observer:
    """Keeps the state's scoreboard up to date. No sum depends on where batches begin and end."""

    def __init__(self, state: ReplayState, settings: ReplaySettings) -> None:
        self._state, self._board, self._passes = state, state.scoreboard, settings.passes
        self._has_coverage = bool(settings.extras.interval)
        self._fates = Fates(state, settings.passes)

    def take(self, results: Results, alerts: Sequence[tuple[int, Raised]]) -> None:
        """Take a batch, and the alerts that it raised, each with the position of its step."""
        state, board, ys = self._state, self._board, results.ys
        is_scored = results.is_scored & results.is_labelled
        state.unlabelled += int(results.is_scored.sum() - is_scored.sum())
        _score(board.scores, results, ys, is_scored)
        coverage = self._coverage(results)
        if self._has_coverage:
            board.scores[0].cover(coverage[is_scored])  # type: ignore[union-attr]
        if baseline := board.baseline:
            guesses = baseline.follow(results.keys, ys, results.has_arrived)
            is_compared = is_scored & results.has_prediction[0]
            baseline.score(guesses, ys, results.predictions[0], is_compared)
        truths, has_truth = ys, is_scored
        if state.schema.options.truth is not None:
            truths, has_truth = results.truths()
            _score(board.truth_scores, results, truths, has_truth)
        if board.history:
            board.history.score(truths, results.predictions, has_truth & results.has_prediction)
            self._trace(board.history, results)
        if board.keys and state.passes_done + 1 == self._passes:
            board.keys.take(results.keys, self._key_points(results, truths), is_scored, alerts)
        self._fates.take(results, coverage)

    def _coverage(self, results: Results) -> Array:
        """For each step: 1 if its interval had the target, 0 if not, and NaN if it had none."""
        if not self._has_coverage or results.details.interval is None:
            return np.full(len(results), np.nan)
        low, high = results.details.interval
        return np.where(np.isnan(low), np.nan, (low <= results.ys) & (results.ys <= high))

    def _trace(self, history: History, results: Results) -> None:
        """Keep the times, and a sample of rows for the report."""
        scored = np.flatnonzero(results.is_scored).tolist()
        for order in (scored, reversed(scored)):
            times = (results.times[i] for i in order if results.times[i] is not None)
            history.note_time(next(times, None))
        # Where labels come in rows of their own, few rows may be scored.
        has_ids = self._state.schema.options.id is not None
        is_traced = results.is_scored & (has_ids | history.is_traced(results.numbers))
        for i in np.flatnonzero(is_traced).tolist():
            outcome = results.outcome(i)
            assert outcome.event
            history.latest.append((results.keys[i], outcome.event.x))
            others = *(outcome.interval or (None, None)), outcome.event.truth
            history.trace(outcome.event.y, outcome.limits, (*outcome.predictions, *others))

    def _key_points(self, results: Results, truths: Array) -> Array:
        """Each step's time, target, prediction and truth. A missed class is shown as 1."""
        points = np.full((len(results), 4), np.nan)
        points[:, 0] = np.array(results.times, float)
        if results.classifies:
            points[:, 1] = results.ys != results.predictions[0]
        else:
            points[:, 1], points[:, 2] = results.ys, results.predictions[0]
            points[:, 3] = np.nan if self._state.schema.options.truth is None else truths
        return points


def _score(sides: Sequence[Any], results: Results, labels: Array, is_known: Array) -> None:
    """Score each side's predictions against these labels."""
    shares = results.probabilities(labels) if results.classifies else itertools.repeat(None)
    for side, (scores, of_labels) in enumerate(zip(sides, shares, strict=False)):
        own = is_known & results.has_prediction[side]
        scores.update(labels[own], results.predictions[side, own])
        if of_labels is not None:
            scores.probabilities.update(labels[own], of_labels[own])
