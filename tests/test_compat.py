"""The patches to fairseq, each in a new interpreter outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import fairseq_indic

PACKAGE_DIRECTORY = Path(fairseq_indic.__file__).parent
LOAD_PLUGIN = """
import argparse, sys
from fairseq import tasks, utils
utils.import_user_module(argparse.Namespace(user_dir=sys.argv[1]))
assert "indic_translation" in tasks.TASK_REGISTRY
print(sys.modules["fairseq_indic"].__path__[0])
"""


def run_python(program, *arguments, directory):
    command = [sys.executable, "-P", "-c", program, *map(str, arguments)]
    return subprocess.check_output(command, cwd=directory, text=True).strip()


def test_startup_hook_imports_no_other_module(tmp_path):
    modules = set(run_python("import sys; print(*sys.modules)", directory=tmp_path).split())
    assert "fairseq_indic_compat" in modules
    assert not modules & {"fairseq_indic", "fairseq", "torch", "typing", "pkgutil"}


def test_stock_fairseq_parses_optional_flags_and_leaks_no_substitute(tmp_path):
    program = """
import dataclasses, gc, sys
freeze_count = gc.get_freeze_count()
import fairseq.models.model_utils, torch
from fairseq import options
arguments = options.parse_args_and_arch(options.get_training_parser(), ["data", "--arch=lstm", "--max-tokens=7"])
print(repr(arguments.max_tokens), hasattr(dataclasses, "_MISSING_TYPE"), hasattr(torch.jit, "script"))
print("sklearn" in sys.modules, gc.isenabled(), gc.get_freeze_count() - freeze_count)
"""
    assert run_python(program, directory=tmp_path) == "7 False False\nFalse True 0"


def test_user_dir_ignores_unrelated_directory_of_the_same_name(tmp_path):
    (tmp_path / "fairseq_indic").mkdir()
    assert run_python(LOAD_PLUGIN, "fairseq_indic", directory=tmp_path) == str(PACKAGE_DIRECTORY)


def test_user_dir_loads_second_copy_unless_package_is_imported(tmp_path):
    copy = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "copy" / "fairseq_indic")
    assert run_python(LOAD_PLUGIN, copy, directory=tmp_path) == str(copy)
    assert run_python("import fairseq_indic" + LOAD_PLUGIN, copy, directory=tmp_path) == str(PACKAGE_DIRECTORY)
