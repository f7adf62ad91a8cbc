"""The neural presets: `default` and `fast`, which scale with the corpus and budget, and the published systems."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from fairseq_indic.formats.model_directory import DEFAULT_COVERAGE_WEIGHT, DecodingSettings
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.training.recipes import FLOPS_PER_PARAMETER, Options, Recipe, TrainingContext, format_flags

_OPEN_ENDED_SECONDS, _OPEN_ENDED_EPOCHS = 12 * 3600, 60  # the budget assumed for a run without one
_BATCH_COEFFICIENT, _BATCH_EXPONENT = 3.43, 0.4  # 1,500 tokens per batch for a run of 4 million tokens
_CONVERGENCE_EPOCHS, _CONVERGENCE_UPDATES = 200, 1500  # after both, training on a small corpus has converged
_MAX_RECOMBINATION_RATE = 0.75
_SOFTMAX_SAMPLES, _SAMPLED_VOCAB_SIZE = 512, 1536  # the latter is typical, and includes the batch's own tokens


@dataclass(frozen=True)
class ModelSize:
    """The dimensions of a Transformer."""

    encoder_layers: int
    decoder_layers: int
    embed_dim: int
    ffn_dim: int
    min_tokens_per_parameter: float = 0  # with fewer training tokens, the next smaller size scores higher

    @classmethod
    def from_model_config(cls, config: Mapping[str, Any]) -> Self | None:
        """Return the size in a checkpoint's model configuration, or None unless it is an `indic_transformer`."""
        if "ffn_dim" not in config:
            return None
        return cls(config["encoder_layers"], config["decoder_layers"], config["embed_dim"], config["ffn_dim"])

    def count_parameters(self, target_vocab_size: int) -> int:
        """Count the attention, feed-forward and output projection weights."""
        attention = 4 * self.embed_dim**2 * (self.encoder_layers + 2 * self.decoder_layers)
        feed_forward = 2 * self.embed_dim * self.ffn_dim * (self.encoder_layers + self.decoder_layers)
        return attention + feed_forward + self.embed_dim * target_vocab_size


_MODEL_SIZES = (
    ModelSize(2, 2, 128, 256, 0),
    ModelSize(3, 2, 192, 512, 1.2),
    ModelSize(4, 2, 256, 768, 2.5),
    ModelSize(6, 2, 384, 1280, 5),
    ModelSize(12, 3, 512, 2048, 10),
)


def build_preset_recipe(preset: str, context: TrainingContext, size: ModelSize | None = None) -> Recipe:
    """Build the recipe of a neural preset.

    Args:
        preset: `default`, `fast`, or a key of `PAPER_PRESETS`.
        context: Corpus statistics, time budget and hardware.
        size: For `default` and `fast`, a fixed model size. The default is the largest that fits the budget.
    """
    if preset in PAPER_PRESETS:
        return PAPER_PRESETS[preset].build_recipe(context)
    is_fast = preset == "fast"
    sizes = [replace(candidate, decoder_layers=1) for candidate in _MODEL_SIZES] if is_fast else _MODEL_SIZES
    size = size or next((candidate for candidate in reversed(sizes) if _fits_budget(candidate, context)), sizes[0])
    decoding = DecodingSettings(beam=2) if is_fast else DecodingSettings(coverage_weight=DEFAULT_COVERAGE_WEIGHT)
    return Recipe(_build_transformer_options(size, context), size.count_parameters(context.target_vocab_size), decoding)


