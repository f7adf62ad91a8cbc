"""The speed of each document format against the same sentences as plain lines, and its growth with size.

python -m benchmarks.documents MODEL SENTENCES

Times are CPU seconds on one thread, from file to file, without loading the model. Every tenth sentence of a format
with inline markup has a word in bold. Growth is measured with an engine that copies its input, so that it shows the
readers and writers alone.
"""

import argparse
import gc
import io
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import docx

from benchmarks.harness import publish_results
from fairseq_indic import DocumentSettings, Translator, translate_file
from fairseq_indic.io.files import read_blocks, read_lines
from fairseq_indic.translation.output import write_translations
from tests.documents.conftest import make_translator
from tests.documents.samples import SAMPLES, save_to_bytes

PREFIXES = ("please", "now", "also", "just", "then", "so", "well", "okay", "hey", "and")
BOLD_WORD = re.compile(r"QQ(\w+)QQ")
BOLD_MARKUP = {
    "page.md": r"**\1**",
    "version-1.xlf": r'<g id="1">\1</g>',
    "version-2.xlf": r'<pc id="1">\1</pc>',
    **dict.fromkeys(("page.html", "strings.xml", "film.srt", "film.vtt"), r"<b>\1</b>"),
}


def write_sample(name: str, sentences: list[str]) -> bytes:
    write = SAMPLES[name][0]
    if name not in (*BOLD_MARKUP, "leaflet.docx"):
        return write(sentences)
    data = write(
        [
            text if index % 10 else re.sub(r"(?<= )(\w+)(?= )", r"QQ\1QQ", text, count=1)
            for index, text in enumerate(sentences)
        ]
    )
    if name in BOLD_MARKUP:
        return BOLD_WORD.sub(BOLD_MARKUP[name], data.decode()).encode()
    document = docx.Document(io.BytesIO(data))
    for paragraph in document.paragraphs[::10]:
        chunks = BOLD_WORD.split(paragraph.text)
        paragraph.clear()
        for index, chunk in enumerate(chunks):
            paragraph.add_run(chunk).bold = bool(index % 2) or None
    return save_to_bytes(document)


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    gc.collect()  # so that the garbage of an earlier run is not counted
    start = time.process_time()
    function()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--count", type=int, default=2000, help="sentences in each file")
    parser.add_argument("--rounds", type=int, default=3, help="the minimum time is reported")
    arguments = parser.parse_args()
    sentences = list(dict.fromkeys(read_lines(arguments.sentences)))[: arguments.count]
    larger_sentences = [f"{word} {text}" for word in PREFIXES for text in sentences]
    translator = Translator.load(arguments.model, threads=1)
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        lines_path, output_path = Path(temporary, "lines"), Path(temporary, "output")
        lines_path.write_text("\n".join(sentences), encoding="utf-8")

        def translate_lines() -> None:
            write_translations(translator, read_blocks(lines_path), output_path, check_language=True)

        translate_lines()  # fills the word caches
        for name in SAMPLES:
            settings = DocumentSettings(name if name == "paragraphs" else None)
            path, larger_path = Path(temporary, name), Path(temporary, f"larger-{name}")
            path.write_bytes(write_sample(name, sentences))
            larger_path.write_bytes(write_sample(name, larger_sentences))
            copy_file = partial(translate_file, make_translator(), output_path=output_path, settings=settings)
            copy_file(path)  # imports the format's libraries
            runs = (
                translate_lines,
                partial(translate_file, translator, path, output_path, settings),
                partial(copy_file, path),
            )
            times = [list(map(measure_cpu_seconds, runs)) for _ in range(arguments.rounds)]
            lines_seconds, seconds, copy_seconds = map(min, zip(*times, strict=True))
            growth = measure_cpu_seconds(partial(copy_file, larger_path)) / copy_seconds
            rows.append(
                {
                    "File": name,
                    "Sentences a second": round(len(sentences) / seconds),
                    "Of plain lines": f"{lines_seconds / seconds:.0%}",
                    "Time at 10 times the size": f"{growth:.1f}×",
                }
            )
    publish_results("documents", rows)


if __name__ == "__main__":
    main()
