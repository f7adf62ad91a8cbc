import shutil

import pytest

from fairseq_indic import Record, Searcher, UserError, build_index
from fairseq_indic.retrieval.collection import read_records
from fairseq_indic.retrieval.trec import generate_trec_run, read_queries


@pytest.fixture
def document_directory(tmp_path):
    directory = tmp_path / "docs"
    (directory / "old pages").mkdir(parents=True)
    (directory / "old pages" / "a.HTML").write_bytes(
        b"<meta charset=latin1><title>Caf\xe9</title><p>tea<script>rice</script>"
    )
    (directory / "b.txt").write_text("rice \x1b[2J\r\nand tea", encoding="utf-16")
    (directory / ".DS_Store").write_bytes(b"\0")
    return directory


def test_index_opens_after_move_without_documents(document_directory, tmp_path, caplog):
    (document_directory / "c.pdf").write_bytes(b"%PDF")
    build_index(document_directory, "English", document_directory / "index")
    assert build_index(document_directory, "en", document_directory / "index", force=True) == 2
    assert "'c.pdf'" in caplog.text
    moved_index = shutil.move(document_directory / "index", tmp_path / "renamed")
    shutil.rmtree(document_directory)
    searcher = Searcher.load(moved_index)
    assert [(hit.id, hit.title) for hit in searcher.search("cafe").hits] == [("old pages/a.HTML", "Café")]
    assert [hit.snippet for hit in searcher.search("rice").hits] == ["rice [2J and tea"]


def test_build_index_lists_unreadable_documents_and_keeps_old_index(document_directory, tmp_path, caplog):
    out = tmp_path / "index"
    build_index(document_directory, "en", out)
    (document_directory / "c.txt").write_bytes(b"caf\xe9")
    (document_directory / "d.txt").symlink_to("gone")
    with pytest.raises(UserError, match=r"(?s)c\.txt.*d\.txt.*--skip-unreadable"):
        build_index(document_directory, "en", out, force=True)
    assert len(Searcher.load(out)) == 2
    assert build_index(document_directory, "en", out, force=True, skip_unreadable=True) == 2
    assert "c.txt" in caplog.text and "d.txt" in caplog.text


def test_build_index_never_overwrites_input(document_directory, tmp_path):
    with pytest.raises(UserError, match=r"not a.* INDEX"):
        build_index(document_directory, "en", document_directory, force=True)
    build_index(document_directory, "en", tmp_path / "index")
    with pytest.raises(UserError, match="is an input"):
        build_index(shutil.move(document_directory, tmp_path / "index"), "en", tmp_path / "index", force=True)


def test_read_records_accepts_bom_crlf_and_alternative_keys(tmp_path):
    path = tmp_path / "docs.jsonl"
    path.write_bytes('\ufeff{"id": 1.10, "text": "a"}\r\n\r\n{"_id": "b", "Title": "T", "contents": "चाय"}'.encode())
    assert list(read_records(path)) == [Record("1.10", "a"), Record("b", "चाय", "T")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no documents"),
        ('[{"id": 1, "text": "a"}]', "or JSON Lines"),
        ('{"id": 1, "text": "a"}\n{"id": 2}', "line 2"),
        ('{"id": "\\ud800", "text": "a"}', "surrogate"),
        ('{"id": 1, "text": "a"}\n{"id": "1", "text": "b"}', "Two documents have the id '1'"),
        ('{"id": 1, "text": "..."}', "no words"),
    ],
)
def test_build_index_rejects_invalid_json_lines(tmp_path, content, cause):
    (tmp_path / "docs.jsonl").write_text(content)
    with pytest.raises(UserError, match=cause):
        build_index(tmp_path / "docs.jsonl", "en", tmp_path / "index")
    assert not (tmp_path / "index").exists()


def test_build_index_accepts_numeric_only_documents(make_index):
    searcher = Searcher.load(make_index({"a": "1947", "b": ""}))
    assert [hit.id for hit in searcher.search("India 1947").hits] == ["a"]


def test_trec_run_rejects_ambiguous_ids(make_index, tmp_path):
    searcher = Searcher.load(make_index({"a b": "tea", "a%20b": "tea"}, "en"))
    with pytest.raises(UserError, match="same in a TREC run"):
        list(generate_trec_run(searcher, [Record("1", "tea")]))
    (tmp_path / "queries").write_text('{"id": 1, "text": "a"}\n' * 2)
    with pytest.raises(UserError, match="2 queries"):
        read_queries(tmp_path / "queries")
