"""The present format's keys are pinned by its files. To change one is to start a new format."""

import collections
import io
import json
import pickle
from pathlib import Path

import pytest

from online_curriculum import _store
from tests.stored import makers, states

HERE = Path(__file__).parent
# A subclass's keys are its own.
PICKLES = sorted(p for p in HERE.glob(f"v{_store.FORMAT}*/*.pickle") if p.stem != "subclass")


def attributes_in(data):
    """For each of our classes in a pickle, the keys of its stored state."""
    found = collections.defaultdict(set)

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            kind = super().find_class(module, name)
            if not (module.startswith("online_curriculum") and isinstance(kind, type)):
                return kind

            def note(_, state):
                found[name] |= set(state[1] if isinstance(state, tuple) else state)

            return type(name, (), {"__setstate__": note, "__hash__": lambda _: 0})

    Spy(io.BytesIO(data)).load()
    return found


def test_the_private_parts_have_the_keys_that_were_released():
    assert json.loads((HERE / f"v{_store.FORMAT}" / "keys.json").read_text()) == _store.KEYS


@pytest.mark.parametrize("stored", PICKLES, ids=lambda path: path.name)
def test_the_public_classes_have_the_keys_that_were_released(stored):
    released = attributes_in(stored.read_bytes())
    assert released
    assert attributes_in(pickle.dumps(states.opened(stored))) == released


def test_new_learners_have_the_keys_that_were_released():
    released = attributes_in((HERE / f"v{_store.FORMAT}" / "learners.pickle").read_bytes())
    learners = [makers.teach(learner, makers.STORED) for learner in makers.new_learners()]
    assert attributes_in(pickle.dumps(learners)) == released
