"""CPU seconds for documents, review, transliteration, mining, corpus layouts, distillation and import, at three sizes.

python -m benchmarks.workflows DATA_DIRECTORY WORK_DIRECTORY --model MODEL --reverse-model MODEL [--only PATTERN]

MODEL translates English to Hindi, and the reverse model Hindi to English. A command's time includes starting Python.
"""

import logging
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from xml.sax.saxutils import escape

import polars as pl

import fairseq_indic as api
from benchmarks import models
from benchmarks.documents import measure_cpu_seconds, write_sample
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic.io.files import read_lines
from tests.documents.samples import SAMPLES

CORPUS_LAYOUTS = ("pairs.xlsx", "pairs.tmx", "pairs.jsonl", "shards", "files.zip")
# A factor in a name multiplies the column's size.
COMMANDS = {
    "translate, plain lines": "translate {model} -i lines.en -o out.hi",
    **{
        f"translate {name}": f"translate {{model}} -i {name} -o out-{name}" + " --format paragraphs" * ("." not in name)
        for name in SAMPLES
    },
    "translate, a directory of a tenth as many files": "translate {model} -i pages -o out-pages",
    "translate --review": "translate {model} -i lines.en -o out.hi --review review.xlsx",
    "translate --memory, of 10× the pairs": "translate {model} -i lines.en -o out.hi --memory pairs.tmx",
    "translate --glossary, of as many terms": "translate {model} -i lines.en -o out.hi --glossary terms.csv",
    "translate -s hi": "translate {reverse} -i lines.hi -o out.en",
    "translate -s hi-Latn": "translate {reverse} -s hi-Latn -i lines.hi-Latn -o out.en",
    "transliterate hi-Latn to hi": "transliterate -s hi-Latn -t hi -i lines.hi-Latn",
    "transliterate hi to hi-Latn": "transliterate -s hi -t hi-Latn -i lines.hi",
    "transliterate hi to te": "transliterate -s hi -t te -i lines.hi",
    "mine, two documents": "mine -s en -t hi book.en book.hi --out mined --force",
    "mine, two directories": "mine -s en -t hi chapters-en chapters-hi --out mined --force",
    "mine --model": "mine -s en -t hi book.en book.hi --model {model} --out mined --force",
    **{f"clean {name}, 10×": f"clean -s en -t hi --train {name} --out cleaned --force" for name in CORPUS_LAYOUTS},
    "distill --preset bayes": "distill {model} -i lines.en --valid dev --preset bayes --out student --force",
}
IMPORT_COMMAND = "import google-t5/t5-small -s en -t de --out imported --force"


