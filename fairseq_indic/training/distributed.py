"""Distributed training: the torchrun and Slurm environments, starting local workers, and the process group.

Rank 0 plans, saves and exports. The other ranks only run the stages that it broadcasts.

Local workers are subprocesses that run this module. fairseq's launcher and `torch.multiprocessing.spawn` would
re-import the caller's `__main__`, so a script that calls `train` without a main guard would run again in each worker.
"""

__lazy_modules__ = ["fairseq.distributed.utils", "fairseq_indic.tasks.patches", "fairseq_indic.training.stage", "torch"]

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from fairseq.distributed.utils import get_global_group

from fairseq_indic.errors import UserError
from fairseq_indic.tasks.patches import configure_distributed_rank
from fairseq_indic.torchrun import read_torchrun_environment
from fairseq_indic.training.history import MetricsCallback
from fairseq_indic.training.settings import FairseqOverrides
from fairseq_indic.training.stage import DivergedError, Stage, parse_flags, run_trainer

logger = logging.getLogger(__name__)

# The other ranks wait for a stage while rank 0 plans it, which can exceed NCCL's default timeout of 10 minutes.
_STAGE_TIMEOUT = timedelta(days=1)


@dataclass(frozen=True)
class LaunchEnvironment:
    """This process's rank among those that torchrun or Slurm started. The default is a single process."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0
    spawns_local_workers: bool = True  # it is the only process on its node, so it starts one for each further GPU
    master_address: str = ""  # HOST:PORT of rank 0; empty under torchrun, which provides the rendezvous

    @classmethod
    def from_variables(cls, variables: Mapping[str, str] = os.environ) -> Self:
        """Read the environment variables of torchrun or, if they are absent, of a Slurm job step."""
        if torchrun := read_torchrun_environment(variables):
            return cls(torchrun.rank, torchrun.world_size, torchrun.local_rank, spawns_local_workers=False)
        # Not SLURM_NTASKS, which a batch script's single process also has. `srun --pty` runs a shell in one task.
        world_size = int(variables.get("SLURM_STEP_NUM_TASKS", 1))
        if world_size <= 1 or "SLURM_PTY_PORT" in variables:
            return cls()
        host = variables.get("MASTER_ADDR") or _get_first_hostname(variables["SLURM_STEP_NODELIST"])
        step_hash = 101 * int(variables["SLURM_JOB_ID"]) + int(variables["SLURM_STEP_ID"])
        port = variables.get("MASTER_PORT") or 20_000 + step_hash % 10_000
        rank, local_rank = int(variables["SLURM_PROCID"]), int(variables["SLURM_LOCALID"])
        return cls(rank, world_size, local_rank, world_size == int(variables["SLURM_STEP_NUM_NODES"]), f"{host}:{port}")


def _get_first_hostname(node_list: str) -> str:
    try:
        return subprocess.check_output(["scontrol", "show", "hostnames", node_list], text=True).split()[0]
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"scontrol could not expand {node_list}. Set MASTER_ADDR to its first host.") from error


@dataclass(frozen=True)
class DistributedContext:
    """This process's rank in the process group of a run."""

    rank: int
    world_size: int
    device_id: int | None  # CUDA device, or None on the CPU
    stage_group: Any = None  # the process group for `broadcast_stage`, once it exists

    def broadcast_stage(self, stage: Stage | None) -> Stage | None:
        """Return rank 0's `stage` on every rank. None ends the worker loop."""
        objects = [stage]
        if self.world_size > 1:
            torch.distributed.broadcast_object_list(objects, group=self.stage_group)
        return objects[0]

    def run_stage(self, stage: Stage, cfg: Any, on_metrics: MetricsCallback | None = None) -> None:
        """Run fairseq's trainer as this rank. `cfg` is the parsed `stage.arguments`, and is modified."""
        if self.world_size > 1:
            configure_distributed_rank(cfg, self.rank, self.world_size, self.device_id or 0)
        else:
            cfg.distributed_training.distributed_world_size = 1
        run_trainer(stage, cfg, on_metrics)

    def run_worker_loop(self) -> None:
        """Run each stage that rank 0 broadcasts."""
        while stage := self.broadcast_stage(None):
            with suppress(DivergedError):  # rank 0 handles it
                self.run_stage(stage, parse_flags(stage.arguments))


