"""`prepare`: clean a raw corpus, learn its text pipeline, and binarize it into a DATA directory."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

from fairseq_indic.corpus.binarization import binarize_dataset, read_partition_blocks
from fairseq_indic.corpus.clean import CorpusCleaner
from fairseq_indic.corpus.inputs import CorpusInputs, CorpusPaths, check_language_coverage
from fairseq_indic.corpus.report import CorpusReport, CoverageMeter
from fairseq_indic.corpus.settings import CleanSettings, ReadSettings, SplitSettings
from fairseq_indic.corpus.trained_sources import TrainedSources
from fairseq_indic.corpus.writing import TextOutput
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DATA_FORMAT, DataDirectory
from fairseq_indic.formats.manifest import write_json
from fairseq_indic.io.atomic import check_inputs_outside_output
from fairseq_indic.io.files import StrPath, StrPaths
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import build_directions, filter_directions, parse_language_codes
from fairseq_indic.pipeline.counts import PartitionCounts, TextCounts
from fairseq_indic.pipeline.learning import SuppliedFiles, learn_pipeline
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.simplification import Simplification

_MAX_CHARACTER_UNITS = 1000  # models have 1,024 positions


def prepare(
    pipeline: PipelineSettings | TextPipeline,
    train: StrPaths,
    out: StrPath,
    *,
    synthetic: StrPaths = (),
    valid: StrPaths | None = None,
    test: StrPaths | None = None,
    exclude: StrPaths = (),
    reading: ReadSettings | None = None,
    cleaning: CleanSettings | None = None,
    splitting: SplitSettings | None = None,
    supplied: SuppliedFiles | None = None,
    base_model: StrPath | None = None,
    language_names: Sequence[str] = (),
    force: bool = False,
) -> CorpusReport:
    """Clean the corpora as `clean` does, binarize them, and write a DATA directory.

    Args:
        pipeline: Settings for vocabularies to learn from `train`, or the TextPipeline of an existing DATA or MODEL.
        train: One or more training corpora. May be `()` if `pipeline` is reused.
        out: The DATA directory.
        synthetic: Model-generated corpora. These, and `backtranslate` output in `train`, are tagged, and are removed
            where they conflict with real pairs.
        valid: Validation corpora. By default a validation set is held out of `train`.
        test: Test corpora. They may be source-only if `pipeline` is reused.
        exclude: Text files or corpora whose sentences are removed from `train`.
        reading: The encoding and the column selection.
        cleaning: The filter and deduplication settings.
        splitting: The ratio and the seed for held-out splits.
        supplied: Existing SentencePiece models, dictionaries or a tagger, to use instead of learning them.
        base_model: The MODEL that will be fine-tuned. The pairs that it was trained on are not held out.
        language_names: Tags such as kas_Deva, which select a script in the corpora. By default those of `pipeline`.
        force: Whether to replace an earlier DATA at `out`.

    Returns:
        The counts and the vocabulary coverage that are written to report.json.
    """
    if isinstance(pipeline, TextPipeline):
        settings, directions = pipeline.settings, pipeline.directions
    else:
        settings, directions = pipeline, build_directions(pipeline.source_languages, pipeline.target_languages)
    reuses_pipeline = isinstance(pipeline, TextPipeline)
    side_names = (settings.source_language, settings.target_language)
    paths = CorpusPaths(train, synthetic, valid, test, exclude)
    names = language_names or settings.language_names
    inputs = CorpusInputs.from_paths(directions, paths, reading or ReadSettings(), reuses_pipeline, names)
    cleaning, splitting = cleaning or CleanSettings(), splitting or SplitSettings()
    supplied_paths = [path for path in astuple(supplied or SuppliedFiles()) if path]
    _check_arguments(inputs, splitting, supplied_paths, reuses_pipeline)
    check_inputs_outside_output(Path(out), [*inputs.files, *supplied_paths])
    if settings.units == "character":
        cleaning = replace(cleaning, max_characters=min(cleaning.max_characters, _MAX_CHARACTER_UNITS))

    with DATA_FORMAT.create_directory(Path(out), force) as directory:
        trained_sources = TrainedSources.load(Path(base_model)) if base_model else None
        output = TextOutput(directory, side_names)
        cleaner = CorpusCleaner(inputs, cleaning, settings.simplification, output, trained_sources)
        report = cleaner.write_splits(splitting)
        data = DataDirectory(directory, *side_names, report.splits, cleaner.partitions)
        side_codes = dict.fromkeys((side, direction[side]) for side in (0, 1) for direction in directions)
        meters = {(side, code): CoverageMeter(data, side, code) for side, code in side_codes}
        if isinstance(pipeline, PipelineSettings):
            check_language_coverage(directions, data.get_directions("train"))
            pipeline = learn_pipeline(pipeline, _count_words(data, meters), supplied)
        pipeline.save(directory)
        binarize_dataset(data, pipeline)
        for (_, code), meter in meters.items():
            if coverage := meter.compute_coverage(pipeline, has_training_words=not reuses_pipeline):
                report.coverage[code] = coverage
        write_json(directory / "report.json", asdict(report))
        data.write_manifest()
    return report


def choose_pipeline(
    source: str | None, target: str | None, like: StrPath | None, options: dict[str, Any]
) -> PipelineSettings | TextPipeline:
    """Build the `pipeline` argument of `prepare` from command-line options.

    Args:
        source: The -s value. With `like`, it may be None or a subset of that pipeline's languages.
        target: The -t value, likewise.
        like: A DATA or MODEL whose pipeline is reused, or None for new settings.
        options: The explicitly set fields of PipelineSettings and Simplification. They must agree with `like`.
    """
    if like is None:
        if not source or not target:
            raise UserError("Name the languages with -s and -t, as in -s en -t hi.")
        lossy_options = {name: value for name, value in options.items() if hasattr(Simplification, name)}
        other_options = {name: value for name, value in options.items() if name not in lossy_options}
        return PipelineSettings(source, target, simplification=Simplification(**lossy_options), **other_options)

    pipeline = TextPipeline.load(Path(like))
    supported_codes = (pipeline.settings.source_languages, pipeline.settings.target_languages)
    directions = filter_directions(pipeline.directions, source, target)
    if not directions or any(
        names and not set(parse_language_codes(names)) <= set(codes)
        for names, codes in zip((source, target), supported_codes, strict=True)
    ):
        sources, targets = map(",".join, supported_codes)
        raise UserError(f"{like} is for {sources} to {targets}. Give -s {sources} -t {targets}, or drop --like.")
    stored_options = asdict(pipeline.settings) | asdict(pipeline.settings.simplification)
    if flags := [f"--{name.replace('_', '-')}" for name, value in options.items() if stored_options[name] != value]:
        raise UserError(f"--like reuses the settings of {like}, which differ in {', '.join(flags)}. Drop one.")
    return pipeline.select_directions(directions)


def _check_arguments(
    inputs: CorpusInputs, splitting: SplitSettings, supplied_paths: list[Path], reuses_pipeline: bool
) -> None:
    if not inputs.train and not (reuses_pipeline and inputs.evaluation):
        raise UserError("Give a corpus with --train. With --like, --valid or --test is enough.")
    if not reuses_pipeline:
        check_language_coverage(inputs.directions, [entry.direction for entry in inputs.train])
    if splitting.ratio and not inputs.train:
        raise UserError("--split divides the training corpus. Give one with --train.")
    if split := min(splitting.parse_ratio().keys() & inputs.evaluation.keys(), default=None):
        raise UserError(f"Both --split {splitting.ratio} and --{split} give a {split} set. Drop one of them.")
    if supplied_paths and reuses_pipeline:
        raise UserError(f"--like reuses vocabularies and a tagger, so {supplied_paths[0]} cannot be used. Drop one.")
    for path in supplied_paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")


def _count_words(data: DataDirectory, meters: dict[tuple[int, str], CoverageMeter]) -> list[PartitionCounts]:
    partition_counts = {
        partition: PartitionCounts(partition.direction, partition.synthetic, (TextCounts(), TextCounts()))
        for partition in data.get_partitions("train")
    }
    for side, side_name in enumerate((data.source_language, data.target_language)):
        byte_count = data.get_text_path("train", side_name).stat().st_size
        with track_progress(f"Counting words ({side_name})", byte_count) as advance:
            for partition, sentences in read_partition_blocks(data, "train", side_name, advance):
                counts = partition_counts[partition].sides[side]
                counts.add_sentences(sentences)
                meters[side, partition.direction[side]].add_training_words(counts.word_counts)
    return list(partition_counts.values())
