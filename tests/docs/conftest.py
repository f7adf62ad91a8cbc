"""Small synthetic files under the names that the docs use, and a shell in which training is limited to two updates."""

import gzip
import json
import re
import shutil
import threading
import unicodedata
from contextlib import closing
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pytest
from xlsxwriter import Workbook

from fairseq_indic.demo.phrasebook import make_pairs
from tests.docs.pages import ROOT
from tests.docs.terminal import FEW_UPDATES, Terminal
from tests.documents.samples import write_docx, write_xlsx

PAIRS = make_pairs(230)
TRAIN, DEV, TEST, NEWS = PAIRS[:120], PAIRS[120:125], PAIRS[125:130], PAIRS[130:]
# The other Indian languages are the phrasebook's Hindi in their letters.
SCRIPT_STARTS = {"hi": 0x900, "bn": 0x980, "ta": 0xB80, "te": 0xC00, "ml": 0xD00}
PREFIXES = {
    **dict.fromkeys(("train", "corpus", "corpus/train", "large/train", "real", "mine", "samanantar"), TRAIN),
    **dict.fromkeys(("dev", "corpus/dev"), DEV),
    **dict.fromkeys(("test", "corpus/test", "flores/devtest", "letter"), TEST),
    "news": NEWS,
}
STORED = {
    "data": "data",
    **dict.fromkeys(("model", "en-hi", "en-hi.model"), "transformer"),
    **dict.fromkeys(("hi-en", "hi-en-model"), "bayes"),
    "multilingual": "transformer-multilingual",
    "indictrans": "imported",
    "INDEX": "index",
}
STATISTICAL = ("en-ta", "en-te")


def get_sentences(pairs, language):
    if language == "en":
        return [english for english, _ in pairs]
    letters = {code: chr(code - 0x900 + SCRIPT_STARTS[language]) for code in range(0x900, 0x964)}
    assigned = {code: letter if unicodedata.name(letter, "") else None for code, letter in letters.items()}
    return [hindi.translate(assigned) for _, hindi in pairs]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_corpora(directory):
    for prefix, pairs in PREFIXES.items():
        for language in ("en", *SCRIPT_STARTS):
            write_lines(directory / f"{prefix}.{language}", get_sentences(pairs, language))
    write_lines(directory / "letter.txt", get_sentences(TEST, "en"))
    write_lines(directory / "news.hi.gz", get_sentences(NEWS, "hi"))
    english, telugu = get_sentences(TRAIN, "en"), get_sentences(TRAIN, "te")
    write_lines(directory / "crawl.tsv", map("\t".join, TRAIN))
    for name in ("telugu.tsv", "telugu.tsv.gz"):
        write_lines(directory / name, ["en\tte", *map("\t".join, zip(english, telugu, strict=True))])
    write_lines(directory / "glossary.csv", ["te,en", "కాంతి,light"])
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    units = (f"<tu>{variant('en', source)}{variant('hi', target)}</tu>" for source, target in NEWS)
    write_lines(directory / "memory.tmx", ['<tmx version="1.4"><header/><body>', *units, "</body></tmx>"])
    with Workbook(directory / "sheet.xlsx") as workbook:
        header = ["No.", "Translator", "Malayalam sentence", "English translation", "Status"]
        rows = (
            [number + 1, "Anu", text, english[number], "Done"] for number, text in enumerate(get_sentences(TRAIN, "ml"))
        )
        sheet = workbook.add_worksheet()
        for index, row in enumerate([["Voice assistant translations"], header, *rows]):
            sheet.write_row(index, 0, row)


def write_translations(directory):
    hindi = get_sentences(TEST, "hi")
    for name, skipped in (("output.hi", 1), ("old.hi", 2), ("new.hi", 0)):
        write_lines(directory / name, (" ".join(line.split()[skipped:]) for line in hindi))
    segments = "".join(f'<seg id="{number}">{text}</seg>' for number, text in enumerate(get_sentences(TEST, "en"), 1))
    document = f'<doc id="news" origlang="en"><src lang="en"><p>{segments}</p></src></doc>'
    write_lines(directory / "wmttest.en-hi.xml", [f'<dataset id="wmttest">{document}</dataset>'])


