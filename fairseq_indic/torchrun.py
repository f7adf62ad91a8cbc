"""Read the environment variables that torchrun sets for each process of a distributed run."""

import os
from collections.abc import Mapping
from typing import NamedTuple


class TorchrunEnvironment(NamedTuple):
    rank: int
    world_size: int
    local_rank: int


def read_torchrun_environment(variables: Mapping[str, str] = os.environ) -> TorchrunEnvironment | None:
    """Return RANK, WORLD_SIZE and LOCAL_RANK (default 0) from `variables`, or None unless the first two are set."""
    if "RANK" not in variables or "WORLD_SIZE" not in variables:
        return None
    return TorchrunEnvironment(
        int(variables["RANK"]), int(variables["WORLD_SIZE"]), int(variables.get("LOCAL_RANK", 0))
    )
