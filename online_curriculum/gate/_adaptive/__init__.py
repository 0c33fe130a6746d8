"""The default rule. docs/how-the-gate-decides.md explains it, and `_rule` joins its parts.

Beside the manual's terms, the code uses these:

- A `Band` is one column's two limits, with its median between them.
- A value's *excess* is its distance from that median, in units that put the limit at 1.
- A feature is *wild* if it is far enough outside its limits to make its event a suspect.
- *Junk* is a run whose targets jump about at random, as opposed to a new level.
- A *trial* is the held events that the copy of the model should learn.
- A *kind* is a rare but real sort of event that some feature marks, such as a large shop's.
"""

from online_curriculum.gate._adaptive._rule import AdaptiveRule

__all__ = ["AdaptiveRule"]
