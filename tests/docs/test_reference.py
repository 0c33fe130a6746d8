import importlib
import inspect
import io
import pkgutil
import re
from contextlib import redirect_stderr, redirect_stdout

import pytest

import online_curriculum
from online_curriculum import cli
from scripts import write_reference

PUBLIC = [
    getattr(module, public)
    for name in ("", *(f".{module}" for module in write_reference.MODULES))
    for module in [importlib.import_module(f"online_curriculum{name}")]
    for public in module.__all__
]


def test_the_generated_pages_are_up_to_date():
    for path, text in write_reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run python scripts/write_reference.py"


def test_no_public_name_is_left_out():
    for found in pkgutil.iter_modules(online_curriculum.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"online_curriculum.{found.name}")
            assert [name for name in module.__all__ if getattr(module, name) not in PUBLIC] == []


@pytest.mark.parametrize("kind", [*filter(inspect.isclass, PUBLIC)], ids=lambda kind: kind.__name__)
def test_each_public_class_has_an_example(kind):
    assert ">>> " in kind.__doc__


def printed(*arguments):
    """What the command prints before it exits, with no subcommand run."""
    out = io.StringIO()
    with redirect_stdout(out), redirect_stderr(out), pytest.raises(SystemExit):
        cli.main(arguments)
    return out.getvalue()


def test_each_help_opens_with_examples_that_parse():
    commands = re.findall(
        r"^    (\w+) ", printed("--help").partition("\ncommands:")[2], re.MULTILINE
    )
    assert len(commands) >= 6
    for command in ("", *commands):
        opening = printed(*command.split(), "--help").partition("\noptions:")[0]
        examples = re.findall(r"^  online-curriculum (.+)", opening, re.MULTILINE)
        assert len(examples) in (2, 3), command
        for example in examples:
            # An unknown flag is the last thing to be refused, and keeps the example from running.
            assert "unrecognized arguments: --unknown;" in printed(*example.split(), "--unknown")
