"""`translate` and `serve`."""

__lazy_modules__ = [
    "fairseq_indic.documents.api",
    "fairseq_indic.io.files",
    "fairseq_indic.io.progress",
    "fairseq_indic.translation.glossary",
    "fairseq_indic.translation.memory",
    "fairseq_indic.translation.output",
    "fairseq_indic.translation.review",
    "fairseq_indic.translation.translator",
    "fairseq_indic.web.server",
]

import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from fairseq_indic.cli import options
from fairseq_indic.documents.api import TranslatedSegment, translate_file
from fairseq_indic.documents.registry import FORMATS, find_format
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.errors import UserError
from fairseq_indic.io.files import read_blocks
from fairseq_indic.io.progress import track_progress
from fairseq_indic.translation.glossary import Glossary
from fairseq_indic.translation.memory import TranslationMemory
from fairseq_indic.translation.output import DoubtCounter, write_translations
from fairseq_indic.translation.review import ReviewFile, open_review
from fairseq_indic.translation.settings import TranslationOptions
from fairseq_indic.translation.translator import Translator
from fairseq_indic.web.server import serve
from fairseq_indic.web.settings import ServerSettings

app = Typer()

GlossaryPaths = Annotated[
    list[Path] | None,
    Option("--glossary", metavar="FILE", help="A table of terms and their fixed translations. Repeatable."),
]
MemoryPaths = Annotated[
    list[Path] | None, Option("--memory", metavar="CORPUS", help="Approved translations to reuse. Repeatable.")
]
MemoryColumns = Annotated[
    str | None, Option(metavar="SOURCE,TARGET", help="Columns of --memory, by name or number. [default: by header]")
]


@app.command("translate")
def run_translate(
    model: options.ModelDirectory,
    via: Annotated[Path | None, Option(metavar="MODEL", help="Translate the output again with this model.")] = None,
    pivot: Annotated[str | None, Option(metavar="LANG", help="Pivot language for --via, if ambiguous.")] = None,
    source: options.ModelSource = None,
    target: options.ModelTarget = None,
    input_path: options.InputPath = None,
    output_path: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: standard output]")
    ] = None,
    format_name: Annotated[
        str | None, Option("--format", metavar="NAME", help=f"One of {', '.join(FORMATS)}. [default: by suffix]")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="SOURCE[=TARGET]", help="A table's column, by header or index. Repeatable.")
    ] = None,
    encoding: options.Encoding = "utf-8",
    glossary_paths: GlossaryPaths = None,
    memory_paths: MemoryPaths = None,
    memory_columns: MemoryColumns = None,
    review_path: Annotated[
        Path | None, Option("--review", metavar="FILE.xlsx", help="Also write a workbook for correcting the output.")
    ] = None,
    native_digits: Annotated[bool, Option("--native-digits", help="Use the target script's digits.")] = False,
    no_split: Annotated[bool, Option("--no-split", help="Disable sentence splitting.")] = False,
    no_language_check: Annotated[
        bool, Option("--no-language-check", help="Accept input that seems to be in another language.")
    ] = False,
    beam: Annotated[int | None, Option(metavar="N", help="Beam size. [default: the model's]")] = None,
    length_penalty: Annotated[
        float | None, Option(metavar="X", help="Higher values favour longer output. [default: the model's]")
    ] = None,
    coverage_weight: Annotated[
        float | None,
        Option(
            metavar="X", help="Reward for translating each word, in a second search; 0 is off. [default: the model's]"
        ),
    ] = None,
    n_best: Annotated[int, Option(metavar="N", help="Hypotheses per line, each prefixed with the line number.")] = 1,
    scores: Annotated[bool, Option("--scores", help="Add each translation's log-probability.")] = False,
    alignments: Annotated[bool, Option("--alignments", help="Add word alignments, in Pharaoh format.")] = False,
    jsonl: Annotated[bool, Option("--jsonl", "--json", help="Write JSON Lines, with confidence and warnings.")] = False,
    sample: Annotated[bool, Option("--sample", help="Decode by sampling instead of beam search.")] = False,
    temperature: Annotated[
        float, Option(metavar="X", help="Temperature for --sample; lower is closer to greedy.")
    ] = TranslationOptions.temperature,
    top_k: Annotated[int, Option(metavar="N", help="Sample from N tokens; 0 is all.")] = TranslationOptions.top_k,
    top_p: Annotated[
        float, Option(metavar="P", help="Sample from the top tokens with cumulative probability P.")
    ] = TranslationOptions.top_p,
    seed: Annotated[int | None, Option(metavar="N", help="Random seed for --sample. Uses one core.")] = None,
    device: options.Device = "cpu",
    threads: options.Threads = None,
) -> None:
    """Translate lines of text, a document, or a directory of documents. Interactive on a terminal."""
    output_path = options.parse_path_or_stdio(output_path)
    if pivot and not via:
        raise UserError(f"--pivot {pivot} requires a second model. Add --via MODEL.")
    settings = DocumentSettings(format_name, tuple(column or ()), encoding, not no_language_check)
    is_directory = bool(input_path and input_path.is_dir())
    is_document = bool(is_directory or column) or (format_name or find_format(input_path or "") or "lines") != "lines"
    if is_document and (jsonl or scores or alignments or n_best > 1):
        raise UserError("--jsonl, --scores, --alignments and --n-best apply to plain lines. Add --format lines.")
    translator = Translator.load(model, device, threads, seed)
    if via:
        translator = translator.via(Translator.load(via, device, threads, seed), pivot)
    translator = translator.between(source, target)
    direction = translator.source_language, translator.target_language
    memory_sides = [Path(f"{path}.{code}") for path in memory_paths or () for code in direction]
    _check_outputs(
        output_path, review_path, [input_path, *(glossary_paths or ()), *(memory_paths or ()), *memory_sides]
    )
    glossary, memory = _read_resources(glossary_paths, memory_paths, memory_columns, encoding)
    for resource in (glossary, memory):
        if resource:  # loaded now, so that an error precedes any output or prompt
            resource.load_directions([direction])
    translation_options: dict[str, Any] = {
        "glossary": glossary,
        "memory": memory,
        "native_digits": native_digits,
        "split_sentences": not no_split,
        "beam": beam,
        "length_penalty": length_penalty,
        "coverage_weight": coverage_weight,
        "n_best": n_best,
        "scores": scores,
        "alignments": alignments,
        "sample": sample,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
    }
    line_count = 0
    if input_path and output_path and input_path.is_file() and not is_document:  # reports a decoding error early
        line_count = sum(map(len, read_blocks(input_path, encoding)))
    is_interactive = input_path is None and sys.stdin.isatty()
    prompt = f"{translator.source_language} > {translator.target_language}: "
    with open_review(review_path, direction, memory) if review_path else nullcontext() as review:
        if is_document:
            _translate_document(translator, input_path, output_path, settings, review, translation_options)
            return
        write_translations(
            translator,
            _read_interactive_lines(prompt) if is_interactive else read_blocks(input_path, encoding),
            output_path,
            jsonl,
            line_count,
            check_language=not (no_language_check or is_interactive),
            on_line=review.add if review else None,
            **translation_options,
        )


