"""Training a neural model on rank 0: the plan, the likelihood stage, the minimum-risk stage and the export."""

import logging
import math
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_indic.conversion.export import write_model_directory
from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import BEST_CHECKPOINT, CHECKPOINTS_DIRECTORY, ModelManifest
from fairseq_indic.formats.portability import remove_absolute_paths
from fairseq_indic.io.atomic import write_atomically
from fairseq_indic.optim.budget_schedule import Budget
from fairseq_indic.tasks.loading import load_checkpoints
from fairseq_indic.training.convergence import describe_missing_training
from fairseq_indic.training.distributed import DistributedContext, LaunchEnvironment, start_distributed_workers
from fairseq_indic.training.fine_tuning import INITIAL_MODEL_PLACEHOLDER
from fairseq_indic.training.fine_tuning_data import FINE_TUNING_DATA, prepare_fine_tuning_data
from fairseq_indic.training.history import MetricsCallback, read_history, write_training_report
from fairseq_indic.training.model_selection import export_fine_tuned_model
from fairseq_indic.training.planning import INITIAL_CHECKPOINT, MODEL_DIRECTORY_PLACEHOLDER, plan_continuation, plan_run
from fairseq_indic.training.recipes import build_minimum_risk_options, format_flags
from fairseq_indic.training.run_directory import RunState, TrainingJob
from fairseq_indic.training.stage import CheckpointState, DivergedError, Stage, parse_flags, remove_unknown_flags

logger = logging.getLogger(__name__)

COOLDOWN_FRACTION = 0.3  # of the updates of an open-ended run
_MINIMUM_RISK_DIRECTORY = Path(CHECKPOINTS_DIRECTORY, "reward")
_PROCESS_OVERHEAD_SECONDS = 1.5  # interpreter startup, and unloading torch at exit


def train_neural_model(job: TrainingJob, environment: LaunchEnvironment, on_metrics: MetricsCallback | None) -> None:
    """Run or resume every stage of `job`, then export the best checkpoint."""
    if job.initial_model:
        job = replace(job, corpus=prepare_fine_tuning_data(job, job.initial_model))
    with start_distributed_workers(environment, job.settings.overrides) as distributed:
        runner = _StageRunner(job, distributed, on_metrics)
        runner.run_stages()
    _export_best_checkpoint(job, replace(runner.manifest, training=remove_absolute_paths(runner.manifest.training)))
    if not job.initial_model:  # fine-tuning needs few updates
        state, history = CheckpointState.load(runner.checkpoint_directory), read_history(job.model_directory)
        if message := describe_missing_training(history, job.settings, state.updates, state.elapsed_seconds):
            logger.warning("%s", message)


