"""The tasks `indic_translation` and `indic_multilingual`: flags, datasets, raw text, and the training step."""

import ctypes
import platform
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Optional, Self

import numpy as np
import torch
from fairseq.data import data_utils
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks import FairseqTask, register_task
from omegaconf import II

from fairseq_indic.criterions.cross_entropy import CrossEntropy
from fairseq_indic.data.augmentation import AlignedSample, PlaceholderAugmentation, ReorderingAugmentation
from fairseq_indic.data.dictionary import PipelineBpe, TextDictionary
from fairseq_indic.data.pair_dataset import Augmentation, EncodedPairs, PairDataset, TemperatureSampler
from fairseq_indic.data.recombination import PhraseRecombination
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import Score, Scorer
from fairseq_indic.formats.data_directory import DATA_FORMAT, CorpusPartition, DataDirectory, get_dictionary_path
from fairseq_indic.formats.indexed_dataset import indexed_dataset_exists, read_indexed_dataset
from fairseq_indic.formats.model_directory import MAX_LENGTH_MARGIN, MAX_LENGTH_RATIO, MAX_POSITIONS
from fairseq_indic.languages import Direction, filter_directions, format_directions
from fairseq_indic.models.base import is_packed_model
from fairseq_indic.modules.embedding import LexicalEmbedding, load_pretrained_embeddings
from fairseq_indic.optim.optimizers import run_fused_adam_step, supports_fused_adam
from fairseq_indic.pipeline.text_pipeline import PIPELINE_FORMAT, TextPipeline
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.scoring.scorers import compute_chrf_statistics, log_chrf
from fairseq_indic.tasks.batch_runner import BatchRunner
from fairseq_indic.tasks.precision import LossScaler

PRECISION_CHOICES: Any = ChoiceEnum(["auto", "bf16", "fp16", "fp32"])
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # mallopt parameters, from glibc's malloc.h


@dataclass
class TranslationSettings(FairseqDataclass):
    data: Optional[str] = field(default=None, metadata={"help": "DATA, or a directory from fairseq-preprocess"})  # noqa: UP045
    source_lang: Optional[str] = field(default=None, metadata={"help": "source language", "argparse_alias": "-s"})  # noqa: UP045
    target_lang: Optional[str] = field(default=None, metadata={"help": "target language", "argparse_alias": "-t"})  # noqa: UP045
    max_source_positions: int = field(default=MAX_POSITIONS, metadata={"help": "maximum source length in tokens"})
    max_target_positions: int = field(default=MAX_POSITIONS, metadata={"help": "maximum target length in tokens"})
    precision: PRECISION_CHOICES = field(default="auto", metadata={"help": "compute type; auto is the fastest"})
    linguistic_dropout: float = field(default=0.0, metadata={"help": "probability of using subwords, not the lemma"})
    mixed_lengths: bool = field(default=False, metadata={"help": "batch --max-tokens tokens without sorting by length"})
    span_rate: float = field(default=0.0, metadata={"help": "fraction of pairs augmented with span placeholders"})
    recombination_rate: float = field(default=0.0, metadata={"help": "fraction of pairs rebuilt from aligned phrases"})
    reorder_rate: float = field(default=0.0, metadata={"help": "fraction of sources augmented by phrase reordering"})
    synthetic_ratio: float = field(default=2.0, metadata={"help": "upsample real pairs to this synthetic:real ratio"})
    source_vectors: str = field(default="", metadata={"help": "word2vec text file to initialize source embeddings"})
    target_vectors: str = field(default="", metadata={"help": "word2vec text file to initialize target embeddings"})
    chrf_sentences: int = field(default=500, metadata={"help": "number of validation sentences decoded for chrF++"})
    validation_tokens: int = field(default=0, metadata={"help": "subsample the validation set to this many tokens"})
    seed: int = II("common.seed")


