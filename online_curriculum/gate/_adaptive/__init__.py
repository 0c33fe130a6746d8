"""Competence that follows the data. `rule` says how the parts fit together."""

from online_curriculum.gate._adaptive.rule import AdaptiveRule

__all__ = ["AdaptiveRule"]
