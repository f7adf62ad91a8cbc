"""GPU behaviour on a CPU: allocation failures are injected, and float16 runs under the CPU's autocast."""

from types import SimpleNamespace

import pytest
import torch
from fairseq import optim
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.optim.fp16_optimizer import FP16Optimizer

from fairseq_indic.errors import UserError
from fairseq_indic.tasks import batch_runner, precision
from fairseq_indic.tasks.batch_runner import count_padded_tokens, estimate_bytes_per_token
from fairseq_indic.tasks.translation import IndicTranslationTask
from fairseq_indic.training.stage import parse_flags

TRANSFORMER = "--arch indic_transformer_small --encoder-layers 1 --decoder-layers 1 --embed-dim 32 --ffn-dim 128 "
TRANSFORMER += "--attention-heads 2 --dropout 0"
RECURRENT = "--arch sun_tran --embed-dim 8 --hidden-size 8 --encoder-dropout 0 --decoder-dropout 0"
STOCK_LSTM = "--arch lstm --encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8 --dropout 0"


class StepFixture:
    """A task, a model and one batch of 12 sentences. Batches above `max_tokens` raise torch's CUDA error."""

    def __init__(self, data, flags):
        self.cfg = parse_flags([str(data), *f"--task indic_translation --optimizer muon {flags}".split()])
        self.task = IndicTranslationTask.setup_task(self.cfg.task)
        torch.manual_seed(0)
        self.model = self.task.build_model(self.cfg.model)
        self.criterion = self.task.build_criterion(self.cfg.criterion)
        self.optimizer = optim.build_optimizer(self.cfg.optimizer, self.model.parameters())
        self.task.load_dataset("valid")
        self.sample = self.task.dataset("valid").collater(range(12))
        self.max_tokens, self.batch_sizes = 10**6, []

    def compute_loss(self, model, sample):
        self.batch_sizes.append(count_padded_tokens(sample))
        loss, sample_size, logging_output = self.criterion(model, sample)
        if self.batch_sizes[-1] > self.max_tokens:
            if loss.requires_grad:
                loss.backward()  # a failure during the backward pass leaves gradients behind
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return loss, sample_size, logging_output

    def compute_gradient(self, step_count=1):
        self.model.zero_grad()
        for _ in range(step_count):
            *_, self.logging_output = self.task.train_step(
                self.sample, self.model, self.compute_loss, self.optimizer, 0
            )
        self.logging_output = {key: float(value) for key, value in self.logging_output.items()}
        return torch.cat([weight.grad.flatten() for weight in self.model.parameters() if weight.grad is not None])


@pytest.fixture
def build_step(prepared):
    def build(model=TRANSFORMER, precision="fp32"):
        return StepFixture(prepared(factors="none"), f"{model} --precision {precision}")

    return build


def compute_relative_error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize("model", [TRANSFORMER, RECURRENT, STOCK_LSTM], ids=["transformer", "recurrent", "stock"])
def test_split_batch_has_gradient_and_metrics_of_whole_batch(build_step, model):
    step = build_step(model)
    expected, expected_log = step.compute_gradient(), step.logging_output
    step.max_tokens = count_padded_tokens(step.sample) // 5
    assert compute_relative_error(step.compute_gradient(), expected) < 1e-5
    assert step.logging_output == pytest.approx(expected_log)
    step.batch_sizes.clear()
    step.compute_gradient()
    assert max(step.batch_sizes) <= step.max_tokens  # the limit persists


def test_failed_batch_keeps_accumulated_gradient(build_step):
    step = build_step()
    expected = 2 * step.compute_gradient()
    step.max_tokens = count_padded_tokens(step.sample) - 1
    step.task.train_step(step.sample, step.model, step.compute_loss, step.optimizer, 0)
    assert (
        compute_relative_error(torch.cat([weight.grad.flatten() for weight in step.model.parameters()]), expected)
        < 1e-5
    )


def test_validation_batch_is_split(build_step):
    step = build_step(f"{TRANSFORMER} --chrf-sentences 20")
    *_, expected = step.task.valid_step(step.sample, step.model, step.compute_loss)
    step.max_tokens = count_padded_tokens(step.sample) - 1
    *_, actual = step.task.valid_step(step.sample, step.model, step.compute_loss)
    assert len(step.batch_sizes) == 4
    assert (actual["ntokens"], float(actual["loss"])) == (expected["ntokens"], pytest.approx(float(expected["loss"])))


def test_sentence_that_does_not_fit_raises_error_that_fairseq_does_not_skip(build_step):
    step = build_step()
    step.max_tokens = 0
    with pytest.raises(UserError, match="too little free memory for one sentence") as raised:
        step.compute_gradient()
    assert "out of memory" not in str(raised.value)


