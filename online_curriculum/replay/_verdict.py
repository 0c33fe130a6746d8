"""Decides whether the gate helped, from the errors with and without it, and says why.

If the dropped rows are real, the mean error over all rows is the true one. If they are faults, it
is the one over the rows kept. The log cannot say which, so the gate has to win on both. That is
still not enough: a model that ignores real peaks wins on both, by fitting the rest. So it
must also do better on the dropped rows, unless they hold an error code.
"""

from __future__ import annotations

from typing import Any

from online_curriculum.replay._comparison import Comparison
from online_curriculum.replay._scores import Metrics, figure

# Smaller differences than these come and go with the order of the rows.
_ERROR_MARGIN = 0.02
_SHARE_MARGIN = 0.005
# A label is dropped for the very reason that the gated model got it wrong, so a classifier may be
# this much worse on its dropped rows.
_LABEL_ROOM = 0.1
# More drops than this are a part of the log, whatever they look like.
_LARGE_SHARE = 0.2
_MEASURES = {"MAE": "mean error", "Accuracy": "share of wrong predictions", "LogLoss": "log loss"}
_OPENINGS = {
    "helped": "The gate helped",
    "hurt": "The gate hurt",
    "little difference": "The gate made little difference",
    "mixed": "The gate had mixed results",
    "cannot tell": "Cannot tell whether the gate helped",
}


def judge(
    gated: dict[str, Any],
    ungated: dict[str, Any],
    evidence: Comparison,
    baseline: Metrics | None = None,
) -> dict[str, Any]:
    """The value of `Result.comparison`, from each side's figures."""
    has_truth = any(
        value is not None
        for side in (gated, ungated)
        for value in side.get("truth_metrics", {}).values()
    )
    group = "truth_metrics" if has_truth else "metrics"
    case = _Case(gated[group], ungated[group], evidence)
    if None in case.overall:
        verdict, reason = case.without_figures()
    else:
        verdict, reason = case.by_truth() if has_truth else case.by_labels()
    if case.metric == "LogLoss" and baseline and not has_truth:
        reason += f" Predicting each class's share so far gives {figure(baseline['LogLoss'])}."
    against = ", judged by the --truth column" * (has_truth and verdict != "cannot tell")
    return {
        "verdict": verdict,
        "summary": f"{_OPENINGS[verdict]}{against}. {reason}",
        **{group: evidence.means(group) for group in ("passed", "dropped")},
    }