class _StageRunner:
    """Runs the stages of a job in order, and saves the `RunState` in the manifest before each of them."""

    def __init__(self, job: TrainingJob, distributed: DistributedContext, on_metrics: MetricsCallback | None) -> None:
        self.job, self.distributed, self.on_metrics = job, distributed, on_metrics
        self.manifest = ModelManifest.load(job.model_directory)
        self.state = RunState.from_manifest(self.manifest)
        self.checkpoint_directory = job.model_directory / CHECKPOINTS_DIRECTORY

    def run_stages(self) -> None:
        job, world_size = self.job, self.distributed.world_size
        if not self.state.flags:
            if self.state.previous_flags:
                self.state, decoding = plan_continuation(job, self.state, world_size), self.manifest.decoding
            else:
                self.state, decoding = plan_run(job, self.state.request, world_size)
            self.manifest = replace(self.manifest, decoding=decoding)
            self._save_state()
        state = self.state
        if state.processes not in (None, world_size):
            raise UserError(
                f"The run in {job.model_directory} started with world size {state.processes} (one process per GPU), "
                f"but the world size is now {world_size}. Resume with the same world size, or choose another --out."
            )
        if state.reward_flags is None:
            cfg = self._run_likelihood_stage()
            if job.settings.reward:
                state.reward_flags = self._build_minimum_risk_flags(cfg, job.settings.reward)
                self._save_state()
        if state.reward_flags:
            self._run_minimum_risk_stage(state.reward_flags)

    def _save_state(self) -> None:
        self.manifest = replace(self.manifest, training=self.state.to_dict())
        self.manifest.save(self.job.model_directory)

    def _run_likelihood_stage(self) -> Any:
        """Train on the references, with a cooldown after early stopping. Returns fairseq's configuration."""
        cfg = self._run_stage(self.state.flags, self.checkpoint_directory)
        if not any(Budget.from_config(cfg.optimization)) and cfg.lr_scheduler._name == "budget":
            logger.info("Validation has stopped improving. Decaying the learning rate to finish.")
            max_update = math.ceil(CheckpointState.load(self.checkpoint_directory).updates / (1 - COOLDOWN_FRACTION))
            self.state.flags += format_flags({"max-update": max_update, "cooldown": COOLDOWN_FRACTION, "patience": 0})
            self._save_state()
            self._run_stage(self.state.flags, self.checkpoint_directory)
        if cfg.checkpoint.keep_interval_updates == 1:  # any other value is the user's request to keep them
            for path in self.checkpoint_directory.glob("checkpoint_[0-9]*_[0-9]*.pt"):
                path.unlink()
        return cfg

    def _build_minimum_risk_flags(self, likelihood_cfg: Any, reward: str) -> list[str]:
        updates = CheckpointState.load(self.checkpoint_directory).updates
        options = build_minimum_risk_options(likelihood_cfg, reward, updates, self.state.reward_seconds)
        flags = format_flags({**options, "finetune-from-model": f"{MODEL_DIRECTORY_PLACEHOLDER}/{BEST_CHECKPOINT}"})
        return [*remove_unknown_flags(self.job.corpus.path, self.state.flags, flags), *flags]

    def _run_minimum_risk_stage(self, flags: list[str]) -> None:
        """Fine-tune on the reward. The result replaces the best checkpoint only if its validation score is better."""
        baseline = CheckpointState.load(self.checkpoint_directory)
        stage_directory = self.job.model_directory / _MINIMUM_RISK_DIRECTORY
        logger.info("Fine-tuning on sentence %s.", self.job.settings.reward)
        try:
            cfg = self._run_stage(flags, stage_directory, update_offset=baseline.updates)
        except DivergedError:
            logger.info("The minimum-risk stage diverged. Keeping the previous checkpoint.")
            return
        difference = CheckpointState.load(stage_directory).best_score - baseline.best_score
        if difference > 0 if cfg.checkpoint.maximize_best_checkpoint_metric else difference < 0:
            with write_atomically(self.job.model_directory / BEST_CHECKPOINT) as temporary_path:
                shutil.copyfile(stage_directory / BEST_CHECKPOINT.name, temporary_path)
        else:
            logger.info("The minimum-risk stage did not improve validation. Keeping the previous checkpoint.")

    def _run_stage(self, stored_flags: list[str], save_directory: Path, update_offset: int = 0) -> Any:
        """Run fairseq's trainer unless the stage's budget is already spent. Returns fairseq's configuration."""
        data, model_directory = str(self.job.corpus.path), self.job.model_directory
        flags = [flag.replace(MODEL_DIRECTORY_PLACEHOLDER, str(model_directory)) for flag in stored_flags]
        flags = [str(self.job.settings.init) if flag == INITIAL_MODEL_PLACEHOLDER else flag for flag in flags]
        flags += ["--save-dir", str(save_directory)]
        checkpoint = CheckpointState.load(save_directory)
        stage = Stage((data, *flags), model_directory, checkpoint.elapsed_seconds, update_offset)
        cfg = parse_flags(stage.arguments)
        # fairseq would take one more update before it detects that a restored run is complete.
        budget = Budget.from_config(cfg.optimization)
        is_complete = budget.compute_fraction_used(checkpoint.updates, 0, checkpoint.elapsed_seconds) >= 1
        is_complete |= 0 < cfg.checkpoint.patience <= checkpoint.stale_validations
        if not (is_complete and (save_directory / BEST_CHECKPOINT.name).exists()):
            logger.info("%s", shlex.join(["fairseq-train", data, "--user-dir", "fairseq_indic", *flags]))
            self.distributed.broadcast_stage(stage)
            self.distributed.run_stage(stage, cfg, self.on_metrics)
        return cfg


def _export_best_checkpoint(job: TrainingJob, manifest: ModelManifest) -> None:
    corpus, directory, minutes = job.corpus, job.model_directory, job.settings.minutes
    write_training_report(directory, f"{corpus.source_language} to {corpus.target_language}, preset {job.preset}")
    deadline = math.inf if minutes is None else job.start_time + 60 * minutes - _PROCESS_OVERHEAD_SECONDS
    if job.initial_model:
        export_fine_tuned_model(job, job.initial_model, manifest, deadline)
    else:
        (model,), task = load_checkpoints([directory / BEST_CHECKPOINT], corpus.path)
        chrf = write_model_directory(model, task, corpus, directory, manifest, deadline=deadline)
        if chrf is not None:
            logger.info("With beam search, chrF++ on a sample of the validation set is %.1f.", chrf)
    (directory / INITIAL_CHECKPOINT).unlink(missing_ok=True)
    for name in (_MINIMUM_RISK_DIRECTORY, FINE_TUNING_DATA):
        shutil.rmtree(directory / name, ignore_errors=True)
