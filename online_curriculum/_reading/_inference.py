"""# ALIAS module"""

from .values.kinds import ROLE
from .values.schema import Schema

_ROLE, _init = ROLE, Schema.__init__


def _from_state(self, *args, **fields):  # type: ignore[no-untyped-def]
    if len(args) == 1:
        return vars(self).update(vars(Schema.from_state(args[0])))
    return _init(self, *args, **fields)


Schema.__init__ = _from_state  # type: ignore[method-assign]
