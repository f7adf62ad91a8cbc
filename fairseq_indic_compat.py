"""Patches that let fairseq-fixed 0.12.3.1 run on Python 3.15 and torch 2.16, and start sooner.

`fairseq-train` imports fairseq before it reads `--user-dir`, so the plugin cannot apply them. Instead, the installed
`fairseq_indic_compat.pth` calls `install_import_hook` at interpreter start-up. This module therefore lies outside the
package, and at module level imports only what the interpreter has already loaded. A `.start` file (PEP 829) would
import pkgutil and re, which makes every program in the environment start about 70% slower.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    type Executor = Callable[[ModuleType], None]

_PACKAGE = "fairseq_indic"
_HOST_PACKAGES = (_PACKAGE, "fairseq", "fairseq_cli")


def install_import_hook() -> None:
    """Register the finder that patches fairseq's modules. Calling it again has no effect."""
    if _PatchingFinder not in sys.meta_path:
        sys.meta_path.insert(0, _PatchingFinder)


class _PatchingFinder:
    """Finds the modules in `_PATCHES` as usual, and wraps their execution."""

    @classmethod
    def find_spec(cls, name: str, path: "Sequence[str] | None", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _PATCHES:
            return None
        if not name.startswith("fairseq") and not any(package in sys.modules for package in _HOST_PACKAGES):
            return None  # another program in the environment imports torch
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path, target)
        if spec is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: _PATCHES[name](module, execute)
        return spec


def _execute_with_attribute(module: "ModuleType", execute: "Executor", owner: object, name: str, value: object) -> None:
    """Execute `module` while `owner.name` exists, so that no other library sees the substitute."""
    if hasattr(owner, name):
        execute(module)
        return
    setattr(owner, name, value)
    try:
        execute(module)
    finally:
        delattr(owner, name)


def _patch_missing_type(module: "ModuleType", execute: "Executor") -> None:
    """dataclass/configs.py:8 and dataclass/utils.py:12 import `dataclasses._MISSING_TYPE`, which 3.15 removed."""
    import dataclasses

    _execute_with_attribute(module, execute, dataclasses, "_MISSING_TYPE", type(dataclasses.MISSING))


def _patch_optional_fields(module: "ModuleType", execute: "Executor") -> None:
    """dataclass/utils.py:45 recognizes `Optional[X]` by its text, which is `X | None` since Python 3.14."""
    from types import NoneType
    from typing import get_args

    _patch_missing_type(module, execute)
    interpret_upstream = module.interpret_dc_type

    def interpret_dc_type(field_type: "Any") -> "Any":
        members = get_args(field_type)
        return members[0] if NoneType in members else interpret_upstream(field_type)

    vars(module)["interpret_dc_type"] = interpret_dc_type


def _patch_jit_script(module: "ModuleType", execute: "Executor") -> None:
    """models/model_utils.py:12, 24, 36, 57 and 62 use the decorator `torch.jit.script`, which torch 2.16 removed."""
    import torch

    _execute_with_attribute(module, execute, torch.jit, "script", lambda function: function)


def _patch_user_dir(module: "ModuleType", execute: "Executor") -> None:
    """utils.py:468 misses an editable install, and utils.py:489 skips or rejects a package that is already imported."""
    execute(module)
    import_upstream = module.import_user_module

    def import_user_module(args: "Namespace") -> None:
        from importlib import import_module
        from pathlib import Path

        path = Path(getattr(args, "user_dir", None) or "")
        names_plugin = path.name == _PACKAGE and (path.is_dir() or path == Path(_PACKAGE))
        if names_plugin and (_PACKAGE in sys.modules or not (path / "tasks").is_dir()):
            import_module(f"{_PACKAGE}.tasks")
        else:
            import_upstream(args)

    vars(module)["import_user_module"] = import_user_module


def _patch_seeding(module: "ModuleType", execute: "Executor") -> None:
    """utils.py:624 seeds absent devices at every update, and torch formats a stack trace for each of them."""
    import torch

    _patch_user_dir(module, execute)
    initialize_upstream = module.set_torch_seed.__init__

    def initialize(self: "Any", seed: int) -> None:
        if module.xm is not None or torch.accelerator.is_available():
            initialize_upstream(self, seed)
        else:
            self.rng_state = module.get_rng_state()
            torch.default_generator.manual_seed(seed)

    module.set_torch_seed.__init__ = initialize


def _patch_root_logger(module: "ModuleType", execute: "Executor") -> None:
    """models/wav2vec/wav2vec2_classification.py:25 sets the root logger to DEBUG, also for callers of our API."""
    if _PACKAGE not in sys.modules:  # fairseq's own commands keep their logging
        execute(module)
        return
    from fairseq_indic.root_logger import preserve_root_logger

    with preserve_root_logger():
        execute(module)


def _execute_without_collection(module: "ModuleType", execute: "Executor") -> None:
    """Importing torch and fairseq creates a million objects. Garbage collection would traverse them many times."""
    import gc

    if not gc.isenabled():
        execute(module)
        return
    gc.disable()
    try:
        execute(module)
    finally:
        gc.enable()
    # A command also exempts them from later collections, and so exits sooner. Frozen triton would report leaks then.
    if "triton" not in sys.modules and any(name in sys.modules for name in (f"{_PACKAGE}.cli.main", "fairseq_cli")):
        gc.freeze()


def _patch_package(module: "ModuleType", execute: "Executor") -> None:
    _execute_without_collection(module, lambda module: _patch_root_logger(module, execute))


def _patch_eager_imports(module: "ModuleType", execute: "Executor") -> None:
    """tasks/audio_classification.py:19 and criterions/sentence_prediction.py:13 take a second to import metrics."""
    vars(module)["__lazy_modules__"] = ["scipy.stats", "sklearn", "sklearn.metrics"]
    execute(module)


_PATCHES = {
    "torch": _execute_without_collection,
    "torch._dynamo": _execute_without_collection,
    "fairseq": _patch_package,
    "fairseq.criterions.sentence_prediction": _patch_eager_imports,
    "fairseq.tasks.audio_classification": _patch_eager_imports,
    "fairseq.dataclass.configs": _patch_missing_type,
    "fairseq.dataclass.utils": _patch_optional_fields,
    "fairseq.models.model_utils": _patch_jit_script,
    "fairseq.utils": _patch_seeding,
}