@contextmanager
def start_distributed_workers(
    environment: LaunchEnvironment, overrides: FairseqOverrides
) -> Iterator[DistributedContext]:
    """Start this node's worker processes, if any, and join the process group. The workers stop on exit.

    Args:
        environment: The processes that an external launcher has started.
        overrides: The user's `--cpu` and `--distributed-world-size`.
    """
    gpu_count = 0 if overrides.cpu else torch.cuda.device_count()
    local_world_size = _get_local_world_size(environment, overrides.distributed_world_size, gpu_count)
    context = DistributedContext(
        rank=environment.rank * local_world_size,
        world_size=environment.world_size * local_world_size,
        device_id=environment.local_rank % gpu_count if gpu_count else None,
    )
    if context.world_size == 1:
        yield context
        return
    with ExitStack() as stack:
        init_method = f"tcp://{environment.master_address}" if environment.master_address else "env://"
        if environment.world_size == 1:  # a file store opens no port to other machines
            init_method = Path(stack.enter_context(TemporaryDirectory()), "rendezvous").as_uri()
        if local_world_size > 1:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(max(1, torch.get_num_threads() // local_world_size))
        for local_rank in range(1, local_world_size):
            worker = replace(context, rank=context.rank + local_rank, device_id=local_rank if gpu_count else None)
            stack.enter_context(_spawn_worker(worker, init_method))
        if context.rank == 0:
            logger.info("Waiting until all %d processes have started.", context.world_size)
        context = stack.enter_context(_init_process_group(context, init_method))
        yield context
        if context.rank == 0:
            context.broadcast_stage(None)


def _get_local_world_size(environment: LaunchEnvironment, requested_world_size: int, gpu_count: int) -> int:
    if not environment.spawns_local_workers:
        return 1
    if environment.world_size > 1 or not requested_world_size:
        return max(1, gpu_count)
    if requested_world_size < 1 or 0 < gpu_count < requested_world_size:
        valid_range = f"in [1, {gpu_count}], the number of GPUs" if gpu_count else "positive"
        raise UserError(f"--distributed-world-size must be {valid_range}, but is {requested_world_size}.")
    return requested_world_size


@contextmanager
def _init_process_group(context: DistributedContext, init_method: str) -> Iterator[DistributedContext]:
    """Join the process group, and yield `context` with its `stage_group`."""
    if context.device_id is not None:
        torch.cuda.set_device(context.device_id)
    if init_method.startswith("file:") and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    backend = "gloo" if context.device_id is None else "nccl"
    group_cache = vars(get_global_group)  # in which fairseq would keep the destroyed group
    torch.distributed.init_process_group(backend, init_method, rank=context.rank, world_size=context.world_size)
    try:
        context = replace(context, stage_group=torch.distributed.new_group(timeout=_STAGE_TIMEOUT))
        context.broadcast_stage(None)  # NCCL connects at a group's first use, under the default timeout
        yield context
    except RuntimeError as error:
        if "gloo" not in str(error) and not isinstance(error, torch.distributed.DistError):
            raise
        raise UserError("Another rank of this run has exited. See its output, then run again to resume.") from error
    finally:
        torch.distributed.destroy_process_group()
        group_cache.clear()


def _spawn_worker(context: DistributedContext, init_method: str) -> subprocess.Popen[bytes]:
    """Start a worker that exits when its stdin closes: at the end of the `with` block, or when this process dies.

    It runs in a new session, so that only this process receives Ctrl-C.
    """
    command = [sys.executable, "-m", __name__, json.dumps(asdict(context)), init_method]
    variables = {**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads())}
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, start_new_session=True)


def _run_worker_process(context_json: str, init_method: str) -> None:
    def exit_on_stdin_close() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=exit_on_stdin_close, daemon=True).start()
    context = DistributedContext(**json.loads(context_json))
    try:
        with _init_process_group(context, init_method) as member:
            member.run_worker_loop()
    except UserError:
        sys.exit(2)  # rank 0 reports the same error


if __name__ == "__main__":
    _run_worker_process(*sys.argv[1:])
