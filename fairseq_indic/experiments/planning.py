"""Planning the runs of a spec. Each output directory is named by a cache key, so identical work is shared.

Every key includes the package version, because another release may clean, train or translate differently.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fairseq_indic
from fairseq_indic.corpus.inputs import CorpusInputs, CorpusPaths
from fairseq_indic.corpus.prepare import choose_pipeline, prepare
from fairseq_indic.corpus.reading import read_real_pair_count
from fairseq_indic.corpus.settings import CleanSettings, ReadSettings, SplitSettings
from fairseq_indic.errors import UserError
from fairseq_indic.experiments.spec import (
    Options,
    Spec,
    Variant,
    format_arguments,
    get_option_key,
    remove_defaults,
    select_fields,
    select_section,
)
from fairseq_indic.experiments.worker import RUN_RECORD_FILE
from fairseq_indic.formats.data_directory import DATA_FORMAT
from fairseq_indic.io.files import hash_files
from fairseq_indic.pipeline.learning import SuppliedFiles
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.text.simplification import Simplification
from fairseq_indic.training.settings import TrainSettings

type EvaluationSets = dict[str, list[tuple[str, str]]]  # sentence pairs by split

EVALUATION_SPLITS = ("valid", "test")
_CORPUS_KEYS = ("prepare.train", "prepare.synthetic", "prepare.valid", "prepare.test", "prepare.exclude")
_RANDOM_SPLIT_KEYS = ("prepare.split", "prepare.seed")


class ContentHasher:
    """Computes cache keys in which a path is replaced by the digest of its content. Each file is read once."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}

    def compute_key(self, *values: object) -> str:
        """Hash `values`, which consist of JSON types and paths, into 12 hexadecimal digits."""
        text = json.dumps([fairseq_indic.__version__, *values], default=self._hash_path, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def _hash_path(self, path: Path) -> object:
        if path.is_dir():
            return [self._hash_path(child) for child in sorted(path.iterdir()) if child.name != "checkpoints"]
        if not path.is_file():
            raise UserError(f"{path} is not a file. Paths are relative to the spec's directory, or to --data.")
        if path not in self._digests:
            self._digests[path] = hash_files([path])
        return self._digests[path]


class PrepareJob:
    """One call of `prepare`, configured by the `prepare` section of `options`. The constructor validates it."""

    def __init__(self, options: Options) -> None:
        self.options = select_section(options, "prepare")
        source, target, like = map(self._get_option, ("source", "target", "like"))
        if not self._get_option("train") or not (like or (source and target)):
            raise UserError("[prepare] must set source, target and train.")
        pipeline_fields = select_fields(options, "prepare", PipelineSettings, Simplification)
        self._pipeline = choose_pipeline(source, target, like, pipeline_fields)
        settings = self._pipeline if isinstance(self._pipeline, PipelineSettings) else self._pipeline.settings
        if settings.is_multilingual:
            raise UserError("A variant must have one source and one target language. List alternatives in [grid].")
        self.source, self.target = settings.source_language, settings.target_language
        self.language_options: Options = {"prepare.source": self.source, "prepare.target": self.target}
        self.split_settings = SplitSettings(self._get_option("split"), self._get_option("seed", SplitSettings.seed))
        self._arguments: dict[str, Any] = {
            **{name: value for name in ("valid", "test", "exclude", "synthetic") if (value := self._get_option(name))},
            "reading": ReadSettings(**select_fields(options, "prepare", ReadSettings)),
            "cleaning": CleanSettings(**select_fields(options, "prepare", CleanSettings)),
            "splitting": self.split_settings,
            "supplied": SuppliedFiles(**select_fields(options, "prepare", SuppliedFiles)),
        }

    @property
    def comparison_key(self) -> tuple[object, ...]:
        """Equal for jobs with the same languages and evaluation sets, whose variants can be compared."""
        return self.source, self.target, *map(self.options.get, ("prepare.valid", "prepare.test", *_RANDOM_SPLIT_KEYS))

    def compute_cache_key(self, hasher: ContentHasher) -> str:
        """Hash the non-default options and the content of every input file."""
        options = remove_defaults(self.options) | self.language_options
        for key in options.keys() & _CORPUS_KEYS:
            corpora = options[key] if isinstance(options[key], tuple) else [options[key]]
            options[key] = [(self._find_files(key, corpus), read_real_pair_count(corpus)) for corpus in corpora]
        return hasher.compute_key(options)

    def write_data(self, output_directory: Path) -> None:
        """Run `prepare`, unless `output_directory` is already a DATA directory."""
        if not DATA_FORMAT.matches_directory(output_directory):
            prepare(self._pipeline, self._get_option("train"), output_directory, **self._arguments)

    def read_pairs(self, split: str) -> Iterator[tuple[str, str]]:
        """Read the raw corpus of `split`, `valid` or `test`, so that no variant's cleaning changes the references."""
        train, valid, test = map(self._get_option, ("train", "valid", "test"))
        (corpus_input,) = self._find_inputs(CorpusPaths(train, valid=valid, test=test)).evaluation[split]
        for block in corpus_input.corpus.read_pairs(corpus_input.context):
            for source, target in zip(block.sources, block.targets or (), strict=True):
                yield " ".join(source.split()), " ".join(target.split())

    def _get_option(self, name: str, default: object = None) -> Any:
        return self.options.get(f"prepare.{name}", default)

    def _find_files(self, key: str, corpus: Path) -> list[Path]:
        paths = CorpusPaths((), exclude=corpus) if key == "prepare.exclude" else CorpusPaths(corpus)
        return self._find_inputs(paths).files

    def _find_inputs(self, paths: CorpusPaths) -> CorpusInputs:
        return CorpusInputs.from_paths([(self.source, self.target)], paths, self._arguments["reading"])


@dataclass(frozen=True)
class Run:
    """One variant with one seed."""

    variant: str
    seed: int
    options: Options  # the train and fairseq sections
    settings: TrainSettings
    prepare_job: PrepareJob = field(repr=False)
    data_directory: Path
    directory: Path
    held_out: tuple[PrepareJob, Path] | None  # the job that samples the evaluation sets, and its output directory
    evaluation_key: str  # equal for runs with the same evaluation sets

    @property
    def is_finished(self) -> bool:
        """Whether the model is trained and both evaluation sets are translated."""
        return (self.directory / RUN_RECORD_FILE).exists()


def plan_runs(spec: Spec, output_directory: Path) -> list[Run]:
    """Return the runs of `spec` under `output_directory`. Validates every option and reads every file; writes none."""
    jobs: dict[str, PrepareJob] = {}
    comparable_options: dict[tuple[object, ...], list[Options]] = {}
    for variant in spec.variants:
        with prefix_errors_with_variant(variant.name):
            jobs[variant.name] = job = PrepareJob(variant.options)
        comparable_options.setdefault(job.comparison_key, []).append(job.options)
    common_options = {key: _intersect_options(options) for key, options in comparable_options.items()}
    hasher, runs = ContentHasher(), []
    for variant, job in zip(spec.variants, jobs.values(), strict=True):
        with prefix_errors_with_variant(variant.name):
            common = common_options[job.comparison_key]
            runs += [_plan_run(variant, seed, job, common, hasher, output_directory) for seed in spec.seeds]
    return runs


@contextmanager
def prefix_errors_with_variant(variant_name: str) -> Iterator[None]:
    """Add `variant_name` to the message of any `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"In the variant {variant_name!r}: {error}") from error


def _intersect_options(variant_options: list[Options]) -> Options:
    """Return the training corpora that all variants use, and the reading and cleaning options that are equal in all."""
    first, *others = variant_options
    names = [*select_fields(first, "prepare", ReadSettings, CleanSettings), "exclude", *EVALUATION_SPLITS]
    keys = first.keys() & {*(get_option_key("prepare", name) for name in names), *_RANDOM_SPLIT_KEYS}
    corpora = tuple(path for path in first["prepare.train"] if all(path in other["prepare.train"] for other in others))
    equal_options = {key: first[key] for key in keys if all(other.get(key) == first[key] for other in others)}
    return equal_options | {"prepare.train": corpora}


def _plan_run(
    variant: Variant, seed: int, job: PrepareJob, common_options: Options, hasher: ContentHasher, output_directory: Path
) -> Run:
    missing_splits = [split for split in EVALUATION_SPLITS if f"prepare.{split}" not in job.options]
    sampled_splits = job.split_settings.parse_ratio().keys()
    if conflicts := sampled_splits - set(missing_splits):
        raise UserError(f"Both prepare.split and prepare.{min(conflicts)} define the {min(conflicts)} set. Remove one.")
    if "test" in missing_splits and "test" not in sampled_splits:
        raise UserError('There is no test set. In [prepare], set test, or hold one out with split = "90:5:5".')

    data_job, held_out, held_out_key = job, None, ""
    if missing_splits:
        # The split is sampled once for all variants. Otherwise each variant's cleaning would determine its test set.
        if not common_options["prepare.train"]:
            raise UserError("The variants share no corpus to hold sentences out of. In [prepare], set valid and test.")
        if "overlap" in job.options.get("prepare.keep", ()):
            raise UserError('keep = "overlap" would train on the held-out sentences. Remove it, or set valid and test.')
        split_seed = seed if job.split_settings.ratio else 1
        split_job = PrepareJob({"prepare.seed": split_seed} | common_options | job.language_options)
        held_out_key = split_job.compute_cache_key(hasher)
        held_out = split_job, output_directory / "held-out" / held_out_key
        job = PrepareJob({key: value for key, value in job.options.items() if key not in _RANDOM_SPLIT_KEYS})
        data_job = PrepareJob(job.options | {f"prepare.{split}": held_out[1] / split for split in missing_splits})
    data_key = hasher.compute_key(job.compute_cache_key(hasher), held_out_key)

    options = select_section(variant.options, "train")
    if options.get("train.preset") != "bayes":  # that preset does not use fairseq
        options |= select_section(variant.options, "fairseq")
    effective_options = {key: value for key, value in remove_defaults(options).items() if value is not False}
    directory = output_directory / "runs" / hasher.compute_key(data_key, effective_options, seed)
    train_fields = select_fields(options, "train", TrainSettings)
    train_fields |= {name: str(value) for name, value in train_fields.items() if isinstance(value, Path)}
    fairseq_flags = tuple(format_arguments(select_section(options, "fairseq")))
    settings = TrainSettings(**train_fields, seed=seed, fairseq_flags=fairseq_flags)
    data_directory = output_directory / "data" / data_key
    evaluation_key = hasher.compute_key(str(job.comparison_key), held_out_key)
    return Run(variant.name, seed, options, settings, data_job, data_directory, directory, held_out, evaluation_key)
