"""Fuzzing: every reader returns a result or raises UserError. Set FUZZ_ROUNDS=20000 for a longer run."""

import errno
import json
import logging
import os
import random
import re

import pytest

from fairseq_indic.corpus.readers.base import ReadContext
from fairseq_indic.corpus.reading import find_corpus, read_candidate_sentences
from fairseq_indic.corpus.settings import ReadSettings
from fairseq_indic.errors import UserError
from fairseq_indic.evaluation import inputs
from fairseq_indic.evaluation.comparison import write_submission
from fairseq_indic.evaluation.human_scores import read_human_scores
from fairseq_indic.experiments.planning import plan_runs
from fairseq_indic.experiments.spec import read_spec
from fairseq_indic.languages import find_language
from fairseq_indic.lexical.senses import read_senses
from fairseq_indic.pipeline.vocabulary import read_dictionary
from fairseq_indic.retrieval.trec import read_queries
from fairseq_indic.summarization.training import read_labeled_documents
from fairseq_indic.tagging.training import train_tagger
from fairseq_indic.text.documents import read_document
from fairseq_indic.text.normalization import normalize
from fairseq_indic.translation.glossary import Glossary

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
SEPARATORS = [*"\t\n\r\0\x0b\x1c\x85\u2028\ufeff\u200d ,;|\"'\\<>&=#[]{}/-.:_~", "\r\n", '""', "\n\n", "sep=;\n"]
MARKUP = ["<![CDATA[", "]]>", "<!--", "<![x", "<?", "&#0;", "&#xD800;", "&#" + "9" * 5000 + ";", "&x;", "<a>" * 1500]
NUMBERS = ["0", "-1", "1.5", "1e999", "nan", "inf", "²", "३", "9" * 30, "9" * 400, "9" * 5000]
VALUES = ["null", "true", "[]", "{}", "[[]]", '[""]', '""', '" "', r'"\ud800"', r'"\u0000"', '"~nobody0/x"', "[" * 3000]
WORDS = ["", "_", "en", "hi", "ि", "utf-16", "utf-7", "hex", "idna", "unicode_escape", "x" * 300, "1979-05-27"]
_TOKEN = re.compile(r'"[^"\n]*"|[\w\u0900-\u097f]+|.', re.DOTALL)


