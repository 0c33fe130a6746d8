"""The rule that follows the data. `_rule` says how the parts fit together."""

from online_curriculum.gate._adaptive._rule import AdaptiveRule

__all__ = ["AdaptiveRule"]
