"""Fuzzing of documents, workbooks and archives. Set FUZZ_ROUNDS=3000 for a longer run."""

import io
import logging
import os
import random
import zipfile

import pytest

from fairseq_indic import Glossary, TranslationMemory, UserError, open_review
from fairseq_indic.documents.settings import DocumentSettings
from fairseq_indic.languages import find_language
from fairseq_indic.mining.reading import read_documents
from fairseq_indic.translation.result import Translation
from tests.corpus.test_layouts import format_tmx
from tests.documents.conftest import translate_document
from tests.documents.samples import write_xlsx
from tests.faults.test_fuzzed_readers import mutate_text, read_pair_blocks

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
OFFICE_RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def create_archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def format_relationships(kind, target):
    return (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{OFFICE_RELATIONSHIP}/{kind}" Target="{target}"/></Relationships>'
    )


def read_members(data, *ignored_words):
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = [name for name in archive.namelist() if not any(word in name for word in ignored_words)]
    return {name: archive.read(name).decode() for name in names}


def mutate_sample(sample, rng):
    """Mutate a text or, in the members of an archive, one text, one name, or a few bytes of the container."""
    if isinstance(sample, str):
        return bytes(mutate_text(sample, rng))
    members, name, choice = dict(sample), rng.choice(list(sample)), rng.random()
    if choice < 0.65:
        members[name] = bytes(mutate_text(sample[name], rng))
    elif choice < 0.8:
        members[mutate_text(name, rng).decode(errors="replace")[:999] or "x"] = members.pop(name)
    content = bytearray(create_archive(members))
    for _ in range(3 * (choice >= 0.8)):
        content[-rng.randrange(min(len(content), rng.choice([300, 9999])))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(content)


def find_failures(name, sample, check):
    """Return an input for each distinct exception of `check`, other than UserError."""
    check(sample.encode() if isinstance(sample, str) else create_archive(sample))
    rng, failures = random.Random(name), {}
    for _ in range(ROUNDS):
        content = mutate_sample(sample, rng)
        try:
            check(content)
        except UserError:
            pass
        except Exception as error:
            failures.setdefault(f"{type(error).__name__}: {str(error)[:60]}", content)
    return failures


@pytest.fixture(autouse=True)
def disable_logging(caplog):
    caplog.set_level(logging.ERROR, "fairseq_indic")


DOCUMENTS = {
    "a.md": (
        '---\ntitle: Hi\n---\n# A *big* title\n\nSome **bold\ntext**, `code`, a [link](#a-big-title "t"),'
        " ![a cat](c.png) "
        "and a note[^1].\n\n> - One <b>item</b>\n>   goes on\n\n| Name | Age |\n|---|--:|\n| Old man | 3 |\n\n"
        "Other title\n===\n\n```sh\nls\n```\n\n<div>Raw text</div>\n\n[^1]: The [note][x].\n\n[x]: http://a.b\n"
    ),
    "a.html": (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>A title</title></head><body>'
        '<p>Do <b>not</b> press<br><img alt="A cat" src=a> &amp; <a href="#">go</a></p><pre>x</pre>'
        '<ul><li translate="no">Keep<li>{% if a %}Two {{ b }}{% endif %}</ul></body></html>'
    ),
    "a.po": (
        'msgid ""\nmsgstr ""\n"Language: hi\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
        '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n#, c-format\n#| msgid "Old"\nmsgctxt "menu"\n'
        'msgid "_Open %s\\n"\nmsgstr ""\n\n'
        'msgid "One file"\nmsgid_plural "%d \\146iles"\nmsgstr[0] "एक"\nmsgstr[1] ""\n'
    ),
    "a.srt": (
        "1\n00:00:01,000 --> 00:00:02,000\n<i>Come here,</i>\n{\\an8}and sit\n\n"
        "2\n00:00:02,100 --> 00:00:03,000\ndown.\n- Why?\n"
    ),
    "a.vtt": (
        "WEBVTT\n\nNOTE a\n\nintro\n00:01.000 --> 00:02.000 line:0\n<v Ann>Come <00:01.500>here &amp;\n\n"
        "00:02.000 --> 00:03.000\n<c.a>sit down.</c>\n"
    ),
    "1.xlf": (
        '<?xml version="1.0" encoding="utf-8"?><xliff version="1.2"><file source-language="en" target-language="hi">'
        '<body><trans-unit id="1"><source>Do <g id="1">not</g> <x id="2"/>go</source><seg-source><mrk mtype="seg" '
        'mid="1">Do not go</mrk></seg-source></trans-unit><trans-unit id="2"><source>A <ph id="1">%s</ph></source>'
        '<target state="new"/></trans-unit></body></file></xliff>'
    ),
    "2.xlf": (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><file id="f"><unit id="1">'
        '<segment><source>Do <pc id="1">not</pc> go <ph id="2"/><cp hex="1"/></source></segment></unit></file></xliff>'
    ),
    "strings.xml": (
        '<resources><string name="a">"Don\\\'t" <b>go</b> \\u0041 %1$s</string><plurals name="b"><item quantity="one">'
        'One file</item><item quantity="other">%d files</item></plurals><string-array name="c"><item><![CDATA[A '
        "<i>cat</i>]]></item></string-array></resources>"
    ),
    "a.json": '{"@@locale": "en", "a": ["Go \\"home\\"", 1.5], "b": "{n, plural, one {# file} other {# files}}"}',
    "a.csv": 'Title\nid,English,Hindi\n1,"Yes, ""sir""",\n2,"two\nlines",दो\n3,=A1,\n',
    "a.sgm": '<srcset setid="t" srclang="en">\n<doc docid="d">\n<seg id="1">A &amp; b</seg>\n</doc>\n</srcset>\n',
    "a.docx": {
        "_rels/.rels": format_relationships("officeDocument", "word/document.xml"),
        "word/document.xml": (
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:pPr>'
            '<w:jc w:val="left"/></w:pPr><w:r><w:rPr><w:b/><w:sz w:val="20"/></w:rPr><w:t>Do not</w:t><w:br/></w:r>'
            '<w:hyperlink><w:r><w:t> press</w:t><w:tab/></w:r></w:hyperlink><w:r><w:fldChar w:fldCharType="begin"/>'
            '<w:instrText>PAGE</w:instrText><w:fldChar w:fldCharType="separate"/><w:t>1</w:t><w:fldChar '
            'w:fldCharType="end"/></w:r><w:ins><w:r><w:t>it.</w:t></w:r></w:ins></w:p><w:tbl><w:tr><w:tc><w:p><w:r>'
            "<w:t>A cell</w:t></w:r></w:p></w:tc></w:tr></w:tbl></w:body></w:document>"
        ),
    },
    "a.xlsx": read_members(write_xlsx(["Go home", "Sit down"]), "theme", "docProps"),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_mutated_document_is_refused_or_gives_a_readable_translation(name):
    def check(content):
        target = ("hi", "ur")[len(content) % 2 if "po" not in name and name != "1.xlf" else 0]
        output = translate_document(name, content, target=target)
        try:
            translate_document(name, output, target=target)
        except UserError as error:
            assert name == "a.sgm" or "is in use" in str(error), error  # no source is left, or two have one header

    assert not find_failures(name, DOCUMENTS[name], check)


def read_memory(path):
    TranslationMemory.read([path]).load_directions([("en", "hi")])


def read_glossary(path):
    Glossary.read(path).load_directions([("en", "hi")])


def read_mining_input(path):
    read_documents(path, find_language("en"), find_language("hi"), DocumentSettings())


def replace_review(path):
    with open_review(path, ("en", "hi")) as review:
        review.add("Do <1>not</1> go", Translation("<1>मत</1> जाओ"))


LINE_FILES = {"a/train.en": "Go home.\nSit down.\n", "a/train.hi": "घर जाओ।\nबैठो।\n", "README": "a"}
CONTAINERS = {
    "lines.zip": ([read_pair_blocks, read_mining_input], LINE_FILES),
    "records.zip": (
        [read_pair_blocks],
        {"dev/eng_Latn.jsonl": '{"id": 1, "text": "Go"}\n', "dev/hin_Deva.jsonl": '{"id": 1, "text": "जाओ"}\n'},
    ),
    "shards.zip": (
        [read_pair_blocks],
        {
            "hi/train-0.csv": "src,tgt\nGo,जाओ\n",
            "hi/train-1.tmx": format_tmx([("Go", "जाओ")]),
        },
    ),
    "review.xlsx": ([read_pair_blocks, read_memory, read_glossary, replace_review], None),
}


@pytest.mark.parametrize(
    ("name", "read"),
    [(name, read) for name, (readers, _) in CONTAINERS.items() for read in readers],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_mutated_container_is_read_or_refused(name, read, tmp_path):
    path, members = tmp_path / name, CONTAINERS[name][1]
    if members is None:
        replace_review(path)
        members = read_members(path.read_bytes(), "theme", "app.xml", "core.xml")

    def check(content):
        path.write_bytes(content)
        read(path)

    assert not find_failures(name, members, check)