def _build_transformer_options(size: ModelSize, context: TrainingContext) -> Options:
    """Derive the batch size, learning rate and regularization from the number of tokens that the run will process."""
    overrides, corpus_tokens = context.overrides, context.train_token_count
    token_budget = _estimate_token_budget(size, context)
    if context.is_open_ended:
        token_budget = min(token_budget, _OPEN_ENDED_EPOCHS * corpus_tokens)
    max_batch_tokens = min(corpus_tokens / 8, 32_768 if context.uses_gpu else 8192)
    batch_tokens = max(512, min(_BATCH_COEFFICIENT * token_budget**_BATCH_EXPONENT, max_batch_tokens))
    max_updates = max(_CONVERGENCE_UPDATES, round(_CONVERGENCE_EPOCHS * corpus_tokens / batch_tokens))
    updates = min(token_budget / batch_tokens, max_updates)
    stops_early = context.time_budget_seconds and updates == max_updates and not overrides.has_stopping_criterion
    lr = 0.005 * 192 / size.embed_dim
    # Regularization is 0 for up to 2 epochs, and 1 for 32 epochs on a corpus that is small relative to the model.
    epoch_factor = min(max(math.log(updates * batch_tokens / corpus_tokens / 2, 16), 0), 1.5)
    parameter_count = size.count_parameters(context.target_vocab_size)
    regularization = epoch_factor * min(1, (parameter_count / corpus_tokens / 10) ** 0.25)
    return {
        "arch": "indic_transformer_small",
        "encoder-layers": size.encoder_layers,
        "decoder-layers": size.decoder_layers,
        "embed-dim": size.embed_dim,
        "ffn-dim": size.ffn_dim,
        "attention-heads": max(4, size.embed_dim // 64),
        "positions": "rotary",
        "share-all-embeddings": context.joint_vocabulary,
        "lexical-embeddings": not context.joint_vocabulary,
        **_build_regularization_options(regularization, size, context),
        "span-rate": 0.15,
        "criterion": "indic_cross_entropy",
        "label-smoothing": 0.1,
        "softmax-samples": _SOFTMAX_SAMPLES if _uses_sampled_softmax(context) else False,
        "optimizer": "muon",
        "lr": round(lr, 4),
        "weight-decay": round(min(max(3 / (lr * updates), 0.01), 0.3), 3),
        "lr-scheduler": "budget",
        "warmup-updates": round(min(max(updates / 60, 20), 1000)),
        "max-update": max_updates if stops_early else False,
        # fairseq skips a sentence that is longer than --max-tokens.
        "max-tokens": max(round(batch_tokens / context.world_size), context.max_sentence_length),
        "mixed-lengths": not context.uses_gpu,  # attention is padded on a GPU, so batches there are sorted by length
    }


def _build_regularization_options(strength: float, size: ModelSize, context: TrainingContext) -> Options:
    """Regularize mainly by phrase recombination, which unlike word dropout teaches the model to follow its source.

    It needs one direction, and its less fluent pairs could harm a model that is already trained.
    """
    if context.is_multilingual or context.is_fine_tuning:
        return {"dropout": round(0.2 * strength, 2), "word-dropout": round(0.1 * strength, 2)}
    rate = min(0.8 * strength, _MAX_RECOMBINATION_RATE)
    dropout = 0.1 * strength**2 * min(size.embed_dim / 256, 1)  # the smallest models underfit the recombined pairs
    return {"dropout": round(dropout, 2), "recombination-rate": round(rate, 2)}


def _uses_sampled_softmax(context: TrainingContext) -> bool:
    return not context.uses_gpu and context.target_vocab_size > 2 * _SAMPLED_VOCAB_SIZE


def _count_trained_parameters(size: ModelSize, context: TrainingContext) -> int:
    """Count the weights that each token is multiplied by in training."""
    return size.count_parameters(_SAMPLED_VOCAB_SIZE if _uses_sampled_softmax(context) else context.target_vocab_size)


def _estimate_token_budget(size: ModelSize, context: TrainingContext) -> float:
    """Estimate the training tokens that a model of `size` processes before a time, update or epoch limit."""
    overrides = context.overrides
    seconds = 3600 * overrides.stop_time_hours or context.time_budget_seconds or _OPEN_ENDED_SECONDS
    flops_per_token = FLOPS_PER_PARAMETER * _count_trained_parameters(size, context)
    return min(
        seconds * context.flops_per_second / flops_per_token,
        (overrides.max_update * _BATCH_COEFFICIENT) ** (1 / (1 - _BATCH_EXPONENT)) or math.inf,
        overrides.max_epoch * context.train_token_count or math.inf,
    )


def _fits_budget(size: ModelSize, context: TrainingContext) -> bool:
    """Return whether both the token budget and the corpus are large enough for `size`."""
    min_tokens = size.min_tokens_per_parameter * size.count_parameters(context.target_vocab_size)
    max_parameters = 1.6e6 + 8 * context.train_token_count
    return _estimate_token_budget(size, context) >= min_tokens and size.count_parameters(0) <= max_parameters


_COMMON_PAPER_OPTIONS: Options = {
    "optimizer": "adam",
    "lr": 0.002,
    "clip-norm": 5,
    "lr-scheduler": "budget",
    "warmup-updates": 100,
    "cooldown": 0.5,
    "criterion": "indic_cross_entropy",
    "span-rate": 0.05,
}


@dataclass(frozen=True)
class PaperPreset:
    """A published system: its training options and its preprocessing."""

    options: Options
    non_embedding_parameters: float
    output_dim: int  # input dimension of the output projection
    prepare_options: dict[str, Any]  # flags of `prepare`
    epochs: int | None = None  # as published; `epochs` and `updates` apply only to an open-ended run
    updates: int | None = None
    uses_word_vectors: bool = field(default=False, kw_only=True)

    @property
    def learning_rate(self) -> float:
        return (_COMMON_PAPER_OPTIONS | self.options)["lr"]

    def build_recipe(self, context: TrainingContext) -> Recipe:
        max_tokens = 4096 if context.uses_gpu else 1024
        batch_tokens = max_tokens * context.world_size
        options = {**_COMMON_PAPER_OPTIONS, "max-tokens": max_tokens, **self.options}
        updates = self.updates or math.ceil((self.epochs or 0) * context.train_token_count / batch_tokens)
        if updates and context.is_open_ended:
            options["max-update"] = updates
        parameter_count = int(self.non_embedding_parameters) + self.output_dim * context.target_vocab_size
        if context.time_budget_seconds:
            flops_per_update = FLOPS_PER_PARAMETER * parameter_count * batch_tokens
            update_budget = context.time_budget_seconds * context.flops_per_second / flops_per_update
            options["warmup-updates"] = min(options["warmup-updates"], math.ceil(update_budget / 10))
        return Recipe(options, parameter_count)

    def describe_data_mismatch(self, settings: PipelineSettings) -> str | None:
        """Return how `settings` differ from the paper's preprocessing, with the matching `prepare` command, or None."""
        actual = asdict(settings) | asdict(settings.simplification)
        expected = {"units": "subword", "factors": "none", **self.prepare_options}
        actual["vocab_size"] = actual["vocab_size"] or expected.get("vocab_size")
        differences = [
            f"{name.replace('_', ' ')}: {_format_value(value)}, not {_format_value(actual[name])}"
            for name, value in expected.items()
            if actual[name] != value
        ]
        if not differences:
            return None
        flags = " ".join(format_flags({name.replace("_", "-"): value for name, value in expected.items()}))
        languages = f"-s {','.join(settings.source_languages)} -t {','.join(settings.target_languages)}"
        command = f"fairseq-indic prepare {languages} --train CORPUS --out DATA {flags}"
        return f"The paper's data differs from this DATA ({'; '.join(differences)}). To match it:\n  {command}"


def _format_value(value: Any) -> str:
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


_WORD_UNITS = {"units": "word"}
_SIMPLIFIED = {"lowercase": True, "remove_symbols": True}
PAPER_PRESETS = {
    "indtrl": PaperPreset(
        {
            "arch": "indtrl",
            "adam-betas": "(0.92,0.96)",
            "lr": 0.001,
            "warmup-updates": 400,
            "label-smoothing": 0.1,
            "linguistic-dropout": 0.5,
        },
        29.4e6,
        256,
        {"factors": "morphology"},
    ),
    "rnn-2x500": PaperPreset({"arch": "rnn_2x500", "lr": 0.001, "decay": 0.5}, 3.2e6, 500, _SIMPLIFIED, updates=20_000),
    "lstm-2x500": PaperPreset({"arch": "lstm_2x500", "decay": 0.5}, 9.7e6, 500, _SIMPLIFIED, updates=20_000),
    "luong": PaperPreset({"arch": "luong", "lr": 0.004}, 2.6e6, 256, _WORD_UNITS),
    "luong-no-attention": PaperPreset({"arch": "luong_no_attention", "lr": 0.004}, 2.4e6, 256, _WORD_UNITS),
    "bilstm-cbow": PaperPreset(
        {"arch": "bilstm_cbow", "lr": 0.01},
        4.5e6,
        256,
        {**_WORD_UNITS, "vocab_size": 30_000},
        epochs=22,
        uses_word_vectors=True,
    ),
    "sun-tran": PaperPreset(
        {"arch": "sun_tran"},
        2.5e6,
        256,
        {**_WORD_UNITS, "lowercase": True, "remove_punctuation": True, "remove_stop_words": True},
    ),
}
