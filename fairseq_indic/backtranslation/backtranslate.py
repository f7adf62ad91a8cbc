"""The `backtranslate` command, and its resumable output: a synthetic corpus that `prepare` accepts like any other."""

import json
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_indic.backtranslation.back_translator import BackTranslator
from fairseq_indic.backtranslation.monolingual import MonolingualText
from fairseq_indic.backtranslation.settings import BacktranslationSettings, Shard
from fairseq_indic.corpus.filters import FilterReason, count_filter_reasons
from fairseq_indic.corpus.reading import (
    get_synthetic_metadata_path,
    is_single_file_corpus,
    shorten_paths,
    write_synthetic_metadata,
)
from fairseq_indic.corpus.writing import REMOVED_HEADER, format_removed_rows
from fairseq_indic.errors import UserError
from fairseq_indic.formats.manifest import DirectoryFormat
from fairseq_indic.formats.model_directory import BEST_CHECKPOINT, CTRANSLATE2_DIRECTORY, ModelManifest
from fairseq_indic.formats.resumable import ResumableOutput, diff_requests
from fairseq_indic.io.atomic import lock_output
from fairseq_indic.io.files import StrPath, StrPaths, get_format_suffix, hash_files, to_paths
from fairseq_indic.io.filesystem import attribute_os_errors
from fairseq_indic.io.progress import track_progress
from fairseq_indic.languages import find_language
from fairseq_indic.pipeline.text_pipeline import PIPELINE_FORMAT
from fairseq_indic.translation.result import WarningCode
from fairseq_indic.translation.translator import Translator

logger = logging.getLogger(__name__)

PROGRESS_FORMAT = DirectoryFormat("unfinished back-translation", "progress.json", 1, "fairseq-indic backtranslate")
_CHANGE_DESCRIPTIONS = {
    "input": "other input",
    "model": "another model",
    "shard": "another shard",
    "settings": "other settings",
}
_WEIGHT_GLOBS = {
    "ctranslate2": f"{CTRANSLATE2_DIRECTORY}/*",
    "fairseq": BEST_CHECKPOINT.as_posix(),
    "statistical": "*/*.npz",
}
# The order in which the filters apply: first to the input line, then to its translation.
_REASON_ORDER = (
    *("empty", "overlong", "wrong-script", "duplicate", "empty-output", "overlong-output", "untranslated"),
    *("wrong-script-output", "length-ratio", "repetition", "failed-check", "round-trip"),
)


@dataclass
class BacktranslationReport:
    """The line counts of one shard. The field names are stored in progress.json."""

    read: int = 0
    written: int = 0
    reasons: dict[str, int] = field(default_factory=dict)  # removed lines, by filter reason

    def add_lines(self, reasons: np.ndarray) -> None:
        """Count more input lines, given the `FilterReason` of each."""
        self.read += len(reasons)
        self.written += int(np.count_nonzero(reasons == FilterReason.NONE))
        counts = count_filter_reasons(reasons)
        totals = {label: self.reasons.get(label, 0) + counts.get(label, 0) for label in _REASON_ORDER}
        self.reasons = {label: count for label, count in totals.items() if count}

    def __str__(self) -> str:
        removed_count = self.read - self.written
        suffix = f" ({removed_count / self.read:.1%}):" if removed_count else "."
        heading = f"Read {self.read:,} lines: wrote {self.written:,} pairs, removed {removed_count:,}{suffix}"
        return "\n".join([heading, *(f"  {reason:<20}{count:>11,}" for reason, count in self.reasons.items())])


