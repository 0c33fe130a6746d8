"""Finds the peaks that keep to the calendar, such as a nightly job or a monthly billing run.

A fault strikes at any time. A value that was also far off at the same point of a season's last two
cycles is part of that season, and the model must get the chance to learn it.
"""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator

from dateutil.relativedelta import relativedelta

from online_curriculum._soundness import is_code, moment_in
from online_curriculum._store import Part
from online_curriculum.gate._adaptive._memory import MEMORY
from online_curriculum.gate._records import Event

_DAY_MINUTES = 24 * 60


class SeasonalPeaks(Part):
    """Remembers when extreme targets came, to recognise one that comes round again."""

    stored_as = "seasonal peaks"

    def __init__(self) -> None:
        # By their minute, the index and the target of the latest events that were far off.
        self.times: dict[int, tuple[int, float]] = {}

    def note(self, event: Event) -> None:
        """Take an event that is far off. It counts only if it has a date among its features."""
        if (moment := moment_in(event.x)) and not is_code(event.y):
            self.times[_minute(moment)] = event.index, event.y
            if len(self.times) > MEMORY:
                del self.times[next(iter(self.times))]

    def recurs(self, event: Event, before: int) -> bool:
        """Whether a season's last two cycles foretell this target better than the model did.

        Only the events with an index under `before` count.
        """
        if not self.times or (moment := moment_in(event.x)) is None:
            return False

        def foretells(minute: int) -> bool:
            index, y = self.times.get(minute, (before, 0.0))
            return index < before and abs(y - event.y) < event.score / 2

        return any(all(map(foretells, minutes)) for minutes in _earlier_minutes(moment))


def _minute(moment: datetime.datetime) -> int:
    """A time as a count of minutes, on its own clock."""
    return (24 * moment.toordinal() + moment.hour) * 60 + moment.minute


def _earlier_minutes(moment: datetime.datetime) -> Iterator[list[int]]:
    """For each season, the same point in its last two cycles.

    A date may go with the same date of other months, or be the last day of each.
    """
    for days in (1, 7):
        yield [_minute(moment) - n * days * _DAY_MINUTES for n in (1, 2)]
    if moment.year > datetime.MINYEAR + 1 and moment.date() < datetime.date.max:
        for months, days in itertools.product((1, 12), (0, 1)):
            day = moment + datetime.timedelta(days)
            shifted = [day - relativedelta(months=n * months) for n in (1, 2)]
            yield [_minute(then) - days * _DAY_MINUTES for then in shifted]
