import importlib
import inspect
import pkgutil
import re

import pytest

import online_curriculum
from online_curriculum import cli
from online_curriculum.cli._examples import EXAMPLES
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


@pytest.mark.parametrize("command", EXAMPLES)
def test_help_opens_with_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit):
        cli.main([*command.split(), "--help"])
    opening = capsys.readouterr().out.partition("\noptions:")[0]
    examples = re.findall(r"^  online-curriculum (.+)", opening, re.MULTILINE)
    assert len(examples) in (2, 3)
    assert all(cli._parser().parse_args(example.split()).run for example in examples)
