"""ALIAS: the whole file, until the engine calls the core's steps."""
# ruff: noqa: SLF001
# mypy: ignore-errors

from online_curriculum.learners._forecaster_core import ForecasterCore
from online_curriculum.learners._result import StepResult


class Tutor:
    def __init__(self, learner):
        self.learner, self.core, self.gate = learner, learner._core, learner._core.gate
        self.learns_at_once = self.core.learns_at_once

    def __getattr__(self, name):
        return getattr(self.core, name)

    warns_aloud = property(fset=lambda self, warns: self.core.attach(warns=warns))
    horizon = property(lambda self: self.core.horizon, lambda s, n: setattr(s.core, "horizon", n))

    def take(self, event):
        self.core._take(event)

    def teach(self, released):
        self.gate.ledger.learned -= len(released)
        self.gate.ledger.ready += released
        self.core._teach_released(result := StepResult())
        if (x := self.core._diverged_on) is not None:
            self.core._diverged_on = None
            self.core.watch.warn(self.core.model, x, aloud=self.core._warns)
        return result.error

    def _alone(self, step, *arguments):
        self.core._conclude = lambda *_: None
        try:
            step(*arguments, raises=True)
        finally:
            del self.core._conclude

    def flush(self):
        self._alone(self.core.flush)

    def close_window(self):
        self._alone(self.core.close_window)

    def overrule(self, indices, reason):
        self._alone(self.core.overrule, indices, reason)

    def configure(self, changes):
        self._alone(self.core.configure, changes)


class SeriesTutor(Tutor):
    pass


def tutor_of(learner):
    return (SeriesTutor if isinstance(learner._core, ForecasterCore) else Tutor)(learner)