def write_lines(path: str, lines: Sequence[str]) -> None:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_corpus_layouts(english: list[str], hindi: list[str]) -> None:
    table = pl.DataFrame({"en": english, "hi": hindi})
    table.write_excel("pairs.xlsx")
    table.write_ndjson("pairs.jsonl")
    Path("shards").mkdir()
    for index, shard in enumerate(table.iter_slices(len(table) // 10)):
        shard.write_parquet(f"shards/train-{index:05}-of-00010.parquet")
        for code in table.columns:
            write_lines(f"files/part{index}_{code}.txt", shard[code].to_list())
    shutil.make_archive("files", "zip", "files")
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="hi"><seg>{}</seg></tuv></tu>'
    units = [unit.format(*map(escape, pair)) for pair in table.rows()]
    write_lines("pairs.tmx", ['<tmx version="1.4"><header srclang="en"/><body>', *units, "</body></tmx>"])


def write_inputs(data: Path, size: int) -> None:
    """Write each kind of input, for `size` sentences, to the working directory."""
    sentences = {code: list(dict.fromkeys(read_split(data, "open", "tatoeba.en-hi", code))) for code in ("en", "hi")}
    sentences = {code: lines[:: len(lines) // size][:size] for code, lines in sentences.items()}
    sentences["hi-Latn"] = api.transliterate(sentences["hi"], "hi", "hi-Latn")
    for code, lines in sentences.items():
        write_lines(f"lines.{code}", lines)
    for name in SAMPLES:
        Path(name).write_bytes(write_sample(name, sentences["en"]))
    for start in range(0, size, 10):
        write_lines(f"pages/{start}.md", [f"{line}\n" for line in sentences["en"][start : start + 10]])
    for code, period in (("en", 19), ("hi", 23)):  # each side lacks some verses
        verses = read_split(data, "bible", "train", code)[-size:]
        verses = [verse if (index + 1) % period else "" for index, verse in enumerate(verses)]
        write_lines(f"book.{code}", verses)
        for start in range(0, size, 50):
            write_lines(f"chapters-{code}/{start}.txt", verses[start : start + 50])
        write_lines(f"dev.{code}", read_split(data, "massive", "dev", code)[:20])
    write_corpus_layouts(*(read_split(data, "open", "aquifer.en-hi", code)[: 10 * size] for code in ("en", "hi")))
    terms = dict(line.split("\t")[:2] for line in read_lines(data / "lexicons/gatitos.en-hi.tsv"))
    terms = {term: translation for term, translation in terms.items() if term.isalpha() and term.islower()}
    pl.DataFrame({"en": list(terms), "hi": list(terms.values())}).head(size).write_csv("terms.csv")


def build_api_calls(model: Path) -> dict[str, Callable[[], object]]:
    """Return a call for each Python entry point, with its model and lines already loaded."""
    translator = api.Translator.load(model)
    english, romanized = (list(read_lines(Path(f"lines.{code}"))) for code in ("en", "hi-Latn"))

    def write_review() -> None:
        with api.open_review("second.xlsx", ("en", "hi")) as review:
            for text, translation in zip(english, translator.translate_with_details(english), strict=True):
                review.add(text, translation)

    return {
        "Translator.translate()": partial(translator.translate, english),
        "… with Glossary.read()": lambda: translator.translate(english, glossary=api.Glossary.read("terms.csv")),
        "… with TranslationMemory.read(), 10×": lambda: translator.translate(
            english, memory=api.TranslationMemory.read("pairs.tmx")
        ),
        "… with open_review()": write_review,
        "translate_file(), DOCX": partial(api.translate_file, translator, "leaflet.docx", "out.docx"),
        "transliterate(), hi-Latn to hi": partial(api.transliterate, romanized, "hi-Latn", "hi"),
        "mine()": partial(api.mine, "en", "hi", "book.en", "book.hi", "mined", force=True),
        # A new output directory each time, because an existing one keeps the teacher's translations.
        "distill(), bayes": lambda: api.distill(
            model, "lines.en", Path(mkdtemp(dir="."), "student"), api.TrainSettings("bayes"), valid="dev"
        ),
    }


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--reverse-model", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=(10, 200, 2000))
    parser.add_argument("--only", default="", help="print the rows that match this pattern, and publish nothing")
    arguments = parser.parse_args()
    data, model, rows = arguments.data.resolve(), arguments.model.resolve(), {}
    paths = {"model": shlex.quote(str(model)), "reverse": shlex.quote(str(arguments.reverse_model.resolve()))}
    logging.getLogger().addHandler(logging.NullHandler())

    def measure_line(line: str) -> float:
        return measure_command([*FAIRSEQ_INDIC, *shlex.split(line.format(**paths))]).cpu_seconds

    for size in arguments.sizes:
        directory = arguments.work.resolve() / f"workflows-{size}"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        with chdir(directory):
            write_inputs(data, size)
            calls = build_api_calls(model)
            measurements = {name: partial(measure_line, line) for name, line in COMMANDS.items()}
            measurements |= {name: partial(measure_cpu_seconds, call) for name, call in calls.items()}
            if size == arguments.sizes[len(arguments.sizes) // 2]:  # a model has one size
                measurements["import, t5-small"] = partial(measure_line, IMPORT_COMMAND)
                import_call = partial(api.import_model, "google-t5/t5-small", "en", "de", "imported", force=True)
                measurements["import_model()"] = partial(measure_cpu_seconds, import_call)
            for name in filter(partial(re.search, arguments.only), measurements):
                if size == arguments.sizes[0] and name in calls:
                    calls[name]()  # a first call imports and loads what later ones reuse
                row = rows.setdefault(name, {"CPU seconds for": name, **{f"{n:,}": "–" for n in arguments.sizes}})
                row[f"{size:,}"] = float(f"{measurements[name]():.2g}")
                print(size, name, row[f"{size:,}"], flush=True)
    if not arguments.only:
        publish_results("workflows", list(rows.values()))


if __name__ == "__main__":
    main()