def test_synchronous_ddp_backend_reports_failed_batch(build_step):
    step = build_step()
    assert step.cfg.distributed_training.ddp_backend == "legacy_ddp"
    step.max_tokens, step.model.require_backward_grad_sync = 20, True
    with pytest.raises(UserError, match="--ddp-backend legacy_ddp"):
        step.compute_gradient()


def test_micro_batch_size_follows_from_device_memory(build_step, monkeypatch):
    step = build_step()
    token_bytes = estimate_bytes_per_token(step.model, len(step.task.tgt_dict), torch.float32)
    state_bytes = 16 * sum(weight.numel() for weight in step.model.parameters())
    max_tokens = count_padded_tokens(step.sample) // 3
    monkeypatch.setattr(
        batch_runner, "get_available_memory", lambda _: (state_bytes + max_tokens * token_bytes + 9) / 0.85
    )
    step.compute_gradient()
    assert len(step.batch_sizes) == 3
    assert max(step.batch_sizes) <= max_tokens


def test_memory_estimate_bounds_saved_activations(build_step):
    step, storages = build_step(f"{TRANSFORMER} --dropout 0.1 --encoder-layers 6", "fp16"), {}
    step.sample = step.task.dataset("valid").collater([0] * 200)

    def record_storage(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    autocast = precision.enable_autocast(step.model, torch.float16)  # float16 uses the same layers as a GPU
    with torch.autograd.graph.saved_tensors_hooks(record_storage, lambda tensor: tensor), autocast:
        step.criterion(step.model, step.sample)
    estimate = estimate_bytes_per_token(step.model, len(step.task.tgt_dict), torch.float16)
    assert 1 < estimate * count_padded_tokens(step.sample) / sum(storages.values()) < 3


@pytest.mark.parametrize(
    ("capability", "bfloat16_devices", "supports_float16", "expected"),
    [
        ((7, 5), ("cuda",), True, torch.float16),  # T4
        ((7, 5), ("cuda",), False, torch.float32),
        ((6, 1), ("cuda",), True, torch.float32),
        ((8, 0), ("cuda",), True, torch.bfloat16),
        ((8, 0), ("cpu",), True, torch.float16),  # a recurrent model
    ],
)
def test_auto_precision_on_gpu(monkeypatch, capability, bfloat16_devices, supports_float16, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda _: capability >= (8, 0))
    model = SimpleNamespace(bfloat16_devices=bfloat16_devices, supports_float16=supports_float16)
    assert precision.select_compute_dtype("auto", model, torch.device("cuda")) == expected


def test_float16_overflow_repeats_batch_with_lower_scale(build_step):
    expected, step = build_step().compute_gradient(2), build_step(precision="fp16")
    scaler = step.task.batch_runner.loss_scaler
    scaler.scale = 2.0**16
    assert 0 < compute_relative_error(step.compute_gradient(2), expected) < 0.02
    assert 1 < scaler.scale < 2.0**16
    resumed = build_step(precision="fp16").task
    resumed.set_checkpoint_dict(step.task.get_checkpoint_dict()["IndicTranslationTask"])
    assert resumed.batch_runner.loss_scaler == scaler


def test_float16_forward_overflow_repeats_batch_in_float32(build_step):
    reference, step = build_step(), build_step(precision="fp16")
    for model in (reference.model, step.model):
        model.decoder.stack.layers[0].fc1.weight.data *= 1e6
    assert compute_relative_error(step.compute_gradient(), reference.compute_gradient()) < 1e-4
    assert step.task.batch_runner.loss_scaler.scale == 128
    step.task.cfg.chrf_sentences = 0
    assert step.task.valid_step(step.sample, step.model, step.criterion)[0].isfinite()


def test_loss_scale_doubles_after_interval_without_overflow():
    scaler, gradient = precision.LossScaler(8, steps_since_change=499), torch.tensor([16.0])
    assert scaler.unscale_gradients([gradient])
    assert (gradient.item(), scaler) == (2, precision.LossScaler(16, 0))


@pytest.mark.filterwarnings("ignore:.*GradScaler")
def test_amp_flag_computes_in_float16_with_fairseq_scaler(build_step):
    expected, step = build_step().compute_gradient(), build_step()
    step.optimizer = AMPOptimizer.build_optimizer(step.cfg, list(step.model.parameters()))
    step.optimizer._grad_scaler = torch.amp.GradScaler("cpu", init_scale=4)  # fairseq's is disabled without CUDA
    assert 1e-5 < compute_relative_error(step.compute_gradient(), 4 * expected) < 0.02


def test_fp16_master_weights_keep_embeddings_out_of_muon(build_step):
    step = build_step(f"{TRANSFORMER} --fp16 --fp16-no-flatten-grads")
    optimizer = FP16Optimizer.build_optimizer(step.cfg, list(step.model.half().parameters()))
    lookup_tables = optimizer.param_groups[1]["params"]
    assert [len(table) for table in lookup_tables] == [len(step.task.src_dict), len(step.task.tgt_dict)]
