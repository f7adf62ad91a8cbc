"""Write constraints.txt: the installed version of everything that the project, its extras and its build need."""

import sys
import tomllib
from importlib.metadata import PackageNotFoundError, distribution
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
BUILD_TOOLS = ["pip", "setuptools", "wheel", "cython"]
CHOSEN_BY_TORCH = ("nvidia-", "cuda-", "triton")  # these differ between its builds


def collect_installed_versions(requirements: list[str]) -> dict[str, str]:
    versions: dict[str, str] = {}
    visited = set()
    pending = [(line, "") for line in requirements]
    while pending:
        line, parent_extra = pending.pop()
        requirement = Requirement(line)
        name = canonicalize_name(requirement.name)
        applies = requirement.marker is None or requirement.marker.evaluate({"extra": parent_extra})
        if not applies or name.startswith(CHOSEN_BY_TORCH):
            continue
        try:
            package = distribution(name)
        except PackageNotFoundError:
            sys.exit(f"{name} is not installed, so it has no version to pin. Install it first.")
        versions[name] = Version(package.version).public  # 2.13.0 admits 2.13.0+cpu and the CUDA builds alike
        for extra in ("", *requirement.extras):
            if (name, extra) not in visited:
                visited.add((name, extra))
                pending += [(line, extra) for line in package.requires or ()]
    return versions


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = chain.from_iterable(project["optional-dependencies"].values())
    versions = collect_installed_versions([*BUILD_TOOLS, *project["dependencies"], *extras])
    pins = [f"{name}=={version}\n" for name, version in sorted(versions.items()) if name != project["name"]]
    (ROOT / "constraints.txt").write_text("".join(["# Written by `make pins`.\n", *pins]), encoding="utf-8")


if __name__ == "__main__":
    main()
