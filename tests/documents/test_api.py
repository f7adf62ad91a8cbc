import json
from pathlib import Path

import polib
import pytest

from fairseq_indic import DocumentSettings, TranslationMemory, UserError, translate_file
from tests.documents.conftest import make_translator
from tests.documents.samples import write_po, write_wmt

MODEL = Path(__file__).parents[1] / "stored/samples/transformer"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def test_directory_is_translated_in_one_stream(tmp_path):
    files = {"a.md": "[red](b/b.md#red)", "b/b.md": "# red", "c.txt": "red", "d.css": "kept", "e.xml": "<project/>"}
    write_files(tmp_path, files | {".git/f.md": "hidden", "hi/a.md": "old", "hi/notes.md": "mine"})
    translator = make_translator()
    translate_file(translator, tmp_path, tmp_path / "hi")
    translations = {"a.md": "[RED](b/b.md#red)", "b/b.md": '# <a id="red"></a>RED', "c.txt": "RED"}
    assert read_files(tmp_path / "hi") == files | translations | {"notes.md": "mine"}
    assert translator.engine.inputs == ["red"]


def test_txt_file_is_translated_line_by_line(tmp_path):
    write_files(tmp_path, {"en.txt": "turn off the light and\nplay some music\n"})
    translator = make_translator()
    translate_file(translator, tmp_path / "en.txt", tmp_path / "hi.txt")
    assert sorted(translator.engine.inputs) == ["play some music", "turn off the light and"]
    assert read_files(tmp_path)["hi.txt"] == "TURN OFF THE LIGHT AND\nPLAY SOME MUSIC\n"


def test_format_selects_files_of_directory(tmp_path):
    write_files(tmp_path / "en", {"a.md": "red", "package.json": '["kept"]'})
    translate_file(make_translator(), tmp_path / "en", tmp_path / "hi", DocumentSettings("markdown"))
    assert read_files(tmp_path / "hi") == {"a.md": "RED", "package.json": '["kept"]'}


def cancel(segments, total_count):
    raise UserError(f"cancelled at {segments[0].source}, 1 of {total_count}")


@pytest.mark.parametrize(
    ("source", "destination", "options", "message"),
    [
        ("en", "hi", {}, "b.json, line 1, is not valid JSON"),
        ("en/b.json", "hi/a.md", {}, "is not valid JSON"),
        ("en/a.md", "hi/a.md", {"on_segments": cancel}, "cancelled at red, 1 of 2"),
        ("en", "hi", {"on_segments": cancel, "settings": DocumentSettings("markdown")}, "cancelled"),
        ("en/a.md", "en/a.md", {}, "would replace the input"),
        ("en", ".", {}, "inside the output directory"),
        ("en", "hi/a.md", {}, "must name a directory"),
        ("en/a.md", "hi/a.docx", {}, "ends in .md"),
        ("en/a.md", "hi/a.md", {"settings": DocumentSettings(columns=("en",))}, "--column applies"),
    ],
)
def test_error_leaves_output_unchanged(tmp_path, source, destination, options, message):
    files = {"en/a.md": "red\n\nblue", "en/b.json": "{", "hi/a.md": "old"}
    write_files(tmp_path, files)
    with pytest.raises(UserError, match=message):
        translate_file(make_translator(), tmp_path / source, tmp_path / destination, **options)
    assert read_files(tmp_path) == files


def test_translation_from_memory_is_not_marked_for_review(tmp_path):
    write_files(tmp_path, {"memory.tsv": "en\thi\ngood morning\tसुप्रभात\n"})
    (tmp_path / "a.pot").write_bytes(write_po(["good morning", "river"]))
    memory = TranslationMemory.read(tmp_path / "memory.tsv")
    translate_file(make_translator(), tmp_path / "a.pot", tmp_path / "a.po", memory=memory)
    entries = polib.pofile(tmp_path / "a.po")
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [("सुप्रभात", False), ("RIVER", True)]


def test_memory_entry_with_numbered_tags_places_markup(tmp_path):
    write_files(tmp_path, {"memory.tsv": "en\thi\nDo <1>not</1> go.\tआप <1>मत</1> जाइए।\n", "a.md": "Do **not** go."})
    memory = TranslationMemory.read(tmp_path / "memory.tsv")
    translate_file(make_translator(), tmp_path / "a.md", tmp_path / "b.md", memory=memory)
    assert read_files(tmp_path)["b.md"] == "आप **मत** जाइए।"


def test_command_writes_submission_that_score_accepts(cli, tmp_path):
    (tmp_path / "test.xml").write_bytes(write_wmt(["the girl reads", "the boy sings"]))
    result = cli("translate", MODEL, "-i", tmp_path / "test.xml", "-o", tmp_path / "hyp.xml", "--no-language-check")
    assert "of 2 segments" in result.stderr
    write_files(tmp_path, {"ref.hi": "लड़की पढ़ती है\nलड़का गाता है\n"})
    assert (
        "bleu"
        in json.loads(cli("score", "-t", "hi", "--ref", tmp_path / "ref.hi", tmp_path / "hyp.xml", "--json").stdout)[0]
    )
