import bz2
import gzip
import hashlib
import lzma

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.io import files
from fairseq_indic.io.files import hash_files, read_blocks, read_lines, split_into_blocks

LINES = ["one", "", "ਦੋ दो"]
TEXT = "\n".join(LINES) + "\n"


@pytest.fixture(params=[1, 3, 1 << 20], autouse=True)
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", TEXT.encode()),
        ("no-last-newline", TEXT.encode()[:-1]),
        ("crlf", TEXT.replace("\n", "\r\n").encode()),
        ("cr", TEXT.replace("\n", "\r").encode()),
        ("cr-then-lf", "\r".join(LINES).encode() + b"\n"),
        ("cr-then-crlf", "\r".join(LINES).encode() + b"\r\n"),
        ("bom", TEXT.encode("utf-8-sig")),
        ("utf-16-le", f"\ufeff{TEXT}".encode("utf-16-le")),
        ("utf-16-be", f"\ufeff{TEXT}".replace("\n", "\r\n").encode("utf-16-be")),
        ("a.gz", gzip.compress(TEXT.encode())),
        ("a.BZ2", bz2.compress(TEXT.encode())),
        ("a.xz", lzma.compress(TEXT.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_lines_handles_terminators_byte_order_marks_and_compression(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_lines(tmp_path / name)) == LINES


def test_read_lines_splits_only_at_line_feed(tmp_path):
    (tmp_path / "a").write_bytes("a\rb\u2028c\x85d\x0be\nf\rg".encode())
    assert list(read_lines(tmp_path / "a")) == ["a\rb\u2028c\x85d\x0be", "f\rg"]


@pytest.mark.parametrize("content", [b"a\nb\ncaf\xe9 c\n", "\ufeffਦੋ\nਦੋ\n".encode("utf-16-le") + b"\x00\xdca\x00"])
def test_read_lines_reports_line_of_decode_error(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(UserError, match=r"a, line 3, is not utf-.*--encoding"):
        list(read_lines(tmp_path / "a"))


@pytest.mark.parametrize("encoding", ["windows-1252", "latin-1", "utf-8-sig", "UTF_8", "utf-16-be", "cp850"])
def test_read_lines_uses_explicit_encoding(tmp_path, encoding):
    (tmp_path / "a").write_bytes("café\n".encode(encoding))
    assert list(read_lines(tmp_path / "a", encoding)) == ["café"]


@pytest.mark.parametrize("encoding", ["klingon", "hex", "utf-32"])
def test_read_lines_rejects_unsupported_encoding(tmp_path, encoding):
    with pytest.raises(UserError, match=f"'{encoding}' is not an encoding"):
        list(read_lines(tmp_path / "a", encoding))


@pytest.mark.parametrize(
    "content", [None, b"plain", gzip.compress(TEXT.encode())[:-9]], ids=["missing", "plain", "truncated"]
)
def test_read_lines_reports_unreadable_file(tmp_path, content):
    if content:
        (tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(UserError, match=r"Cannot read .*a\.gz"):
        list(read_lines(tmp_path / "a.gz"))


def test_read_lines_rejects_overlong_line(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 10)
    (tmp_path / "a").write_text("short\n" + "x" * 11)
    with pytest.raises(UserError, match="line 2, has over 10 characters"):
        list(read_lines(tmp_path / "a"))


def test_read_blocks_progress_sums_to_file_size(tmp_path):
    size, increments = (tmp_path / "a.gz").write_bytes(gzip.compress(TEXT.encode())), []
    list(read_blocks(tmp_path / "a.gz", on_progress=increments.append))
    assert sum(increments) == size


def test_split_into_blocks_ends_block_at_threshold():
    assert list(split_into_blocks(["ab", "c", "defg", "", "h"], 3)) == [["ab", "c"], ["defg"], ["", "h"]]
    assert list(split_into_blocks([], 3)) == []


def test_hash_files_hashes_prefix_and_concatenated_contents(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    assert hash_files([tmp_path / "a", tmp_path / "b"], b"x") == hashlib.sha256(b"xab").hexdigest()
