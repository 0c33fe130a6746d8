import inspect
import re

import pytest

from online_curriculum.brokers import consume
from online_curriculum.cli import main
from online_curriculum.replay import replay

# They belong to the command line or to the source, and not to the run.
OF_THE_COMMAND = {
    "help",
    "traceback",
    "json",
    "no_header",
    "group",
    "client_option",
    "client_config",
}


@pytest.mark.parametrize("function", [replay, consume])
def test_each_flag_is_a_documented_keyword(function, capsys):
    with pytest.raises(SystemExit):
        main([function.__name__, "--help"])
    flags = set(re.findall(r"^  (?:-h, )?--([a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    names = {flag.replace("no-gate", "gate").replace("-", "_") for flag in flags} - OF_THE_COMMAND
    _, *keywords = inspect.signature(function).parameters
    assert names == set(keywords)
    assert all(f"\n{name}\n    " in function.__doc__ for name in keywords)


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match="'windows'"):
        replay("log.csv", "y", windows=5)


async def test_a_consumer_has_no_options_for_files():
    class Source:
        def fetch(self): ...

    with pytest.raises(TypeError, match="'separator'"):
        await consume(Source(), "y", checkpoint="state", separator=";")