def mutate_text(text, rng):
    """Replace, insert, delete or repeat a few tokens, and occasionally corrupt a byte."""
    tokens = _TOKEN.findall(text) if rng.random() < 0.5 else re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 4])):
        word_indices = [index for index, token in enumerate(tokens) if token[-1:].isalnum() or token[1:].endswith('"')]
        start, word_index = rng.randrange(len(tokens) + 1), rng.choice(word_indices or [0])
        end = start + rng.choice([1, 3, 20, 1000])
        match rng.randrange(6):
            case 0:
                tokens[start:end] = []
            case 1:
                tokens[start:start] = tokens[start:end]
            case 2:
                tokens.insert(start, rng.choice(SEPARATORS + MARKUP))
            case 3:
                tokens[word_index : word_index + 1] = [rng.choice(tokens or WORDS)]
            case _:
                tokens[word_index : word_index + 1] = [rng.choice(NUMBERS + VALUES + WORDS)]
    content = bytearray("".join(tokens).encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    if content and rng.random() < 0.05:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return content


def read_pair_blocks(path):
    results = []
    for columns, target_optional in (((), False), ((), True), (("2", "1"), False)):
        context = ReadContext(
            find_language("en"), find_language("hi"), ReadSettings(columns=columns), None, target_optional
        )
        try:
            results += [(pairs.sources, pairs.targets) for pairs in find_corpus(path, context).read_pairs(context)]
        except UserError:
            if not results:
                raise
    return results


def read_corpus(path):
    return read_pair_blocks(path), list(read_candidate_sentences(path, "utf-8"))


def read_scoring_input(path):
    return [text.sentences for role in ("src", "hyp") for text in inputs.read_texts(path, role)]


def write_test_submission(path):
    (lines := path.with_name("lines.hi")).write_text("एक\nदो\n", encoding="utf-8")
    write_submission(lines, path, path.with_name("submission"), "hi")


def read_treebank(path):
    return train_tagger([path], "en").counts.serialize()


def read_inflections(path):
    (treebank := path.with_name("treebank.txt")).write_text("dogs/NOUN run/VERB\n")
    return train_tagger([treebank], "en", inflections=path).counts.serialize()


def read_ratings(path):
    return read_human_scores(path, ["one", "two"], 2, ["a", "b"])


def plan_variants(path):
    for name in ("train.en", "train.hi", "dev.en", "dev.hi"):
        path.with_name(name).write_text("x\n")
    return [run.variant for run in plan_runs(read_spec(path), path.with_name("out"))]


SEGMENTS = '<seg id="1">A &amp; b</seg>\n<seg id="2">c</seg>\n'
READERS = {
    "pairs.tmx": (
        read_corpus,
        '<?xml version="1.0" encoding="utf-8"?><tmx><body><tu><tuv xml:lang="en-US"><seg>A <ph>&lt;br&gt;</ph> cat'
        '</seg></tuv><tuv xml:lang="hi"><seg>बिल्ली</seg></tuv></tu></body></tmx>',
    ),
    "pairs.csv": (read_corpus, 'My title\nid,English,Hindi\n1,"Yes, ""sir""",हाँ\n2,"two\nlines",दो\n'),
    "pairs.tsv": (read_corpus, 'A cat\tबिल्ली\n"A dog"\tकुत्ता\nen\thi\n'),
    "pairs.jsonl": (read_corpus, '{"en": "A cat", "hi": "बिल्ली"}\n{"translation": {"en": "A dog", "hi": "कुत्ता"}}\n'),
    "treebank.conllu": (
        read_treebank,
        "# text = Dogs run\n"
        "1-2\tDogsrun\t_\t_\t_\t_\t_\t_\t_\t_\n1\tDogs\tdog\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t_\t_\n"
        "2\trun\trun\tVERB\t_\tMood=Ind|Tense=Pres\t0\troot\t_\t_\n\n",
    ),
    "tagged.txt": (read_treebank, "the/DET dog/NOUN ran/VERB\n1/2/NUM cats/NOUN\n"),
    "inflections.tsv": (read_inflections, "run\tran\tV;PST\ndog\tdogs\tN;PL\n"),
    "source.sgm": (
        write_test_submission,
        f'<srcset setid="t" srclang="en">\n<doc docid="d">\n{SEGMENTS}</doc>\n</srcset>\n',
    ),
    "source.xml": (
        write_test_submission,
        f'<?xml version="1.0" encoding="utf-8"?><dataset id="t"><doc id="d"><src lang="en"><p>{SEGMENTS}</p></src>'
        f'<hyp system="s" lang="hi"><p>{SEGMENTS}</p></hyp></doc></dataset>',
    ),
    "generate.log": (
        read_scoring_input,
        "S-1\tb\nT-1\tदो\nH-1\t-0.5\tदो\nD-1\t-0.5\tदो\nS-0\ta\nH-0\t-1\tएक\nD-0\t-1\tएक\n",
    ),
    "human.csv": (read_ratings, "system,sentence,score\none,1,3.5\none,2,4\ntwo,1,2\ntwo,2,1\n"),
    "human.txt": (read_ratings, "3.5\t1\n2\t4\n"),
    "glossary.tsv": (
        lambda path: Glossary.read(path).get_index(("en", "hi")).add_term_spans([], "New Delhi"),
        'New Delhi\tनई दिल्ली\n"C++"\tसी++\n',
    ),
    "senses.csv": (read_senses, 'word,sense,sentence\nbank,river,"The bank, wet"\nbank,money,A bank loan\n'),
    "page.html": (
        read_document,
        '<!DOCTYPE html><html><head><meta charset="utf-8"><title>एक</title><script>a<b</script></head>'
        "<body><p hidden>x</p><p>A &amp; b &#2325;<br></p><table><tr><td>c</td></tr></table></body></html>",
    ),
    "queries.jsonl": (
        lambda path: [(query.id, normalize(query.full_text)) for query in read_queries(path)],
        '{"id": 1, "title": "एक", "text": "दो"}\n{"id": "b", "text": "c"}\n',
    ),
    "labelled.jsonl": (
        lambda path: list(read_labeled_documents(path, "en")),
        '{"text": ["A cat sat.", "It ran."], "labels": [1, 0]}\n{"text": "A dog sat. It ran.", "summary": "A dog."}\n',
    ),
    "dict.txt": (read_dictionary, "▁the 12\nकी 3\n<0x41> 1\n"),
    "spec.toml": (
        plan_variants,
        'title = "t"\nseeds = 2\nmetrics = ["bleu"]\n[prepare]\nsource = "en"\ntarget = "hi"\ntrain = "train"\n'
        'valid = "dev"\ntest = "dev"\nmax-ratio = 3\n[train]\nminutes = 1\n[fairseq]\nrestore-file = "dev.en"\n'
        '[variants]\na.train.preset = "fast"\n[grid]\nprepare.vocab-size = [500]\n'
        "[search]\ntrials = 2\nfairseq.lr = {low = 0.1, high = 1, log = true}\n",
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_reader_returns_or_raises_user_error_on_mutated_file(name, tmp_path, caplog):
    caplog.set_level(logging.ERROR, "fairseq_indic")
    (read, sample), path, rng = READERS[name], tmp_path / name, random.Random(name)
    path.write_text(sample, encoding="utf-8")
    read(path)
    failures = {}
    for _ in range(ROUNDS):
        path.write_bytes(content := mutate_text(sample, rng))
        try:
            result = read(path)
            json.dumps(result, ensure_ascii=False, default=lambda value: getattr(value, "__dict__", "")).encode()
        except UserError:
            pass
        except OSError as error:
            assert error.errno == errno.ENAMETOOLONG  # a path in a spec, which the error names
        except Exception as error:
            failures.setdefault(f"{type(error).__name__}: {str(error)[:40]}", bytes(content))
    assert not failures


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("a<![]>b<![ x]>c<![if x]>d", "abcd"),
        (f"a&#{'9' * 5000};b", "a\ufffdb"),
        ("1 < 2" + "<meta charset=" * 999, "1 < 2"),
    ],
    ids=["marked section", "overlong number", "truncated tag"],
)
def test_read_document_recovers_from_malformed_html(markup, text, tmp_path):
    (tmp_path / "page.html").write_text(f"<p>{markup}")
    assert read_document(tmp_path / "page.html").text == text


def test_write_submission_accepts_malformed_source_tags(tmp_path):
    (tmp_path / "source.sgm").write_text(f'<srcset <="t">\n{SEGMENTS}')
    write_test_submission(tmp_path / "source.sgm")
    assert (tmp_path / "submission").read_text("utf-8").startswith('<tstset trglang="hi">')


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("human.csv", "one,1", '"one,1', "line 2, has a quotation mark that is not closed"),
        ("glossary.tsv", "New", "a " * 1000, "over 1,000 tokens"),
        ("generate.log", "D-0", "D-" + "9" * 5000, "lacks 0"),
        ("spec.toml", "seeds = 2", "seeds = " + "[" * 3000, "is not TOML"),
        ("spec.toml", "max-ratio = 3", "max-ratio = " + "9" * 400, "max-ratio must be a number"),
        ("spec.toml", '"dev.en"', '"~nobody0/x"', "~nobody0/x is not a file"),
        ("spec.toml", "high = 1", "high = inf", "must be a list, or a range"),
        ("spec.toml", "log = true", "log = nan", "must be a list, or a range"),
    ],
    ids=lambda text: text[:12],
)
def test_reader_reports_edge_case(name, old, new, message, tmp_path):
    read, sample = READERS[name]
    (tmp_path / name).write_bytes(sample.replace(old, new).encode())
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)
