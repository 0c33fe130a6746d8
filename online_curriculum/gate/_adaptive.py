"""The gate's rule under the adaptive pacing."""

from __future__ import annotations

from typing import Any

from online_curriculum.gate._ledger import Ledger
from online_curriculum.gate._scales import Rank
from online_curriculum.gate._scheduled import ScheduledRule
from online_curriculum.pacing import Annealing


class AdaptiveRule(ScheduledRule):
    def __init__(self, ledger: Ledger, wait: int, warmup: int, difficulty: Any) -> None:
        super().__init__(ledger, Annealing(0.97, 0.97), Rank(), warmup)
