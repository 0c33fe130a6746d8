import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from online_curriculum import checkpoint, cli
from online_curriculum.cli import main
from online_curriculum.replay import replay
from tests.replay import logs

COMMAND = [sys.executable, "-m", "online_curriculum", "replay"]
ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    return logs.write(Path("log.csv"), logs.eventful(400))


def call(arguments):
    try:
        return main(["replay", *arguments.split()])
    except SystemExit as stop:
        return stop.code


def test_json_is_the_result_of_the_function_and_nothing_else(capsys):
    assert call("log.csv --target y --ignore at --ignore clean --compare --json") == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == replay("log.csv", "y", ignore=["at", "clean"], compare=True).to_dict()
    assert list(json.loads(out)["events"]) == ["seen", "learned", "held", "dropped", "rejected"]
    assert "the target: regression" in err
    assert 'Rejected log.csv, lines 52, 149, 246, 343: "12 kg"' in err
    assert "\r" not in err


def test_rows_that_are_rejected_for_one_reason_share_a_line(capsys):
    rows = [f"{n},{n / 3}" for n in range(60)]
    rows[10] = rows[30] = rows[31] = "1,2,3"
    rows[20] = "1"
    Path("log.csv").write_text("\n".join(["a,y", *rows, ""]))
    assert call("log.csv --target y") == 0
    rejected = [line for line in capsys.readouterr().err.splitlines() if "ejected" in line]
    assert [line.partition(";")[0] for line in rejected] == [
        "Rejected log.csv, lines 12, 32, 33: 3 cells where 2 are expected",
        "Rejected log.csv, line 22: 1 cell where 2 are expected",
    ]


def test_the_summary_has_the_task_the_counts_and_a_verdict(capsys):
    assert call("log.csv --target y --time at --truth clean --compare") == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["Task: regression", "gated ungated", "seen 390 390"]
    assert lines[-1].startswith("The gate helped")


def test_on_a_terminal_sentences_are_wrapped_between_words(monkeypatch, capsys):
    assert call("log.csv --target y --time at --truth clean --compare") == 0
    unwrapped = capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    assert call("log.csv --target y --time at --truth clean --compare") == 0
    wrapped = capsys.readouterr().out
    assert wrapped.split() == unwrapped.split()
    assert max(map(len, wrapped.splitlines())) <= 60 < max(map(len, unwrapped.splitlines()))


def test_a_factory_is_found_in_the_current_directory(monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_models.py").write_text(
        "from river import dummy, stats\n"
        "def build(): return dummy.StatisticRegressor(stats.Mean())\n"
    )
    assert call("log.csv --target y --model own_models:build --checkpoint state") == 0
    assert type(checkpoint.load("state").model).__name__ == "StatisticRegressor"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("log.csv", "--target"),
        ("log.csv --target nope", "nope"),
        ("missing.csv --target y", "missing.csv"),
        ("log.csv --target y --bad-rows stop", "line 52"),
        ("log.csv --target y --passes 0", "--passes"),
        ("log.csv --target y --passes many", "--passes"),
        ("log.csv --target y --delay 2h", "needs --time"),
        ("log.csv --target y --delay soon", "such as 30s"),
        ("log.csv --target y --compare --no-gate", "leave out --no-gate"),
        ("log.csv --target y --checkpoint-every 5", "needs --checkpoint"),
        ("log.csv --target y --report nowhere/report.html", "folder does not exist"),
        ("log.csv --target y --predictions .", "name of a file"),
        ("log.csv --target y --model tests.replay.logs:unknown", "unknown"),
        (f"log.csv --target y --checkpoint {Path(__file__).name}", "not a checkpoint"),
    ],
)
def test_a_failure_is_one_line_and_no_result(arguments, message, capsys):
    Path(Path(__file__).name).write_text("print('not a checkpoint')")
    assert call(arguments) in (1, 2)
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith("online-curriculum: ")
    assert message in err.splitlines()[-1]
    assert "Traceback" not in err


def test_control_characters_from_the_log_do_not_reach_the_terminal(capsys):
    logs.write(
        "log.csv", [{"\x1b[2Ja": "\x1b[31m" if i == 5 else i % 4, "y": i / 7} for i in range(30)]
    )
    assert call("log.csv --target y") == 0
    assert "\x1b" not in "".join(capsys.readouterr())


@pytest.mark.slow
def test_standard_input_resumes_too(log):
    logs.write(log, logs.plain(1200))
    command = [*COMMAND, "-", "--target", "y", "--json", "--checkpoint", "state"]
    whole = log.read_bytes()
    for data in (whole[: whole.index(b"\n", len(whole) - 5000) + 1], whole):
        done = subprocess.run(command, input=data, capture_output=True, check=True)
    assert b"Resuming after row" in done.stderr
    assert json.loads(done.stdout) == replay(log, "y").to_dict()


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_output_gives_no_traceback(closed):
    done = subprocess.run(
        [*COMMAND, "log.csv", "--target", "y", "--json"],
        capture_output=True,
        preexec_fn=lambda: os.close(closed),
    )
    if closed == 1:
        assert done.returncode == 1
        assert done.stderr.startswith(b"online-curriculum: standard output is closed")
    else:
        assert json.loads(done.stdout)["task"] == "regression"


def test_gate_settings_without_a_gate_give_a_warning(capsys):
    assert call("log.csv --target y --compare --window 5") == 0
    assert "warning" not in capsys.readouterr().err
    assert call("log.csv --target y --no-gate --window 5 --pacing root") == 0
    assert "warning: with --no-gate there is no gate to take --pacing, --window" in (
        capsys.readouterr().err
    )


@pytest.mark.slow
@posix_only
def test_a_terminal_shows_a_progress_bar():
    import termios

    terminal, its_device = os.openpty()
    termios.tcsetwinsize(its_device, (24, 80))
    subprocess.run([*COMMAND, "log.csv", "--target", "y"], stderr=its_device, check=True)
    shown = os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(its_device)
    assert b"%|" in shown
    assert b"256 rows" in shown


@pytest.mark.slow
@posix_only
def test_after_ctrl_c_the_same_command_resumes(log):
    logs.write(log, logs.plain(900))
    model = "--model tests.replay.logs:mortal --checkpoint state --checkpoint-every 100"
    arguments = f"log.csv --target y --json {model}"
    done = subprocess.run(
        [*COMMAND, *arguments.split()],
        env=os.environ | {logs.KILL_AT: "SIGINT:540", "PYTHONHASHSEED": "random"},
        capture_output=True,
        # A test run in the background inherits a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stdout) == (130, b"")
    assert done.stderr.endswith(b"interrupted; run the same command to resume\n")
    resumed = replay(log, "y", model="tests.replay.logs:mortal", checkpoint="state")
    assert resumed == replay(log, "y", model="tests.replay.logs:mortal")


@pytest.mark.parametrize("flags", [["--target", "a"], ["--time", "a", "--time", "a"]])
def test_a_flag_that_takes_one_value_is_refused_twice(flags, capsys):
    with pytest.raises(SystemExit):
        cli.main(["replay", "log.csv", "--target", "y", *flags])
    assert f"{flags[0]} is given twice" in capsys.readouterr().err


@pytest.mark.parametrize("password", ["hunter2x", "hun/ter@2x", "hunter 2x" + "x" * 60])
@pytest.mark.parametrize(
    "words",
    [
        "replay URL --target y",
        "replay log.csv --target y --predictions URL",
        "held none.ckpt --nonsense URL",
        "predict URL new.csv",
        "consume redis://broker.invalid/in --target y --checkpoint a.ckpt --predictions URL",
    ],
)
def test_an_error_does_not_repeat_a_password(words, password, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"redis://:{password}@broker.invalid/events"
    with contextlib.suppress(SystemExit):
        assert cli.main([url if word == "URL" else word for word in words.split()])
    told = capsys.readouterr().err
    assert told and "2x" not in told and "hun" not in told


@pytest.mark.parametrize("command", ["replay", "predict", "consume", "held"])
def test_the_help_says_that_a_checkpoint_can_run_code(command, capsys):
    with pytest.raises(SystemExit):
        cli.main([command, "--help"])
    assert "A checkpoint can run code" in capsys.readouterr().out


def test_a_warm_start_finds_a_model_of_ones_own_in_the_current_folder(log, monkeypatch):
    source = "from river import dummy, stats\n\n"
    source += "class Own(dummy.StatisticRegressor): ...\n"
    source += "def make(): return Own(stats.Mean())\n"
    Path("nearby.py").write_text(source)
    installed_path = [folder for folder in sys.path if folder]
    command = ["replay", str(log), "--target", "y"]
    for flags in ("--model nearby:make --checkpoint first", "--warm-start first"):
        monkeypatch.setattr(sys, "path", list(installed_path))
        assert main([*command, *flags.split()]) == 0
        del sys.modules["nearby"]
