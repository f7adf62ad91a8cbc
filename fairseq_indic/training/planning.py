"""Planning a run before its first update: fairseq's flags, and the input files that they refer to."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fairseq_indic.conversion.lexicons import MAX_LEXICON_SECONDS, write_lexicons
from fairseq_indic.errors import UserError
from fairseq_indic.extras import require_extra
from fairseq_indic.formats.model_directory import CHECKPOINTS_DIRECTORY, DecodingSettings
from fairseq_indic.io.files import read_blocks
from fairseq_indic.text.tokenization import TOKEN_MASK
from fairseq_indic.training.fine_tuning import (
    SELECTION_TIME_FRACTION,
    select_fine_tuning_recipe,
    write_initial_checkpoint,
)
from fairseq_indic.training.flag_checks import check_flag_values
from fairseq_indic.training.presets import PAPER_PRESETS, ModelSize, build_preset_recipe
from fairseq_indic.training.recipes import (
    EARLY_STOPPING_PATIENCE,
    MINIMUM_RISK_TIME_FRACTION,
    Recipe,
    TrainingContext,
    apply_negated_flags,
    format_flags,
)
from fairseq_indic.training.run_directory import RunState, TrainingJob
from fairseq_indic.training.stage import CheckpointState, get_model_config, parse_flags, remove_unknown_flags

logger = logging.getLogger(__name__)

MODEL_DIRECTORY_PLACEHOLDER = "{MODEL}"  # in stored flags, which must stay valid after MODEL is moved
INITIAL_CHECKPOINT = Path(CHECKPOINTS_DIRECTORY, "initial.pt")
_BUDGET_DEPENDENT_OPTIONS = (
    *("max-update", "max-epoch", "stop-time-hours", "patience", "cooldown", "dropout", "word-dropout", "weight-decay"),
    "recombination-rate",
    *("save-interval", "validate-interval", "save-interval-updates", "validate-interval-updates"),
)
_CBOW_TOKENS_PER_SECOND = 400_000
# word2vec's CBOW: no character n-grams, and its subsampling threshold. One thread makes it deterministic.
_CBOW_OPTIONS = {"model": "cbow", "maxn": 0, "t": 1e-3, "minCount": 1, "thread": 1, "verbose": 0}


def plan_run(job: TrainingJob, request: dict[str, Any], world_size: int) -> tuple[RunState, DecodingSettings]:
    """Select fairseq's flags, and write the initial checkpoint, word vectors and lexicons to the model directory.

    Returns:
        The initial state of the run with the stored `request`, and the preset's decoding settings.
    """
    settings, context = job.settings, TrainingContext.from_job(job, world_size)
    recipe = _select_recipe(job, context)
    options = {**recipe.build_options(context), "seed": settings.seed, "reorder-rate": settings.reorder or False}
    options, user_flags = apply_negated_flags(options, settings.fairseq_flags)
    flags = remove_unknown_flags(job.corpus.path, format_flags(options), user_flags)  # validates before any slow step
    cfg = parse_flags([str(job.corpus.path), *flags, *user_flags])
    check_flag_values(cfg, context)

    (job.model_directory / CHECKPOINTS_DIRECTORY).mkdir(exist_ok=True)
    if job.initial_model and not job.initial_model.is_imported:
        write_initial_checkpoint(job, job.initial_model, job.model_directory / INITIAL_CHECKPOINT)
        flags += ["--finetune-from-model", f"{MODEL_DIRECTORY_PLACEHOLDER}/{INITIAL_CHECKPOINT}"]
    elif job.preset in PAPER_PRESETS and PAPER_PRESETS[job.preset].uses_word_vectors:
        for side in ("source", "target"):
            path = _write_word_vectors(job, side, cfg.model.embed_dim, 0.05 * (context.time_budget_seconds or 3600))
            flags += [f"--{side}-vectors", f"{MODEL_DIRECTORY_PLACEHOLDER}/{path}"]
    lexicon_seconds = min(0.02 * (context.time_budget_seconds or math.inf), MAX_LEXICON_SECONDS)
    base_directory = job.initial_model.directory if job.initial_model else None
    # An imported model knows far more words than the corpus has, so a lexicon would mark them as unknown.
    if not (job.initial_model and job.initial_model.is_imported):
        write_lexicons(job.corpus, job.pipeline, job.model_directory, lexicon_seconds, base_directory)
    return _build_run_state(job, request, context, recipe, flags, user_flags), recipe.decoding


def plan_continuation(job: TrainingJob, state: RunState, world_size: int) -> RunState:
    """Plan the rest of a finished run, whose flags are `state.previous_flags`, for the larger budget of `job`.

    The model, the batch size and the peak learning rate stay the same. Regularization and the validation interval
    become those of a run that had this budget from the start.
    """
    context, previous_flags = TrainingContext.from_job(job, world_size), state.previous_flags or []
    cfg = parse_flags([str(job.corpus.path), *previous_flags])
    if job.initial_model:
        recipe = select_fine_tuning_recipe(job, job.initial_model, context)
    else:
        recipe = build_preset_recipe(job.preset, context, ModelSize.from_model_config(get_model_config(cfg)))
    options = replace(recipe, options={**recipe.options, "max-tokens": cfg.dataset.max_tokens}).build_options(context)
    options = {"max-update": 0, "max-epoch": 0, "stop-time-hours": 0, "cooldown": 1, **options}
    if options["max-update"] <= CheckpointState.load(job.model_directory / CHECKPOINTS_DIRECTORY).updates:
        options["max-update"] = 0  # the preset's own limit must not stop the requested run
    options["patience"] = EARLY_STOPPING_PATIENCE if context.is_open_ended and not options["max-update"] else 0
    changed_flags = format_flags({name: options[name] for name in _BUDGET_DEPENDENT_OPTIONS if name in options})
    user_flags = [flag for flag in job.settings.fairseq_flags if flag in previous_flags or not flag.startswith("--no-")]
    flags = remove_unknown_flags(job.corpus.path, [*previous_flags, *changed_flags], user_flags)
    return _build_run_state(job, state.request, context, recipe, flags, user_flags)


def _build_run_state(
    job: TrainingJob,
    request: dict[str, Any],
    context: TrainingContext,
    recipe: Recipe,
    flags: list[str],
    user_flags: list[str],
) -> RunState:
    """Complete a plan with the part of `--minutes` that remains for training."""
    settings, reward_seconds = job.settings, None
    if context.time_budget_seconds is not None:
        overhead_seconds = recipe.estimate_overhead_seconds(context) * (2 if settings.reward else 1)
        if job.initial_model:
            overhead_seconds += SELECTION_TIME_FRACTION * context.time_budget_seconds
        remaining_seconds = context.time_budget_seconds - (time.monotonic() - job.start_time) - overhead_seconds
        if remaining_seconds < context.time_budget_seconds / 4:
            logger.warning("Startup and export take most of --minutes %g. Increase it.", settings.minutes)
        reward_seconds = MINIMUM_RISK_TIME_FRACTION * remaining_seconds if settings.reward else 0
        flags += ["--stop-time-hours", f"{max(remaining_seconds - reward_seconds, 1) / 3600:.5f}"]
    return RunState(request, [*flags, *user_flags], reward_seconds, job.preset, context.world_size)


def check_preset_flags(preset: str, flags: Sequence[str], disabled_flags: Sequence[str]) -> None:
    """Raise UserError for the `fairseq` options of an experiment that `train` would reject.

    The valid flags depend on the preset but not on the corpus, so no DATA is needed.

    Args:
        preset: A neural preset.
        flags: Arguments for `fairseq-train`.
        disabled_flags: Flags that the experiment sets to false. They must exist, and the preset must not set them.
    """
    context = TrainingContext(100_000, 10_000, max_sentence_length=100, target_vocab_size=2000, flops_per_second=1e11)
    options = build_preset_recipe(preset, context).build_options(context)
    _, user_flags = apply_negated_flags(options, [*flags, *disabled_flags])
    known_flags = remove_unknown_flags(Path("DATA"), [*format_flags(options), *user_flags], [])
    for flag, name in ((flag, flag[2:]) for flag in user_flags if flag.startswith("--")):
        if flag not in known_flags:
            raise UserError(f"fairseq.{name} is not a flag of fairseq-train with the preset {preset}.")
        if flag in disabled_flags and options.get(name):
            raise UserError(f"The preset {preset} sets fairseq.{name}. To unset it, give fairseq.no-{name} = true.")


def _select_recipe(job: TrainingJob, context: TrainingContext) -> Recipe:
    if job.initial_model:
        return select_fine_tuning_recipe(job, job.initial_model, context)
    paper = PAPER_PRESETS.get(job.preset)
    if paper and (mismatch := paper.describe_data_mismatch(job.pipeline.settings)):
        logger.info("%s", mismatch)
    return build_preset_recipe(job.preset, context)


def _write_word_vectors(job: TrainingJob, side: str, embed_dim: int, seconds: float) -> Path:
    """Train CBOW vectors (Mikolov et al. 2013) on one side of the corpus and its monolingual text.

    Returns:
        The path, relative to the model directory, of the vectors in word2vec's text format.
    """
    corpus, pipeline, settings = job.corpus, job.pipeline, job.settings
    if pipeline.settings.is_multilingual:
        raise UserError("--preset bilstm-cbow supports one source and one target language. Choose another preset.")
    with require_extra("vectors"):
        import fasttext
    sides: dict[str, tuple[str, str | None, Callable[..., Any], list[str]]] = {
        "source": (corpus.source_language, settings.source_text, pipeline.encode_source, pipeline.source_symbols),
        "target": (corpus.target_language, settings.target_text, pipeline.encode_target, pipeline.target_symbols),
    }
    language, monolingual_path, encode, symbols = sides[side]
    with TemporaryDirectory(dir=job.model_directory) as temporary_directory:
        ids_path, token_count = Path(temporary_directory, "ids.txt"), 0
        with ids_path.open("w", encoding="utf-8") as file:
            for path in filter(None, [corpus.get_text_path("train", language), monolingual_path]):
                for ids in (ids for block in read_blocks(Path(path)) for ids in encode(block)):
                    token_count += len(ids)
                    print(*(token & TOKEN_MASK for token in ids), file=file)  # ids, as fastText reserves some symbols
        epochs = int(min(20, max(1, seconds * _CBOW_TOKENS_PER_SECOND / token_count)))
        model = fasttext.train_unsupervised(str(ids_path), dim=embed_dim, epoch=epochs, **_CBOW_OPTIONS)
    vectors_path = Path(CHECKPOINTS_DIRECTORY, f"{side}-vectors.symbols")
    with (job.model_directory / vectors_path).open("w", encoding="utf-8") as file:
        for word, vector in zip(model.words, model.get_input_matrix(), strict=True):
            if word != fasttext.EOS:
                print(symbols[int(word)], *vector, file=file)
    return vectors_path
