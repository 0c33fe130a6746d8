"""Puts a rule's findings into explanations, and keeps what was made of the latest event."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from online_curriculum import _soundness
from online_curriculum._scoring import Scorer
from online_curriculum.gate._adaptive import AdaptiveRule
from online_curriculum.gate._books import Ledger
from online_curriculum.gate._explanation import Explanation
from online_curriculum.gate._records import Event
from online_curriculum.gate._rule import TARGET, Assessment, Decision, Finding, Rule


class Explainer:
    """Explains suspect events. `sanitized` gives their features as the model should see them."""

    def __init__(self, ledger: Ledger, sanitized: Callable[[Any], Any]) -> None:
        self._ledger, self._sanitized = ledger, sanitized
        # What to call the target, how a log spells a label, and a learner's way to ask its model.
        self.target_name = "target"
        self.spell_label: Callable[[Any], Any] | None = None
        self.expect: Callable[[Any], Any] | None = None
        # The latest event's value that is a code or is out of range, and whether it is a code.
        self.fault: tuple[Explanation, bool] | None = None
        # The latest assessment, and how many events the gate had seen by then.
        self._assessed = Assessment(1.0, False, None), 0

    def follow(self, rule: Rule, scorer: Scorer | None) -> None:
        """Explain this rule from now on. `scorer` is its model's, if its score is a loss."""
        self._rule, self._scorer = rule, scorer
        self._adaptive = rule if isinstance(rule, AdaptiveRule) else None

    @property
    def latest(self) -> Assessment:
        """The assessment of the latest event. An ordinary one's is only worked out here."""
        assessment, seen = self._assessed
        if seen == self._ledger.seen:
            return assessment
        residuals = self._adaptive.residuals if self._adaptive else None
        has_errors = residuals and residuals.errors
        surprise = residuals.surprise(residuals.errors[-1]) if residuals and has_errors else 1.0
        return Assessment(surprise, False, None)

    def explain(self, event: Event, breach: Finding | None = None) -> Explanation:
        """Why an event is suspect: its `breach` of a valid range, or else the rule's finding."""
        is_known = breach or self._rule.state != "warming_up"
        prediction = self._expected(event) if is_known else None
        column, value, low, high = breach or self._rule.finding(event, prediction)
        name = self.target_name if column is TARGET else column
        if spell := self.spell_label:
            value = spell(value) if column is TARGET else value
            prediction = None if prediction is None else spell(prediction)
        return Explanation(name, value, low, high, prediction)

    def assess(self, event: Event) -> Assessment:
        """What the rule would make of a new event."""
        surprise, is_suspect = self._rule.assess(event)
        return Assessment(surprise, is_suspect, self.explain(event) if is_suspect else None)

    def assess_breach(self, why: Explanation, y: Any) -> Assessment:
        """The assessment of an event with a value outside its valid range."""
        surprise = 1.0
        if self._adaptive and self._scorer and _soundness.number(why.prediction) is not None:
            error = why.prediction != y if self._scorer.classifies else abs(y - why.prediction)
            surprise = self._adaptive.residuals.surprise(error)
        return Assessment(surprise, True, why)

    def note_breach(self, why: Explanation, y: Any) -> None:
        """Record that the latest event was dropped for a value outside its valid range."""
        self._assessed = self.assess_breach(why, y), self._ledger.seen
        self.fault = why, _soundness.is_code(why.value)

    def note_judged(self, event: Event, decision: Decision) -> None:
        """Record the rule's assessment of the latest event, and any code that the event holds."""
        if self._adaptive:
            why = (event.explanation or self.explain(event)) if decision.doubt else None
            assessment = Assessment(decision.surprise, bool(decision.doubt), why)
            if why and self._adaptive.outliers.is_code(why):
                self.fault = why, True
        else:
            assessment = Assessment(1.0, event not in decision.release, event.explanation)
        self._assessed = assessment, self._ledger.seen

    def note_codes(self, event: Event) -> None:
        """Look for a fault's code among the features of an event that no limits have judged.

        Without limits only a negative code is certain, since 255 or 999 may well be a reading.
        """
        for name, value in event.x.items() if isinstance(event.x, dict) else ():
            if type(value) in (float, int) and _soundness.is_negative_code(value):
                self.fault = Explanation(name, value, None, None, None), True

    def _expected(self, event: Event) -> Any:
        """The model's prediction for an event, or None if it has none."""
        expect = self.expect or (self._scorer.expect if self._scorer else None)
        if expect is None:
            return None
        try:
            prediction = expect(self._sanitized(event.x))
        except Exception:  # An explanation must not cost the event.
            return None
        return prediction if prediction or self._ledger.learned else None  # It may be untrained.
