"""Installs the start-up hook, which pyproject.toml cannot express. The metadata is in pyproject.toml."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

STARTUP_HOOK = "fairseq_indic_compat.pth"


class BuildWithStartupHook(build_py):
    """Puts `STARTUP_HOOK` at the root of the wheel, regular or editable, so that it lands in site-packages."""

    def run(self) -> None:
        super().run()
        wheel_root = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file(STARTUP_HOOK, str(Path(wheel_root, STARTUP_HOOK)))


setup(cmdclass={"build_py": BuildWithStartupHook})
