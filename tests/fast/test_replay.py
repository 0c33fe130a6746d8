"""A replay gives the same bytes on either path."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_curriculum import _fast, checkpoint, cli
from online_curriculum._engine import _chunks
from online_curriculum.replay import _history, _report, replay
from tests.fast import logs, streams

pytestmark = pytest.mark.slow
TASKS = ("regression", "binary")
in_one_folder = {"suppress_health_check": [HealthCheck.function_scoped_fixture]}


def assert_same(log, **options):
    """Row by row, and in compiled batches."""
    expected = logs.everything(log, engine="python", **options)
    found = logs.everything(log, engine="fast", **options)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == theirs


@settings(max_examples=15, **in_one_folder)
@given(
    st.integers(0, 10_000),
    st.booleans(),
    st.sets(st.sampled_from(streams.FAULTS), max_size=3),
    logs.damage,
    st.sampled_from([0, 0, 6]),
    st.sampled_from([None, None, None, "sgd", "momentum", "nesterov", "adagrad", "cocob"]),
    st.sampled_from([".csv", ".jsonl"]),
)
def test_a_damaged_log_gives_the_same_outputs(
    seed, classifies, faults, damage, keys, teacher, suffix
):
    log = logs.write("log.csv", seed, classifies, faults, damage, keys)
    key = "site" if keys else None
    assert_same(log, suffix=suffix, task=TASKS[classifies], teacher=teacher, key=key)


@pytest.mark.parametrize(
    "options",
    [
        {"time": "at"},
        {"truth": "d"},
        {"truth": "d", "report": "report.html"},
        {"passes": 2},
        {"gate": False},
        {"compare": True, "model": "linear"},
        {"valid": "a=-2..2"},
        {"missing": "2.0"},
        {"interval": 0.9, "verdicts": True},
        {"interval": 0.8, "valid": "y=-3..30", "model": "linear"},
        {"interval": 0.8, "gate": False},
    ],
    ids=str,
)
def test_other_options_give_the_same_outputs(options):
    assert_same(logs.write("log.csv", damage={"cells", "no target"}), **options)


@settings(max_examples=10, **in_one_folder)
@given(
    st.integers(0, 10_000),
    st.booleans(),
    st.sets(st.sampled_from(streams.FAULTS), max_size=3),
    logs.damage,
    st.fixed_dictionaries(
        {}, optional={"key": st.just("site"), "time": st.just("at"), "passes": st.just(2)}
    ),
)
def test_a_damaged_log_gives_the_same_report(seed, classifies, faults, damage, options):
    log = logs.write("log.csv", seed, classifies, faults, damage, keys=3 * ("key" in options))
    with mock.patch.object(_history, "MAX_STRETCHES", 8):  # So that stretches soon grow long.
        assert_same(log, report="report.html", task=TASKS[classifies], **options)


@pytest.mark.parametrize("classifies", [False, True])
def test_a_report_is_gathered_to_the_same_bits_and_resumes_on_either_path(classifies, monkeypatch):
    monkeypatch.setattr(_history, "MAX_STRETCHES", 8)
    log = logs.write("log.csv", 1, classifies, {"spikes", "burst", "categories"}, {"cells"})
    options = {"time": "at", "report": "report.html", "checkpoint_every": 777}
    gathered = []

    def page(settings, result, state):
        gathered.append(streams.contents([state.scoreboard, state.sides]))
        return ""

    monkeypatch.setattr(_report, "page", page)
    for engines in [("python", "fast"), ("fast", "python")]:
        saved = Path(engines[0])
        replay(log, "y", engine=engines[0], checkpoint=saved, keep_checkpoints=3, **options)
        Path(f"{saved}.at-1554").replace(saved)
        replay(log, "y", engine=engines[1], checkpoint=saved, **options)
    assert gathered[1:] == gathered[:1] * 3


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("ignored", [(), ("a",)])
def test_categories_and_times_are_read_a_column_at_a_time(task, ignored, monkeypatch):
    rng, lines = random.Random(0), ["at,colour,a,open,y"]
    for i in range(logs.ROWS):
        colour = rng.choices(["red", " RED", "Grün", "NA", f"new {i}"], [50, 9, 40, 1, 1])[0]
        time = "never" if i % 900 == 899 else f"2024-03-{1 + i // 1440:02} {i // 60 % 24:02}:00"
        y = rng.gauss(colour == "red", 0.4)
        cells = time, colour, rng.random(), rng.choice(["true", "false"])
        lines.append(",".join(map(str, [*cells, y if task == "regression" else y > 0.5])))
    Path("log.csv").write_text("\n".join([*lines, ""]), "utf-8")
    assert_same("log.csv", time="at", task=task, ignore=ignored)
    monkeypatch.setattr(_chunks, "read", read := mock.Mock(wraps=_chunks.read))
    replay("log.csv", "y", engine="fast", time="at", task=task, ignore=ignored)
    assert 0 < read.call_count < logs.ROWS / 2


@pytest.mark.parametrize("engine", ["python", "fast"])
def test_times_that_start_again_are_warned_of_on_either_path(engine):
    rows = [f"{i % 2500},{i // 2500},{i % 7},{i % 2 == 0}" for i in range(logs.ROWS)]
    Path("log.csv").write_text("\n".join(["at,site,a,y", *rows, ""]))
    with pytest.warns(UserWarning, match='line 2502: the times start again.*--key "site"'):
        replay("log.csv", "y", time="at", engine=engine)


def test_several_files_of_other_formats_give_the_same_outputs():
    text = Path(logs.write("log.csv")).read_text()
    Path("log.tsv.gz").write_bytes(gzip.compress(text.replace(",", "\t").encode()))
    Path("dos.csv").write_bytes(text.replace("\n", "\r\n").encode() + b"Total,1,2,3,4,5\r\n")
    rows = [x | {"y": y} for x, y in streams.stream(1, False, {"missing"})] + [{"y": 1.0}]
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.warns(UserWarning, match="otal"):
        assert_same(["log.csv", "log.tsv.gz", "dos.csv", "log.jsonl"])


def test_a_class_that_first_comes_late_is_not_spelled_before_it_has_come():
    rows = [f"{i % 7},{'F' if i == 2500 else 'T'},{i // 100}" for i in range(logs.ROWS)]
    Path("log.csv").write_text("\n".join(["a,y,site", *rows, ""]))
    assert_same("log.csv", key="site", task="binary")


@pytest.mark.parametrize("faults", [(), {"categories"}])
def test_the_loop_takes_most_rows(monkeypatch, faults):
    handed, learn = [], _fast.Loop.learn
    monkeypatch.setattr(_fast.Loop, "learn", lambda o: (handed.append(r) or r for r in learn(o)))
    replay(logs.write("log.csv", faults=faults), "y", engine="fast")
    assert 0 < len(handed) < logs.ROWS / 4


@pytest.mark.parametrize("keys", [0, 3])
@pytest.mark.parametrize("engines", [("fast", "fast"), ("fast", "python"), ("python", "fast")])
def test_a_checkpoint_resumes_on_either_path(engines, keys):
    options = {"key": "site" if keys else None, "teacher": "momentum"}
    log = logs.write("log.csv", faults={"spikes", "burst"}, damage={"cells"}, keys=keys)
    whole = logs.everything(log, engine="python", **options)
    options |= {"checkpoint": "saved", "checkpoint_every": 777, "keep_checkpoints": 3}
    logs.everything(log, engine=engines[0], **options)
    Path("saved.at-1554").replace("saved")
    learner = checkpoint.load("saved")
    assert (learner["=0"] if keys else learner).model[-1].weights
    assert logs.everything(log, engine=engines[1], **options) == whole


def test_stopping_at_a_bad_row_names_the_first():
    lines = Path(logs.write("log.csv")).read_text().splitlines(keepends=True)
    lines[2000] = lines[2100] = "1,2\n"
    Path("log.csv").write_text("".join(lines))
    with pytest.raises(ValueError, match="line 2001"):
        replay("log.csv", "y", engine="fast", bad_rows="stop")


def test_a_long_log_changes_over_by_itself(monkeypatch):
    log = logs.write("log.csv")
    short = replay(log, "y")
    monkeypatch.setattr(_fast, "WORTH_ROWS", 1000)
    long = replay(log, "y")
    assert (short.engine, long.engine, long.engine_reason) == ("python", "fast", None)
    assert "too short" in short.engine_reason
    assert long.to_dict() == short.to_dict()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": "tree"}, "the model is not the blend"),
        ({"pacing": "competence"}, "the compiled loop needs the adaptive pacing"),
        ({"verdicts": True, "gate": False}, "the compiled loop gives --verdicts only"),
        ({"forecast": True, "time": "at", "horizon": 2}, "--horizon"),
        ({"delay": 5}, "--delay"),
        ({"skip": "3..5"}, "--skip"),
    ],
)
def test_what_keeps_a_replay_in_python_is_named(options, reason):
    log = logs.write("log.csv", rows=50)
    assert reason in replay(log, "y", **options).engine_reason
    with pytest.raises(ValueError, match=f"--engine fast cannot run, as {reason}"):
        replay(log, "y", engine="fast", predictions="out.csv", **options)
    assert not Path("out.csv").exists()


def test_the_summary_says_which_path_ran(capsys):
    for flags in ([], ["--engine", "fast"]):
        assert cli.main(["replay", logs.write("log.csv", rows=50), "--target", "y", *flags]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if "Engine" in line]
    assert lines[0].startswith("Engine: python, as the log is too short")
    assert lines[1] == "Engine: fast."


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_a_short_log_imports_no_compiler_and_the_next_process_compiles_nothing():
    replay(logs.write("log.csv"), "y", engine="fast", model="linear")
    run("""if True:
        import sys
        from online_curriculum.replay import replay
        replay("log.csv", "y", model="linear")
        assert not {"numba", "pyarrow"} & sys.modules.keys()
        replay("log.csv", "y", engine="fast", model="linear")
        from online_curriculum._fast._kernels import learning_linear
        from online_curriculum.teachers import DenseDescent
        stats = learning_linear(DenseDescent).stats
        assert stats.cache_hits and not stats.cache_misses
    """)


def test_the_block_path_outlives_a_damaged_cache(monkeypatch, tmp_path):
    logs.write("log.csv")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    program = """if True:
        from online_curriculum.replay import replay
        assert replay("log.csv", "y", engine="fast", model="linear").engine == "fast"
    """
    run(program)
    files = list(tmp_path.glob("cache/*/*.nb?"))
    assert files
    for file in files:
        file.write_bytes(b"")
    run(program)
