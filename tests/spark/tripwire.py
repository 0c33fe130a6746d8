import os

from tests.spark import sensors


class Tripwire:
    """An `on_drop` that stalls a task, after it has learned and before it commits."""

    def __init__(self, folder):
        self.armed, self._folder = folder / "armed", folder

    def __call__(self, event, reason):
        if self.armed.exists():
            (self._folder / f"stalled.{os.getpid()}").touch()
            sensors.wait_for(lambda: not self.armed.exists())

    def arm(self):
        for mark in self._folder.glob("stalled.*"):
            mark.unlink()
        self.armed.touch()

    def stalled(self):
        return [int(mark.suffix[1:]) for mark in self._folder.glob("stalled.*")]
