"""The wheel's contents, the installer's checks, type information, and installs without a cache directory."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from fairseq_indic import __all__

ROOT = Path(__file__).parent.parent
SCRIPT = ROOT / "scripts" / "install.sh"
HOOK_FILES = {"fairseq_indic_compat.py", "fairseq_indic_compat.pth"}


def test_wheel_contains_exactly_the_package_and_startup_hook(tmp_path):
    for name in ("fairseq_indic", "benchmarks", "scripts"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", "MANIFEST.in", *HOOK_FILES):
        shutil.copy(ROOT / name, tmp_path)
    package = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("fairseq_indic/**/*") if path.is_file()}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--quiet"], cwd=tmp_path, check=True)
    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package | HOOK_FILES


@pytest.mark.parametrize(
    ("variable", "program", "message"),
    [
        ("PYTHON", "old-python", "old-python is Python 3.14.8"),
        ("PYTHON", "missing", "missing is not found"),
        ("CXX", "missing", "no C++ compiler"),
    ],
)
def test_installer_names_missing_tool(tmp_path, variable, program, message):
    old_python = tmp_path / "old-python"
    old_python.write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.14.8\n')
    old_python.chmod(0o755)
    environment = os.environ | {"PYTHON": sys.executable, variable: str(tmp_path / program)}
    result = subprocess.run(["bash", SCRIPT, tmp_path / "venv"], env=environment, capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "venv").exists()


def test_public_names_have_static_types(tmp_path):
    program = tmp_path / "program.py"
    program.write_text("".join(f"from fairseq_indic import {name}\nreveal_type({name})\n" for name in __all__))
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", program]
    output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert output.count('Revealed type is "def (') + output.count('Revealed type is "Overload(') == len(__all__)


def test_kernel_compiles_without_writable_cache_directory(tmp_path):
    # A regular file in place of each directory is unwritable for root too.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "kernel.py").write_text(
        "from fairseq_indic.jit import compile_kernel\n"
        "@compile_kernel()\n"
        "def double(value): return 2 * value\n"
        "print(double(21), double.stats.cache_path)\n"
    )
    environment = {"HOME": str(tmp_path / "home")}
    output = subprocess.check_output([sys.executable, tmp_path / "kernel.py"], env=environment, text=True)
    assert output == "42 None\n"