def write_documents(directory):
    stories = [get_sentences(NEWS[start : start + 10], "hi") for start in range(0, 60, 10)]
    page = '<html><meta charset="utf-8"><title>कहानी</title><p>{}</p></html>'.format
    for name in ("story.txt", "report.txt", "articles/story.txt"):
        write_lines(directory / name, [" ".join(stories[0])])
    for name in ("article.html", "articles/article.html"):
        write_lines(directory / name, [page(" ".join(stories[1]))])
    (directory / "leaflet.docx").write_bytes(write_docx(get_sentences(TEST, "en")))
    (directory / "survey.xlsx").write_bytes(write_xlsx(get_sentences(TEST, "en")))
    write_lines(directory / "english/notice.md", get_sentences(TEST, "en"))
    write_lines(directory / "hindi/notice.md", get_sentences(TEST, "hi"))
    with ZipFile(directory / "circulars.zip", "w") as archive:
        archive.writestr("English/Circular 1.docx", write_docx(get_sentences(TRAIN, "en")))
        archive.writestr("Hindi/Circular 1.txt", "\n".join(get_sentences(TRAIN, "hi")))
    write_lines(directory / "site/index.md", get_sentences(TEST, "en"))
    write_lines(directory / "documents.jsonl", (json.dumps({"text": story, "summary": story[2]}) for story in stories))
    rows = (
        "".join(f"{n}\t{word}\t{word}\t{'NOUN' if n == 1 else 'VERB'}" + "\t_" * 6 + "\n" for n, word in words)
        for words in (enumerate(line.split(), 1) for line in get_sentences(TRAIN, "te"))
    )
    write_lines(directory / "te_mtg-ud-train.conllu", rows)
    shutil.copy(directory / "te_mtg-ud-train.conllu", directory / "te_mtg-ud-dev.conllu")


@pytest.fixture(scope="session")
def create_example_files(tmp_path_factory):
    """Create the text files, and each DATA, MODEL and INDEX that `code` uses without creating it."""
    from fairseq_indic import PipelineSettings, TrainSettings, prepare, train

    files, models = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("models")
    for write_files in (write_corpora, write_translations, write_documents):
        write_files(files)

    @cache
    def get_sample(name):
        if name in STORED:
            return ROOT / "tests/stored/samples" / STORED[name]
        prepare(PipelineSettings(*name.split("-")), files / "train", models / f"{name}-data", valid=files / "dev")
        train(models / f"{name}-data", models / name, TrainSettings("bayes"))
        return models / name

    def populate_directory(directory, code):
        shutil.copytree(files, directory)
        (directory / "preprocess").symlink_to(ROOT / "preprocess")
        for name in (*STORED, *STATISTICAL):
            first_use = re.search(rf'(--out )?(?<=[ "]){re.escape(name)}(?=[\s"/])', re.sub("#.*", "", code))
            if first_use and not first_use[1]:
                shutil.copytree(get_sample(name), directory / name)

    return populate_directory


@pytest.fixture
def terminal(tmp_path):
    with closing(Terminal(tmp_path / "programs")) as shell:
        yield shell


def patch_function(monkeypatch, name, replacement, module_suffixes):
    """Replace the function `name` in each module that imports it, after resolving their lazy imports."""
    modules = [import_module(f"fairseq_indic{suffix}") for suffix in module_suffixes]
    assert len({getattr(module, name) for module in modules}) == 1
    for module in modules:
        monkeypatch.setattr(module, name, replacement)


@pytest.fixture
def short_training(monkeypatch):
    """Limit training to two updates, and run an experiment's jobs in this process."""
    from fairseq_indic.experiments.worker import WorkerPool

    train = import_module("fairseq_indic.training.train").train

    def train_two_updates(data, out, settings, force=False, **options):
        if Path(out).name == "reverse":  # whose translations must be good enough to keep
            settings = replace(settings, preset="bayes")
        elif settings.preset != "bayes":
            shallow = ("--encoder-layers", "1", "--decoder-layers", "1") * (settings.preset == "indtrl")
            settings = replace(settings, fairseq_flags=(*settings.fairseq_flags, *FEW_UPDATES, *shallow))
        train(data, out, settings, force, **options)

    monkeypatch.setattr("fairseq_indic.distillation.train_model", train_two_updates)
    patch_function(monkeypatch, "train", train_two_updates, ("", ".training.train", ".cli.training"))
    monkeypatch.setattr(WorkerPool, "run", lambda pool, function, log_path=None, **arguments: function(**arguments))


@pytest.fixture
def server_address(monkeypatch):
    """Run `serve` in a background thread on a free port, and yield its address."""
    from fairseq_indic.web import server
    from fairseq_indic.web.settings import ServerSettings

    running = []

    def stop():
        for uvicorn_server, thread in running:
            uvicorn_server.should_exit = True
            thread.join()

    def serve_in_background(models, index=None, settings=None, *arguments, **options):
        stop()
        uvicorn_server = server.create_server(server.create_app(models, index, settings, *arguments, **options))
        running.append((uvicorn_server, threading.Thread(target=uvicorn_server.run, args=([listener.dup()],))))
        running[-1][1].start()

    patch_function(monkeypatch, "serve", serve_in_background, ("", ".cli.translation"))
    with server.create_listener(ServerSettings(port=0)) as listener:
        yield "{}:{}".format(*listener.getsockname())
        stop()