class _Case:
    """Weighs the evidence. Each of its public methods returns a verdict and the reason for it."""

    def __init__(self, gated: Metrics, ungated: Metrics, evidence: Comparison) -> None:
        self._sides, self._evidence = (gated, ungated), evidence
        self._classifies = "Accuracy" in gated
        self.metric = next(iter(gated))
        self._measure = _MEASURES[self.metric]
        self.overall = tuple(map(self._mean_error, self._sides))

    def without_figures(self) -> tuple[str, str]:
        ours, theirs = self.overall
        if ours is theirs or self._classifies:
            return "cannot tell", "No row was scored, or both models diverged."
        if ours is None:
            return "hurt", "The model diverged with the gate, but not without it."
        return "helped", "The model diverged without the gate, but not with it."

    def by_truth(self) -> tuple[str, str]:
        figures = f"The {self._measure} is {self._figures(self.overall)}."
        gain = self._gain(self.overall)
        real, dropped = (self._evidence.sums(name)[0] for name in ("confirmed", "dropped"))
        if gain > 0 and real > dropped / 2 and self._gives_up_on("confirmed"):
            return "mixed", (
                f"{figures} But that column shows that {real:,} of the dropped rows were real. "
                f"On those, the {self._measure} is {self._figures(self._pair('confirmed'))}."
            )
        return ("little difference", "helped", "hurt")[gain], figures

    def by_labels(self) -> tuple[str, str]:
        overall, passed = self._gain(self.overall), self._gain(self._pair("passed"))
        figures = f"Over all rows, the {self._measure} is {self._figures(self.overall)}."
        kept, dropped = (self._evidence.sums(name)[0] for name in ("passed", "dropped"))
        if self._evidence.is_partial:
            return "cannot tell", (
                f"{figures} The checkpoint is too old to say which rows the gate kept. "
                "For a verdict, replay the log without the checkpoint."
            )
        if not dropped:
            verdict = ("little difference", "helped", "hurt")[overall]
            return verdict, f"It dropped no rows. {figures}"
        if not kept:
            return "cannot tell", f"It dropped every row. {figures}"
        figures += f" On the rows that the gate kept, it is {self._figures(self._pair('passed'))}."
        if passed < 0 and overall <= 0:
            return "hurt", figures
        if passed == overall == 0:
            return "little difference", figures
        share, code = dropped / (kept + dropped), self._evidence.code()
        pattern = f"including the fault code {code}" if code else self._evidence.pattern()
        # A code's own errors swamp the mean over all rows, so there it is enough not to lose.
        doubt = (
            None if code and passed == 1 and overall == 0 else self._disagreement(overall, passed)
        )
        if not (doubt or code):
            doubt = self._signs_of_real_rows(stand_out=bool(pattern) or share > _LARGE_SHARE)
        percent = f"{share:.0%}" if 0.1 <= share < 0.99 else f"{100 * share:.3g}%"
        drops = f"It dropped {percent} of the rows" + (f", {pattern}" if pattern else "")
        if not doubt:
            return "helped", f"{drops}. {figures}"
        return "cannot tell", (
            f"{drops}. The log does not show whether those rows were faults or real values. "
            f"{doubt} {figures} To settle it, pass a column of corrected targets as --truth COLUMN."
        )

    def _disagreement(self, overall: int, passed: int) -> str | None:
        """A sentence on the result if the drops are faults or real, or None if both are wins."""
        if overall == passed == 1:
            return None
        effects = ("made little difference", "helped", "hurt")
        return (
            f"If they were faults, the gate {effects[passed]}. "
            f"If they were real, it {effects[overall]}."
        )

    def _signs_of_real_rows(self, *, stand_out: bool) -> str | None:
        """A sentence on why the gate may have lost by dropping real rows, or None."""
        if self._gives_up_on("dropped"):
            return (
                "If they were real, the gate did not help to predict them: on those rows, the "
                f"{self._measure} is {self._figures(self._pair('dropped'))}."
            )
        ours, theirs = (side.get("MacroF1") or 0 for side in self._sides)
        if ours < theirs - _SHARE_MARGIN:
            return (
                "They may belong to a real but rare class, since MacroF1, which counts all "
                "classes equally, is lower with the gate."
            )
        if stand_out and self._gain(self._pair("dropped")) < 1:
            return "If they were real, the gate helped to predict only the other rows."
        return None

    def _gives_up_on(self, group: str) -> bool:
        """Whether the gated model fails to do as well as it must on a group of dropped rows."""
        ours, theirs = errors = self._pair(group)
        return theirs < ours * (1 - _LABEL_ROOM) if self._classifies else self._gain(errors) < 1

    def _mean_error(self, metrics: Metrics) -> Any:
        value = metrics[self.metric]
        return 1 - value if self.metric == "Accuracy" and value is not None else value

    def _pair(self, group: str) -> tuple[float, ...]:
        """A group's mean error with the gate and without."""
        rows, *totals = self._evidence.sums(group + " LogLoss" * (self.metric == "LogLoss"))
        return tuple(total / max(rows, 1) for total in totals)

    def _gain(self, errors: tuple[float, ...]) -> int:
        """1 if the gate did better, -1 if it did worse, and otherwise 0."""
        ours, theirs = errors
        margin = _SHARE_MARGIN if self.metric == "Accuracy" else _ERROR_MARGIN * theirs
        return (ours < theirs - margin) - (ours > theirs + margin)

    def _figures(self, errors: tuple[float, ...]) -> str:
        ours, theirs = (figure(value, self.metric) for value in errors)
        return f"{ours} with the gate and {theirs} without it"