class ResumableCorpusWriter:
    """Appends to partial files in PREFIX.unfinished, and renames them to the output paths when they are complete.

    `append_chunk` is atomic: resuming truncates whatever a killed run wrote after its last completed call.

    Args:
        prefix: The prefix of the output paths.
        languages: The source and target language of the corpus.
        force: Replace a finished or unfinished back-translation with a different request.
    """

    def __init__(self, prefix: Path, languages: tuple[str, str], force: bool) -> None:
        self._prefix, self._languages = prefix, languages
        self.directory = Path(f"{prefix}.unfinished")
        self.output_paths = [Path(f"{prefix}.{suffix}") for suffix in (*languages, "removed.tsv")]
        self.report = BacktranslationReport()
        self._resumable = ResumableOutput(self.directory, PROGRESS_FORMAT, force)
        self._partial_paths = [self.directory / f"{name}.part" for name in ("source", "target", "removed")]
        self._request: dict[str, Any] = {}
        self._sizes = [0, 0, 0]
        self._is_complete = False

    @contextmanager
    def lock_directory(self) -> Iterator[None]:
        """Create and lock the working directory. On exit it is removed, unless it has progress to resume."""
        existing_path = next(filter(Path.exists, [*self.output_paths, get_synthetic_metadata_path(self._prefix)]), None)
        if existing_path and not self._read_previous_metadata():
            raise UserError(
                f"{existing_path} exists and is not a back-translation between these languages. Choose another --out."
            )
        with attribute_os_errors(self._prefix), lock_output(self.directory):
            if not self._partial_paths[0].exists():
                PROGRESS_FORMAT.check_writable(self.directory, force=True)
            self.directory.mkdir(exist_ok=True)
            with self._resumable.guard(lambda: PROGRESS_FORMAT.matches_directory(self.directory)):
                yield

    def start_or_resume(self, request: dict[str, Any]) -> bool:
        """Resume an earlier run of `request`, or start one. Return False if its output is already complete."""
        self._request = request
        if state := self._resumable.read_state(self._describe_change):
            self._restore_state(state)
            return True
        if any(map(Path.exists, self.output_paths)) and not self._resumable.force:
            self._load_finished_report()
            return False
        (self.directory / PROGRESS_FORMAT.manifest_name).unlink(missing_ok=True)
        for path, header in zip(self._partial_paths, (b"", b"", REMOVED_HEADER), strict=True):
            path.write_bytes(header)
        return True

    def append_chunk(self, contents: Sequence[bytes]) -> None:
        """Append `contents` (sources, targets, removed rows) durably, then store the file sizes and `report`."""
        for index, (path, content) in enumerate(zip(self._partial_paths, contents, strict=True)):
            with path.open("ab") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                self._sizes[index] = file.tell()
        PROGRESS_FORMAT.write_manifest(self.directory, {**self._get_state(), "is_whole": self._is_complete})

    def commit_outputs(self) -> None:
        """Rename the partial files. The two sides never exist without their metadata, or from different runs."""
        if not self._is_complete:
            self._is_complete = True
            self.append_chunk([b""] * len(self._partial_paths))
        renames = [paths for paths in zip(self._partial_paths, self.output_paths, strict=True) if paths[0].exists()]
        for _, output_path in renames:
            output_path.unlink(missing_ok=True)
        write_synthetic_metadata(self._prefix, self._get_state())
        for partial_path, output_path in reversed(renames):
            partial_path.replace(output_path)
        (self.directory / PROGRESS_FORMAT.manifest_name).unlink()

    def _get_state(self) -> dict[str, Any]:
        return {**self._request, "report": asdict(self.report), "bytes": self._sizes}

    def _describe_change(self, state: dict[str, Any]) -> str:
        changed_keys = diff_requests(state, self._request, _CHANGE_DESCRIPTIONS)
        return " and ".join(_CHANGE_DESCRIPTIONS[key] for key in changed_keys)

    def _restore_state(self, state: dict[str, Any]) -> None:
        self.report, self._sizes = BacktranslationReport(**state["report"]), state["bytes"]
        self._is_complete = state["is_whole"]
        for partial_path, output_path, size in zip(self._partial_paths, self.output_paths, self._sizes, strict=True):
            if self._is_complete and not partial_path.exists() and _get_file_size(output_path) == size:
                continue  # already renamed
            if _get_file_size(partial_path) < size:
                raise UserError(f"{partial_path} is missing or truncated. Delete {self.directory} to restart.")
            os.truncate(partial_path, size)
        logger.info("Resuming after %s lines.", f"{self.report.read:,}")

    def _read_previous_metadata(self) -> dict[str, Any]:
        """Return {} unless a back-translation between these languages wrote the metadata. `clean` writes some too."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            metadata: dict[str, Any] = json.loads(get_synthetic_metadata_path(self._prefix).read_bytes())
            if metadata["model"] and {metadata["source_language"], metadata["target_language"]} == set(self._languages):
                return metadata
        return {}

    def _load_finished_report(self) -> None:
        """Accept a finished output of the same request, so that a job array can be resubmitted for failed shards."""
        metadata, sizes = self._read_previous_metadata(), list(map(_get_file_size, self.output_paths[:2]))
        if self._describe_change(metadata) or metadata.get("bytes", [])[:2] != sizes:
            raise UserError(f"{self._prefix} already contains another corpus. Choose another --out, or add --force.")
        self.report = BacktranslationReport(**metadata["report"])
        logger.info("%s is already finished. Add --force to regenerate it.", self._prefix)


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else -1


def backtranslate(
    reverse_model: StrPath,
    monolingual: StrPaths,
    out: StrPath,
    settings: BacktranslationSettings | None = None,
    *,
    shard: str = "1/1",
    round_trip: StrPath | None = None,
    source: str | None = None,
    target: str | None = None,
    encoding: str = "utf-8",
    device: str = "cpu",
    threads: int | None = None,
    force: bool = False,
    rejected_warnings: Collection[WarningCode] = (),
) -> BacktranslationReport:
    """Translate monolingual text into a synthetic corpus, or resume an unfinished run.

    Args:
        reverse_model: The MODEL that translates from the language of the text.
        monolingual: One or more text files with one sentence per line.
        out: The prefix of the output: OUT.LANGUAGE for both languages, OUT.removed.tsv and OUT.synthetic.json.
        settings: The decoding method and the filters.
        shard: `K/N` processes only the Kth of N consecutive parts.
        round_trip: A MODEL for the opposite direction, which enables the round-trip filter.
        source: The language of the text, if `reverse_model` is multilingual.
        target: The language to translate into, if `reverse_model` is multilingual.
        encoding: The encoding of the text.
        device: The device of both models.
        threads: The number of CPU threads. None uses all cores.
        force: Replace an existing back-translation at `out`.
        rejected_warnings: Remove the lines whose translation has one of these warnings, with the reason `failed-check`.

    Returns:
        The line counts.
    """
    settings, parsed_shard = settings or BacktranslationSettings(), Shard.from_string(shard)
    paths = to_paths(monolingual)
    _check_paths(paths, str(out))
    seed = settings.seed if settings.method == "sampling" else None
    reverse = Translator.load(reverse_model, device, threads, seed).between(source, target)
    # The corpus has the opposite direction: the monolingual text is its target side.
    corpus_source, corpus_target = reverse.target_language, reverse.source_language
    forward = Translator.load(round_trip, device, threads).between(corpus_source, corpus_target) if round_trip else None

    writer = ResumableCorpusWriter(Path(out), (corpus_source, corpus_target), force)
    for path in paths:
        if any(output_path.exists() and output_path.samefile(path) for output_path in writer.output_paths):
            raise UserError(f"The output would replace the input file {path}. Choose another --out.")
    with writer.lock_directory():
        text = MonolingualText(paths, encoding, find_language(corpus_target), settings, writer.directory)
        request = {
            "source_language": corpus_source,
            "target_language": corpus_target,
            "input": text.fingerprint,
            "model": [compute_model_fingerprint(Path(model)) for model in (reverse_model, round_trip) if model],
            "shard": str(parsed_shard),
            "settings": {**asdict(settings), "keep": sorted({*settings.keep}), "into": corpus_source, "device": device},
        }
        if writer.start_or_resume(request):
            line_range = text.get_shard_range(parsed_shard)[writer.report.read :]
            back_translator = BackTranslator(reverse, forward, settings, rejected_warnings)
            _translate_range(text, line_range, back_translator, writer, shorten_paths(paths))
            writer.commit_outputs()
    if not writer.report.written:
        logger.warning("%s has no pairs, so omit it from `prepare`.", out)
    return writer.report


def _translate_range(
    text: MonolingualText,
    line_range: range,
    translator: BackTranslator,
    writer: ResumableCorpusWriter,
    file_names: list[str],
) -> None:
    """Translate whole chunks, as an unsharded run does, and write only the lines in `line_range`."""
    pending_chunks = ((chunk, translator.translate_async(chunk)) for chunk in text.read_chunks(line_range))
    with track_progress("Translating", len(line_range)) as advance:
        # pairwise prefetches one chunk, so the engine stays busy while the current one is filtered and written.
        for (chunk, get_translations), _ in pairwise(chain(pending_chunks, [None])):  # type: ignore[misc]
            in_range = slice(max(0, line_range.start - chunk.start), line_range.stop - chunk.start)
            sources, targets, reasons = get_translations()[in_range], chunk.lines[in_range], chunk.reasons[in_range]
            removed_rows = []
            for index in np.flatnonzero(reasons).tolist():
                file_index, line_number = text.locate_line(chunk.start + in_range.start + index)
                removed_rows.append(
                    (file_names[file_index], line_number, reasons[index], sources[index], targets[index])
                )
            kept_mask = (reasons == FilterReason.NONE).tolist()
            sides = ["\n".join([*compress(side, kept_mask), ""]).encode() for side in (sources, targets)]
            writer.report.add_lines(reasons)
            writer.append_chunk([*sides, format_removed_rows(removed_rows)])
            advance(len(reasons))


def _check_paths(paths: list[Path], out: str) -> None:
    if not paths:
        raise UserError("There is no text to translate. Pass a file with -i.")
    for path in paths:
        if not path.is_file():
            raise UserError(
                f"{path} is not a file. The input is read twice, so save a pipe's output first; it may be compressed."
                if path.exists() or str(path) == "-"
                else f"{path} does not exist. Check the path."
            )
        if is_single_file_corpus(path) and get_format_suffix(path) != ".txt":
            raise UserError(f"{path} is a table or a set of records. Pass plain text with one sentence on each line.")
    if Path(out).name in ("", "..") or out.endswith("/"):
        raise UserError(
            f"--out must be a file name prefix, such as {Path(out, 'synthetic')}, but {out} is a directory."
        )


def compute_model_fingerprint(model_directory: Path) -> str:
    """Hash only what determines the translations, so that MODEL can be moved or lose unused checkpoints."""
    manifest = ModelManifest.load(model_directory)
    decoding = manifest.decoding
    # Stored fingerprints include this exact string. Changing it prevents unfinished runs from resuming.
    settings_text = (
        f"(DecodingSettings(beam={decoding.beam}, length_penalty={decoding.length_penalty}, "
        f"max_length_ratio={decoding.max_length_ratio}, max_length_margin={decoding.max_length_margin}, "
        f"shortlist={decoding.shortlist}), {manifest.max_source_tokens})"
    )
    if decoding.coverage_weight:
        settings_text += f", coverage_weight={decoding.coverage_weight}"
    weight_paths = sorted(model_directory.glob(_WEIGHT_GLOBS[str(manifest.engine)]))
    return hash_files([model_directory / PIPELINE_FORMAT.manifest_name, *weight_paths], settings_text.encode())[:32]
