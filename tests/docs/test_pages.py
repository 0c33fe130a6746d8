"""Each page's code runs from top to bottom in an empty folder, as a reader would run it.

`python` blocks are doctests or plain programs, and `sh` blocks must succeed. In a `console` block,
the lines that start with `$` are run, and the others are their output, with `...` for anything.
"""

import contextlib
import doctest
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests import needs
from tests.brokers.servers import MockCluster, RedisServer, Topic

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# Each block on this page must stand alone, and none needs a server.
EXAMPLES = ROOT / "docs/reference/python.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_CODE = ("text", "json", "ini")
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
REDIS, KAFKA, SPARK = "localhost:6379", "localhost:9092", ">>> spark = "


def code_of(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for language, code in blocks if language not in NOT_CODE]


def uses(page, text):
    lines = (line for _, code in code_of(page) for line in code.splitlines())
    return page != EXAMPLES and any(text in line for line in lines)


def case(page):
    needed = {"broker": uses(page, REDIS) or uses(page, KAFKA), "spark": uses(page, SPARK)}
    marks = [getattr(pytest.mark, name) for name in needed if needed[name]] or pytest.mark.slow
    return pytest.param(page, id=str(page.relative_to(ROOT)), marks=marks)


@pytest.fixture
def addresses(page, request, tmp_path_factory):
    """Servers of our own, in place of the reader's."""
    found = {}
    with contextlib.ExitStack() as cleanup:
        if uses(page, REDIS):
            program = request.getfixturevalue("redis_program")
            cleanup.callback(
                (server := RedisServer(program, tmp_path_factory.mktemp("redis"))).stop
            )
            found[REDIS] = f"127.0.0.1:{server.port}"
        if uses(page, KAFKA):
            needs.module("confluent_kafka", "kafka")
            cluster = cleanup.enter_context(contextlib.closing(MockCluster()))
            found[KAFKA] = Topic(cluster, name="orders").server.address
        if uses(page, SPARK):
            request.getfixturevalue("spark")
        yield found


def is_for_the_clone(command):
    """`.ci/run` runs the project's own scripts itself, and installs every extra."""
    if command.startswith("scripts/"):
        assert re.search(rf"^{command.split()[0]}\b", (ROOT / ".ci/run").read_text(), re.MULTILINE)
    elif command.startswith("pip "):
        named = re.fullmatch(r'pip install (?:\.|"\.\[([a-z,]+)\]")(?: +#.*)?', command)[1]
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert set(named.split(",") if named else ()) <= project["optional-dependencies"].keys()
    return command.startswith(("scripts/", "pip "))


class Reader:
    def __init__(self, page):
        self.name, self.variables, self.assignments = page.name, {}, []

    def python(self, code):
        if not code.startswith(">>>"):
            exec(code, self.variables)
            return
        test = doctest.DocTestParser().get_doctest(code, self.variables, self.name, None, 0)
        assert not doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False).failed
        self.variables = test.globs

    def sh(self, code):
        lines = [line for line in code.splitlines() if not is_for_the_clone(line)]
        script = "\n".join([*self.assignments, *lines])
        self.assignments += [line for line in lines if re.match(r"\w+=", line)]
        command = ["bash", "-euo", "pipefail", "-c", script]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    def console(self, code):
        for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
            output = self.sh(command)
            assert doctest.OutputChecker().check_output(expected, output, LOOSELY), output


@pytest.mark.parametrize("page", [case(page) for page in PAGES if code_of(page)])
def test_the_code_on_a_page_runs_and_prints_what_it_says(page, addresses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    reader = Reader(page)
    for language, code in code_of(page):
        for theirs, ours in addresses.items():
            code = code.replace(theirs, ours)
        if page == EXAMPLES:
            reader = Reader(page)
        getattr(reader, language)(code)


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_the_links_outside_the_site_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []
