import dis
import importlib
import os
import pkgutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import online_curriculum

PROGRAM = """
import sys
import online_curriculum
assert "numba" not in sys.modules
from online_curriculum._compiling import compiled
import other

def answer():
    return other.ANSWER

print(compiled(answer, uses=[other.__file__])())
"""

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "other.py").write_text("ANSWER = 1")
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(**more):
        """What it printed, and whether it said that it was compiling."""
        command = [sys.executable, "-B", tmp_path / "program.py"]
        done = subprocess.run(command, env=environment | more, capture_output=True, check=True)
        return int(done.stdout), b"Compiling" in done.stderr

    return run


def test_it_compiles_again_only_after_damage_or_a_change(run, tmp_path):
    assert run() == (1, True)
    for kind in ("*.nbi", "*.nbc"):
        [file] = tmp_path.rglob(kind)
        file.write_bytes(file.read_bytes()[:40])
        assert run() == (1, True)
    assert run() == (1, False)
    (tmp_path / "other.py").write_text("ANSWER = 22")
    assert run() == (22, True)


def test_it_works_where_no_folder_can_be_written_to(run, tmp_path):
    (file := tmp_path / "__pycache__").touch()
    assert run(HOME=str(file), XDG_CACHE_HOME=str(file)) == (1, True)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
def test_compiled_code_runs_from_a_zip(tmp_path):
    package = Path(online_curriculum.__file__).parent
    with zipfile.ZipFile(tmp_path / "library.zip", "w") as archive:
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    program = (
        "import sys; sys.path.insert(0, 'library.zip'); from online_curriculum import models;"
        "model = models.BlendRegressor(); model.learn_one({'a': 1.0}, 2.0);"
        "print('library.zip' in models.__file__, model.predict_one({'a': 1.0}))"
    )
    cached = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=cached, capture_output=True
    )
    assert done.stdout.split() == [b"True", b"2.0"], done.stderr


def dispatchers(module):
    return {n: f for n, f in vars(module).items() if isinstance(f, Dispatcher)}


def test_no_compiled_code_calls_a_function_that_is_cached_on_its_own():
    kernels = ["_fast._kernels", "_fast._series_kernel", "learners._margins", "_alerts._records"]
    for package in ("models._blend", "models._seasonal"):
        path = importlib.import_module(f"online_curriculum.{package}").__path__
        kernels += [f"{package}.{found.name}" for found in pkgutil.iter_modules(path)]
    calls = [
        (caller, name)
        for module in (importlib.import_module(f"online_curriculum.{name}") for name in kernels)
        for caller, function in dispatchers(module).items()
        for name in {
            op.argval for op in dis.Bytecode(function.py_func) if op.opname == "LOAD_GLOBAL"
        }
        if name in dispatchers(module) and dispatchers(module)[name].stats.cache_path
    ]
    assert calls == []
