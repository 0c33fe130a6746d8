"""What a test needs beyond the extra `test`. Without it the test skips, but never in CI."""

import importlib.util
import os
import shutil

import pytest


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return is_there


def module(name, extra):
    need(importlib.util.find_spec(name), f'{name}: pip install ".[{extra}]"')


def program(*names):
    """The path of the first of these that is installed."""
    return need(next(filter(None, map(shutil.which, names)), None), " or ".join(names))
