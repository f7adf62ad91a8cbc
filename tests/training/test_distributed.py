"""Two ranks over gloo on loopback, launched as by torchrun, as by srun, and by `train` itself."""

import os
import socket
import subprocess
import sys
from datetime import timedelta
from unittest.mock import Mock

import pytest
import torch

from fairseq_indic.errors import UserError
from fairseq_indic.training.distributed import DistributedContext, LaunchEnvironment, _init_process_group

FLAGS = (
    "--cpu --distributed-world-size 2 --encoder-layers 1 --decoder-layers 1 --embed-dim 32 --ffn-dim 32 "
    "--attention-heads 2 --max-tokens 1500 --max-update 24 --save-interval-updates 8 --chrf-sentences 5"
)
# The real command, instrumented to save each rank's weights and first batch, and to kill rank 1 at a given update.
INSTRUMENTED_MAIN = """
import os, sys, torch
from fairseq.trainer import Trainer
from fairseq_indic.cli.main import main

train_step, directory, kill_update = Trainer.train_step, sys.argv.pop(1), int(sys.argv.pop(1))
batches = []

def instrumented_step(trainer, samples):
    rank = trainer.data_parallel_rank
    if rank == 1 and trainer.get_num_updates() == kill_update:
        os._exit(9)
    log = train_step(trainer, samples)
    batches.append(samples[0]["id"].tolist() if samples[0] else [])
    torch.save((trainer.get_model().state_dict(), batches[0]), f"{directory}/{rank}.pt")
    return log

Trainer.train_step = instrumented_step
main()
"""
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
SINGLE_RANK_VARIABLES = {"RANK": "0", "WORLD_SIZE": "1"}


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def run_two_ranks(command, get_variables):
    port = find_free_port()
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    processes = [
        subprocess.Popen(
            command, env=ENVIRONMENT | rendezvous | get_variables(str(rank)), stderr=subprocess.PIPE, text=True
        )
        for rank in range(2)
    ]
    return [(process.communicate(timeout=300)[1], process.returncode) for process in processes]


def get_torchrun_variables(rank):
    return {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2"}


def get_srun_variables(rank):
    job = {"JOB_ID": "7", "STEP_ID": "0", "STEP_NUM_TASKS": "2", "STEP_NUM_NODES": "2", "PROCID": rank, "LOCALID": "0"}
    return {f"SLURM_{name}": value for name, value in job.items()}


def test_two_ranks_keep_equal_weights_and_resume(prepared, tmp_path):
    def build_arguments(out):
        return ["train", str(prepared(factors="none")), "--out", str(tmp_path / out), "--", *FLAGS.split()]

    command = [sys.executable, "-c", INSTRUMENTED_MAIN, str(tmp_path)]
    (log, status), (_, worker_status) = run_two_ranks(
        [*command, "11", *build_arguments("interrupted")], get_torchrun_variables
    )
    assert (status, worker_status) == (2, 9) and "Another rank of this run has exited" in log

    single_rank = subprocess.run(
        [*command, "-1", *build_arguments("interrupted")],
        env=ENVIRONMENT | SINGLE_RANK_VARIABLES,
        capture_output=True,
        text=True,
    )
    assert single_rank.returncode == 2 and "started with world size 2" in single_rank.stderr

    (log, status), (worker_log, worker_status) = run_two_ranks(
        [*command, "-1", *build_arguments("interrupted")], get_srun_variables
    )
    assert (status, worker_status) == (0, 0) and "Resuming" in log and "Update" not in worker_log, log
    (first, first_batch), (second, second_batch) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first_batch and second_batch and not set(first_batch) & set(second_batch)

    subprocess.run(
        [sys.executable, "-m", "fairseq_indic", *build_arguments("uninterrupted")],
        env=ENVIRONMENT,
        check=True,
        timeout=600,
    )
    expected = torch.load(tmp_path / "uninterrupted/checkpoints/checkpoint_last.pt")["model"]
    torch.testing.assert_close(first, expected, rtol=0, atol=0)


def test_fairseq_train_uses_gloo_under_torchrun_without_a_gpu(monkeypatch):
    from fairseq.distributed import utils

    from fairseq_indic.training.stage import parse_flags

    for name, value in get_torchrun_variables("1").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(utils, "distributed_main", lambda _, main, cfg, options: main(cfg.distributed_training))
    configs = []
    utils.call_main(parse_flags(["data", "--cpu", "--task", "indic_translation", "--arch", "luong"]), configs.append)
    assert [
        (config.distributed_rank, config.distributed_world_size, config.distributed_backend) for config in configs
    ] == [(1, 2, "gloo")]


def test_stage_broadcast_outlasts_the_default_timeout(tmp_path, monkeypatch):
    with _init_process_group(DistributedContext(0, 1, None), (tmp_path / "store").as_uri()) as context:
        monkeypatch.setattr(torch.distributed, "broadcast_object_list", broadcast := Mock())
        DistributedContext(0, 2, None, context.stage_group).broadcast_stage(None)
        backend = broadcast.call_args.kwargs["group"]._get_backend(torch.device("cpu"))
        assert backend.options._timeout >= timedelta(hours=12)


def test_launch_environment_is_single_process_without_a_slurm_step():
    assert LaunchEnvironment.from_variables({"SLURM_NTASKS": "8", "SLURM_PROCID": "0"}) == LaunchEnvironment()
    assert (
        LaunchEnvironment.from_variables({**get_srun_variables("0"), "SLURM_PTY_PORT": "4000"}) == LaunchEnvironment()
    )


def test_launch_environment_resolves_the_first_slurm_host(tmp_path, monkeypatch):
    step = get_srun_variables("5") | {
        "SLURM_STEP_NUM_TASKS": "8",
        "SLURM_LOCALID": "1",
        "SLURM_STEP_NODELIST": "node[3-4]",
    }
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="MASTER_ADDR"):
        LaunchEnvironment.from_variables(step)
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho node3; echo node4\n")
    (tmp_path / "scontrol").chmod(0o755)
    assert LaunchEnvironment.from_variables(step) == LaunchEnvironment(
        5, 8, 1, spawns_local_workers=False, master_address="node3:20707"
    )


def test_train_spawns_workers_from_a_script_without_a_main_guard(prepared, tmp_path):
    arguments = f"{str(prepared(factors='none'))!r}, {str(tmp_path / 'model')!r}"
    flags = (*FLAGS.split(), "--max-update", "1", "--chrf-sentences", "0")
    script = f"from fairseq_indic import TrainSettings, train\ntrain({arguments}, TrainSettings(fairseq_flags={flags}))"
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    result = subprocess.run([sys.executable, tmp_path / "script.py"], env=ENVIRONMENT, capture_output=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert not result.stdout  # fairseq_cli would configure the root logger to print there
    cfg = torch.load(tmp_path / "model/checkpoints/checkpoint_last.pt")["cfg"]
    assert cfg["distributed_training"]["distributed_world_size"] == 2
