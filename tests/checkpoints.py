"""Looks inside checkpoints, for what `checkpoint.load` does not show."""

import pickle
from unittest import mock

from online_curriculum import _store


def sections(source):
    """The sections of a checkpoint, given its path or its bytes."""
    return _store.loads(source, "the state") if isinstance(source, bytes) else _store.read(source)


def write(path, sections):
    _store.write(path, sections)


def replay_state(path):
    """What a finished replay would resume from, if its log grew."""
    return sections(sections(path)["resume"])["replay"]


def pickled_in_format(value, number):
    with mock.patch.object(_store, "FORMAT", number):
        return pickle.dumps(value)