@dataclass
class MultilingualSettings(TranslationSettings):
    sampling_temperature: float = field(default=2.0, metadata={"help": "sample directions by size ** (1 / this)"})


@register_task("indic_translation", dataclass=TranslationSettings)
class IndicTranslationTask(FairseqTask):
    """Translation on DATA. On a directory from fairseq-preprocess, `pipeline` is None and text stays in subwords."""

    supports_multilingual_data = False

    def __init__(self, cfg: TranslationSettings) -> None:
        super().__init__(cfg)
        self.directory = Path(cfg.data or "")
        if not self.directory.is_dir():
            raise UserError(f"{self.directory} is not a directory. Create it with `fairseq-indic prepare`.")
        self.pipeline = self._load_pipeline() if (self.directory / PIPELINE_FORMAT.manifest_name).exists() else None
        self.trained_directions: set[Direction] = set()  # in this run, and in any checkpoint that it loaded
        self.language_pair = self._infer_language_pair()
        self.src_dict, self.tgt_dict = (
            TextDictionary.load(str(get_dictionary_path(self.directory, language))) for language in self.language_pair
        )
        self.batch_runner = BatchRunner(str(cfg.precision), self.tgt_dict)
        self.feature_bundles = self.pipeline.feature_bundles if self.pipeline else ()
        if self.pipeline:
            self.src_dict.detokenize, self.src_dict.always_detokenizes = self.pipeline.decode_source, True
            self.tgt_dict.detokenize = self.pipeline.decode_target

    @classmethod
    def setup_task(cls, cfg: TranslationSettings, **_: Any) -> Self:
        return cls(cfg)

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        if parser.get_default("max_len_b") is not None:
            # fairseq's defaults truncate a translation at 200 tokens, and compute BLEU over subwords.
            parser.set_defaults(max_len_a=MAX_LENGTH_RATIO, max_len_b=MAX_LENGTH_MARGIN, scoring="indic_bleu")
        if action := parser._option_string_actions.get("--replace-unk"):
            action.type = _reject_replace_unk
        if parser.get_default("ddp_backend") is not None:
            parser.set_defaults(ddp_backend="legacy_ddp")  # lets one rank split or repeat a batch

    def _load_pipeline(self) -> TextPipeline:
        """Load the text pipeline, restricted to the directions that match `--source-lang` and `--target-lang`."""
        pipeline = TextPipeline.load(self.directory)
        if pipeline.settings.is_multilingual and not self.supports_multilingual_data:
            raise UserError(f"{self.directory} is multilingual. Use --task indic_multilingual.")
        if directions := filter_directions(pipeline.directions, self.cfg.source_lang, self.cfg.target_lang):
            return pipeline.select_directions(directions)
        raise UserError(
            f"{self.directory} is for {format_directions(pipeline.directions)}, which does not match --source-lang "
            f"{self.cfg.source_lang or '(any)'} and --target-lang {self.cfg.target_lang or '(any)'}. "
            "Prepare that direction separately."
        )

    def _infer_language_pair(self) -> tuple[str, str]:
        """Return the source and target language codes that are used in file names."""
        if self.pipeline:
            return self.pipeline.settings.source_language, self.pipeline.settings.target_language
        source, target = self.cfg.source_lang, self.cfg.target_lang
        if not (source and target):
            source, target = data_utils.infer_language_pair(str(self.directory))
        if not (source and target):
            raise UserError(f"{self.directory} contains no binarized corpus. Create one with `fairseq-indic prepare`.")
        return source, target

    @property
    def source_dictionary(self) -> TextDictionary:
        return self.src_dict

    @property
    def target_dictionary(self) -> TextDictionary:
        return self.tgt_dict

    def max_positions(self) -> tuple[int, int]:
        return self.cfg.max_source_positions, self.cfg.max_target_positions

    def state_dict(self) -> dict[str, Any]:
        if self.pipeline is None:
            return {}
        return {"vocabulary": self.pipeline.fingerprint, "directions": sorted(self.trained_directions)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.pipeline and state_dict.get("vocabulary", self.pipeline.fingerprint) != self.pipeline.fingerprint:
            raise UserError(
                f"The checkpoint was trained with another vocabulary than that of {self.directory}. "
                "Use the DATA that it was trained on, or prepare the text with --like."
            )
        self.trained_directions.update(state_dict.get("directions", ()))

    def get_checkpoint_dict(self) -> dict[str, Any]:
        """Return the state that fairseq restores when it resumes a run, but not when it fine-tunes."""
        return {type(self).__name__: {"loss_scaler": asdict(self.batch_runner.loss_scaler)}}

    def set_checkpoint_dict(self, state: dict[str, Any]) -> None:
        self.batch_runner.loss_scaler = LossScaler(**state["loss_scaler"])

    def has_sharded_data(self, split: str) -> bool:
        return False  # fairseq would interpret a colon in the path as a shard separator

    def read_pairs(self, split: str) -> EncodedPairs:
        """Return the binarized pairs of `split`, such as "train", in the selected directions."""
        source, target = self.language_pair
        data = DataDirectory(self.directory, source, target)
        if self.pipeline is None and not indexed_dataset_exists(data.get_dataset_prefix(split, source)):
            data = DataDirectory(self.directory, target, source)
        prefixes = data.get_dataset_prefix(split, source), data.get_dataset_prefix(split, target)
        sources, targets, lemmas = (
            RaggedTokens(*read_indexed_dataset(prefix)) if indexed_dataset_exists(prefix) else None
            for prefix in (*prefixes, data.get_lemmas_prefix(split))
        )
        if sources is None:
            raise UserError(f"{self.directory} has no {split} set. Pass one to `fairseq-indic prepare`.")
        pairs, row_ranges = EncodedPairs(sources, targets, lemmas), self._select_partitions(split).values()
        if row_ranges and sum(map(len, row_ranges)) < len(sources):
            return pairs.take(np.concatenate([np.arange(rows.start, rows.stop) for rows in row_ranges]))
        return pairs

    def _select_partitions(self, split: str) -> dict[CorpusPartition, range]:
        """Return the partitions of `split` in the selected directions, with their rows. Only DATA has partitions."""
        if not (self.pipeline and DATA_FORMAT.matches_directory(self.directory)):
            return {}
        row_ranges, directions = DataDirectory.open(self.directory).get_row_ranges(split), self.pipeline.directions
        selected = {partition: rows for partition, rows in row_ranges.items() if partition.direction in directions}
        if row_ranges and not selected:
            raise UserError(f"The {split} set of {self.directory} has no pairs for {format_directions(directions)}.")
        return selected

    @cached_property
    def aligned_sample(self) -> AlignedSample:
        return AlignedSample(self.read_pairs("train"))

    def load_dataset(self, split: str, combine: bool = False, task_cfg: Any = None, **kwargs: Any) -> None:
        pairs = self.read_pairs(split)
        if combine and any(self.directory.glob(f"{split}1.*.idx")):
            raise UserError(
                f"{self.directory} has a sharded {split} set ({split}1), which is not supported. "
                "Pass all its corpora to one `fairseq-indic prepare`."
            )
        if task_cfg is not None:  # passed by fairseq-generate and fairseq-validate, which need every pair unmodified
            self.datasets[split] = PairDataset(pairs, self.tgt_dict)
        elif "data_selector" in kwargs:  # passed by the trainer, for the training set only
            self.datasets[split] = self._build_training_dataset(pairs, list(self._select_partitions(split)))
        else:
            max_tokens = self.cfg.validation_tokens
            self.datasets[split] = PairDataset(pairs.subsample(max_tokens)[0] if max_tokens else pairs, self.tgt_dict)

    def _build_training_dataset(self, pairs: EncodedPairs, partitions: list[CorpusPartition]) -> PairDataset:
        cfg, temperature = self.cfg, getattr(self.cfg, "sampling_temperature", 1)
        self.trained_directions.update(partition.direction for partition in partitions)
        sampler = TemperatureSampler(partitions, cfg.synthetic_ratio, temperature) if partitions else None
        augmentations: list[Augmentation] = []
        if cfg.span_rate and self.pipeline:
            augmentations.append(PlaceholderAugmentation(self.aligned_sample, self.pipeline, cfg.span_rate))
        if cfg.reorder_rate:
            augmentations.append(
                ReorderingAugmentation(partitions, TextPipeline.load(self.directory), cfg.reorder_rate)
            )
        if cfg.recombination_rate and self.pipeline:  # last, because it adds rows
            augmentations.append(PhraseRecombination(self.aligned_sample, self.pipeline, cfg.recombination_rate))
        return PairDataset(
            pairs,
            self.tgt_dict,
            training=True,
            seed=cfg.seed,
            linguistic_dropout=cfg.linguistic_dropout,
            mixed_lengths=cfg.mixed_lengths,
            augmentations=augmentations,
            sampler=sampler,
        )

    def filter_indices_by_size(
        self, indices: np.ndarray, dataset: PairDataset, max_positions: Any = None, ignore_invalid_inputs: bool = False
    ) -> np.ndarray:
        """Raise UserError if fairseq's length filter would leave an empty dataset."""
        if len(indices) and not len(dataset.filter_indices_by_size(indices, max_positions)[0]):
            max_length = dataset.num_tokens_vec(indices).max()
            raise UserError(
                f"Every sentence pair exceeds the length limit {max_positions}. Set --max-tokens, "
                f"--max-source-positions and --max-target-positions to at least {max_length}."
            )
        return super().filter_indices_by_size(indices, dataset, max_positions, ignore_invalid_inputs)

    def get_batch_iterator(self, dataset: PairDataset, *args: Any, **kwargs: Any) -> Any:
        _retain_freed_memory()
        # Collating a batch is faster than receiving it from a worker process.
        return super().get_batch_iterator(dataset, *args, **{**kwargs, "num_workers": 0, "data_buffer_size": 0})

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list, list]:
        if self.pipeline is None:
            return super().get_interactive_tokens_and_lengths(lines, encode_fn)
        tokens = [torch.tensor([*ids, self.src_dict.eos()]) for ids in self.pipeline.encode_source(lines)]
        return tokens, [len(ids) for ids in tokens]

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Any], src_lengths: Sequence[int], constraints: torch.Tensor | None = None
    ) -> PairDataset:
        return PairDataset(
            EncodedPairs(RaggedTokens.from_sequences(src_tokens)), self.tgt_dict, constraints=constraints
        )

    def build_bpe(self, args: Any) -> Any:
        """Return the detokenizer of fairseq-generate and fairseq-interactive. Its script depends on the direction."""
        if self.pipeline and len(self.pipeline.directions) > 1:
            directions = format_directions(self.pipeline.directions)
            raise UserError(f"Choose a direction with --source-lang or --target-lang: {directions}.")
        return PipelineBpe(self.pipeline, self.tgt_dict) if self.pipeline else super().build_bpe(args)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        if any(self.feature_bundles) and not is_packed_model(model):
            raise UserError(
                f"{self.directory} has source factors, which {type(model).__name__} does not support. Use an --arch "
                "of indic_transformer or indic_recurrent, or `prepare --factors none`."
            )
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding):
                module.weight.is_lookup_table = True  # type: ignore[attr-defined]  # Muon does not orthogonalize these
            if isinstance(module, LexicalEmbedding) and not from_checkpoint:
                ids, weights = self.aligned_sample.build_translation_table(*module.translation_ids.shape)
                if self.pipeline:  # a placeholder translates to itself
                    rows = self.pipeline.source.placeholder_ids
                    ids[rows, 0], weights[rows, 0] = self.pipeline.target.placeholder_ids, 1
                module.set_translations(ids, weights)
        for path, side in ((self.cfg.source_vectors, "encoder"), (self.cfg.target_vectors, "decoder")):
            if path and not from_checkpoint:
                load_pretrained_embeddings(Path(path), getattr(model, side))
        return model

    def build_criterion(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        """Replace fairseq's cross-entropy criterions by the fused equivalent."""
        is_cross_entropy = cfg._name in ("cross_entropy", "label_smoothed_cross_entropy")
        if is_cross_entropy and not getattr(cfg, "ignore_prefix_size", 0):
            return CrossEntropy(self, getattr(cfg, "label_smoothing", 0.0), cfg.sentence_avg)
        return super().build_criterion(cfg)

    def train_step(
        self, sample: dict, model: Any, criterion: Any, optimizer: Any, update_num: int, ignore_grad: bool = False
    ) -> tuple:
        model.set_num_updates(update_num)
        return self.batch_runner.compute_gradients(sample, model, criterion, optimizer, ignore_grad)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        if supports_fused_adam(optimizer):
            run_fused_adam_step(optimizer.optimizer)
        else:
            optimizer.step()

    def valid_step(self, sample: dict, model: Any, criterion: Any) -> tuple:
        def evaluate(part: dict) -> tuple:
            loss, sample_size, logging_output = criterion(model, part)
            if self.cfg.chrf_sentences:
                sentence_count = min(len(dataset) for dataset in self.datasets.values() if not dataset.training)
                stride = -(-sentence_count // self.cfg.chrf_sentences)
                logging_output.update(compute_chrf_statistics(self, model, part, stride))
            return loss, sample_size, logging_output

        model.eval()
        return self.batch_runner.evaluate_batch(sample, model, evaluate)

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        log_chrf(logging_outputs)

    def generate_hypotheses(self, model: Any, source: dict[str, Any], beam_size: int) -> list[list[torch.Tensor]]:
        """Run beam search during training, with the output length limit of inference. Leaves `model` in eval mode.

        Args:
            model: The model being trained.
            source: The batch's `src_tokens` and `src_lengths`.
            beam_size: Beam size; 1 is greedy search.

        Returns:
            For each sentence, the token ids of its hypotheses, best first.
        """
        generator = SequenceGenerator([model], self.tgt_dict, beam_size, MAX_LENGTH_RATIO, MAX_LENGTH_MARGIN)
        nbest_lists = generator.generate([model], {"net_input": source})
        return [[hypothesis["tokens"].cpu() for hypothesis in nbest] for nbest in nbest_lists]

    def score_hypotheses(
        self, hypotheses: Sequence[torch.Tensor], references: Sequence[torch.Tensor], metric: str
    ) -> Score:
        """Detokenize the target ids `hypotheses` and `references`, and score them with `metric`, such as "chrf++"."""
        # A dummy last pair, removed again below, allows an empty batch or one with only empty sentences.
        hypothesis_texts, reference_texts = (
            [*(self.tgt_dict.string(ids, "sentencepiece") for ids in side), "."] for side in (hypotheses, references)
        )
        language = self.pipeline.target_language if self.pipeline else self.language_pair[1]
        score = Scorer([reference_texts], language).score(hypothesis_texts, [metric])[metric]
        return replace(score, statistics=score.statistics[:-1])


@register_task("indic_multilingual", dataclass=MultilingualSettings)
class IndicMultilingualTask(IndicTranslationTask):
    """Translation with several source or target languages in one model."""

    supports_multilingual_data = True


def _reject_replace_unk(_: str) -> NoReturn:
    raise ArgumentTypeError(
        "not supported by this task, because it needs raw-text datasets and whole-word alignments. "
        "Use `fairseq-indic translate`, which never outputs <unk>, and its --glossary for fixed translations"
    )


def _retain_freed_memory() -> None:
    """Stop glibc from unmapping each large tensor, whose pages the kernel would have to zero again for the next one."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