def _translate_document(
    translator: Translator,
    input_path: Path | None,
    output_path: Path | None,
    settings: DocumentSettings,
    review: "ReviewFile | None",
    translation_options: dict[str, Any],
) -> None:
    doubts = DoubtCounter()
    with ExitStack() as stack:
        start_progress = cache(lambda total_count: stack.enter_context(track_progress("Translating", total_count)))

        def on_segments(segments: list[TranslatedSegment], total_count: int) -> None:
            start_progress(total_count)(len(segments))
            for segment in segments:
                doubts.add(segment.translation)
                if review:
                    review.add(segment.source, segment.translation, segment.file)

        translate_file(translator, input_path, output_path, settings, on_segments=on_segments, **translation_options)
    doubts.log_summary("The review file lists them." if review else "Add --review FILE.xlsx to list them.", "segment")


def _check_outputs(output_path: Path | None, review_path: Path | None, input_paths: list[Path | None]) -> None:
    if output_path and review_path and output_path.resolve() == review_path.resolve():
        raise UserError(f"--output and --review are both {output_path}. Choose two paths.")
    for flag, destination in (("--output", output_path), ("--review", review_path)):
        for path in input_paths:
            if path and destination and destination.is_file() and path.exists() and destination.samefile(path):
                raise UserError(f"{flag} would replace the input file {path}. Choose another path.")


def _read_resources(
    glossary_paths: list[Path] | None, memory_paths: list[Path] | None, memory_columns: str | None, encoding: str
) -> "tuple[Glossary | None, TranslationMemory | None]":
    if memory_columns and not memory_paths:
        raise UserError(f"--memory-columns {memory_columns} requires a memory. Add --memory CORPUS.")
    glossary = Glossary.read(glossary_paths, encoding) if glossary_paths else None
    columns = options.split_commas(memory_columns)
    return glossary, TranslationMemory.read(memory_paths, encoding, columns) if memory_paths else None


def _read_interactive_lines(prompt: str) -> Iterator[list[str]]:
    with suppress(ImportError):
        import readline  # noqa: F401  # enables line editing and history in input()
    print("Type a sentence and press Enter. Press Ctrl-D to exit.", file=sys.stderr)
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if sys.stdout.isatty():
                yield [input(prompt)]
            else:  # input() would write the prompt to the redirected output
                print(prompt, end="", file=sys.stderr, flush=True)
                yield [input()]
    print(file=sys.stderr)


@app.command("serve")
def run_serve(
    models: Annotated[list[Path], Argument(metavar="MODEL", help="Directories written by `train` or `export`.")],
    index: Annotated[Path | None, Option("--index", metavar="INDEX", help="A directory written by `index`.")] = None,
    glossary_paths: GlossaryPaths = None,
    memory_paths: MemoryPaths = None,
    memory_columns: MemoryColumns = None,
    encoding: options.Encoding = "utf-8",
    host: Annotated[str, Option(metavar="ADDRESS", help="Bind address; 0.0.0.0 is all.")] = ServerSettings.host,
    port: Annotated[int, Option(metavar="N", help="Port to bind; 0 selects a free port.")] = ServerSettings.port,
    api_key: Annotated[
        str | None, Option(envvar="FAIRSEQ_INDIC_API_KEY", metavar="KEY", help="Reject requests without this key.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A domain name to accept in the Host header. Repeatable.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="An origin allowed to call the API (CORS). Repeatable.")
    ] = None,
    max_body_bytes: Annotated[
        int, Option(metavar="N", help="Maximum request size; a larger request gets status 413.")
    ] = ServerSettings.max_body_bytes,
    max_queue: Annotated[
        int, Option(metavar="N", help="Maximum concurrent requests; a further request gets status 429.")
    ] = ServerSettings.max_queue,
    device: options.Device = "cpu",
    threads: options.Threads = None,
) -> None:
    """Serve a web page and an HTTP API. The API is compatible with LibreTranslate's clients."""
    hosts, origins = tuple(allow_host or ()), tuple(allow_origin or ())
    settings = ServerSettings(host, port, api_key, hosts, origins, max_body_bytes, max_queue)
    glossary, memory = _read_resources(glossary_paths, memory_paths, memory_columns, encoding)
    serve(models, index, settings, device, threads, glossary, memory)
