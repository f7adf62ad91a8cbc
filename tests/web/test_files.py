"""/translate_file and its downloads."""

import io
import json
import time
import zipfile
from urllib.parse import urlsplit

import docx
import httpx
import libretranslate_aio
import pytest

from fairseq_indic import Translator
from fairseq_indic.documents.api import translate_bytes
from tests.web.conftest import PHRASES, PhraseEngine
from tests.web.test_scheduling import DOCUMENT


def send_file(server, name, data, **fields):
    fields = {"source": "en", "target": "hi", **fields}
    request = httpx.Request("POST", server.url, data=fields, files={"file": (name, data)})
    return server.send("/translate_file", request.read(), {"Content-Type": request.headers["Content-Type"]})


def upload(server, *arguments, **fields):
    return server.receive(send_file(server, *arguments, **fields))


def download(server, result):
    return server.request(urlsplit(result["translatedFileUrl"]).path)


def parse_lines(response):
    assert (response.status, response.headers["Content-Type"]) == (200, "application/x-ndjson")
    return list(map(json.loads, response.body.splitlines()))


def test_libretranslate_client_translates_docx(start_server, tmp_path):
    document = docx.Document()
    document.add_paragraph().add_run("good morning").bold = True
    document.save(tmp_path / "सूचना 1.docx")
    server = start_server(api_key="sesame")
    with libretranslate_aio.LibreTranslate(server.url, api_key="sesame") as client:
        assert ".docx" in client.frontend_settings().supported_files_format
        url = client.translate_file(tmp_path / "सूचना 1.docx", "auto", "hi").translated_file_url
    assert url.startswith(f"{server.url}/download_file/")
    response = server.request(urlsplit(url).path)
    assert response.headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''%E0%A4%B8")
    assert response.headers["Content-Disposition"].endswith("%201.hi.docx")
    (run,) = docx.Document(io.BytesIO(response.body)).paragraphs[0].runs
    assert (run.text, run.bold) == ("सुप्रभात", True)


@pytest.mark.parametrize("source", ["en", "auto"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "good morning\r\n\r\nriver\r\n".encode("utf-16")),
        ("a.MD", b"# river\n\n- **good morning** `code`\n"),
        ("a.html", b'<html lang="en"><p>river</p></html>'),
        ("a.csv", b"id,English\n1,river\n"),
        ("a.json", b'{"title": "river"}'),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\nriver\n"),
        ("empty.txt", b""),
    ],
)
def test_download_equals_translate_bytes(shared_server, name, data, source):
    expected = translate_bytes(Translator(PhraseEngine(PHRASES["en", "hi"]), "en", "hi"), data, name)
    assert download(shared_server, upload(shared_server, name, data, source=source).body).body == expected


def test_auto_finds_source_column_of_second_language(shared_server):
    result = upload(shared_server, "a.csv", "id,Hindi\n1,सुप्रभात\n".encode(), source="auto", target="ur").body
    assert result["detectedLanguage"]["language"] == "hi"
    assert "صبح بخیر" in download(shared_server, result).body.decode()


def test_segments_report_corrections_and_copied_paragraphs(shared_server):
    data = "open **the gate**\n\nriver\n\nयह नदी है\n\nopen the door\n\nriver\n".encode()
    corrections = json.dumps([["open <1>the gate</1>", "<1>फाटक</1> खोलो"]])
    fields = {"source": "auto", "segments": "true", "progress": "true", "corrections": corrections}
    *progress, result = parse_lines(upload(shared_server, "C:\\notes/a.md", data, **fields))
    assert progress[0].keys() == {"completed", "total"}
    assert download(shared_server, result).body.decode() == "**फाटक** खोलो\n\nनदी\n\nयह नदी है\n\nOPEN THE DOOR\n\nनदी\n"
    assert (result["fileName"], result["segmentCount"], result["doubtfulCount"]) == ("a.hi.md", 4, 1)
    assert [(item["language"], item["origin"], bool(item["warnings"])) for item in result["segments"]] == [
        ("en", "memory", False),
        ("en", "model", False),
        ("hi", "source", False),
        ("en", "model", True),
    ]


def test_progress_is_streamed_and_disconnect_cancels(start_server, engine):
    server = start_server()
    connection = send_file(server, "a.txt", f"{DOCUMENT[:9000]}\nblock\n{DOCUMENT[9000:]}".encode(), progress="1")
    assert engine.blocked.wait(30)
    with connection.getresponse() as response:
        progress = next(item for item in map(json.loads, response) if item["completed"])
    assert progress["completed"] < 1000 < progress["total"]
    connection.close()
    server.wait_for_queue_length(0)
    engine.released.set()
    assert server.translate("sea\n" * 200).status == 200  # its slice comes after any that the file still had
    assert sum(map(len, engine.calls)) < 1200


def test_stream_ends_with_error(start_server, caplog):
    server = start_server()
    last_line = parse_lines(upload(server, "a.txt", "यह नदी है".encode(), source="auto", progress="true"))[-1]
    assert ("already in Hindi" in last_line["error"], last_line["detectedLanguage"]["language"]) == (True, "hi")
    assert "Internal" in parse_lines(upload(server, "a.txt", b"fail secret", progress="true"))[-1]["error"]
    assert "RuntimeError" in caplog.text and "secret" not in caplog.text


@pytest.mark.parametrize(
    ("name", "data", "fields", "reason"),
    [
        ("a.pdf", b"%PDF-1.7", {}, "supported format"),
        ("a.docx", b"river", {}, "a.docx"),
        ("a.txt", b"caf\xe9", {}, "the field `encoding`"),
        ("a.txt", b"river", {"encoding": "elvish"}, "elvish"),
        ("a.csv", b"x,y\nriver,sea\n", {}, "the field `column`"),
        ("a.txt", "यह नदी है".encode(), {}, "check_language"),
        ("a.txt", "இது ஒரு புத்தகம்".encode(), {"source": "auto"}, "lacks"),
        ("a.txt", b"river", {"target": "en"}, "both English"),
        ("a.txt", b"river", {"target": "ta"}, "into Tamil"),
        ("a.txt", b"river", {"format": "pdf"}, "format must be"),
        ("a.txt", b"river", {"corrections": "[1]"}, "corrections[0]"),
    ],
)
def test_invalid_file_returns_reason(shared_server, name, data, fields, reason):
    response = upload(shared_server, name, data, **fields)
    assert (response.status, reason in response.body["error"]) == (400, True), response.body


def test_file_must_be_an_upload(shared_server):
    response = shared_server.request("/translate_file", {"file": "river", "source": "en", "target": "hi"})
    assert (response.status, "multipart" in response.body["error"]) == (400, True)


def test_column_and_encoding_fields_are_applied(shared_server):
    result = upload(shared_server, "a.csv", b"x,y\ncaf\xe9,river\n", column="y", encoding="latin-1").body
    assert download(shared_server, result).body.decode().splitlines()[1] == "café,river,नदी"


def test_archive_that_expands_past_limit_is_rejected(start_server):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 60_000)
    assert upload(start_server(max_body_bytes=2000), "a.docx", buffer.getvalue()).status == 413


def test_download_address_is_random_and_expires(start_server):
    server = start_server(download_seconds=0.2, max_download_bytes=2500)
    results = [upload(server, "a.txt", b"river").body for _ in range(2)]
    tokens = {result["translatedFileUrl"].split("/")[-2] for result in results}
    assert len(tokens) == 2 and min(map(len, tokens)) >= 43
    assert server.request(f"/download_file/{'A' * 43}/a.hi.txt").status == 404
    time.sleep(0.2)
    assert [download(server, result).status for result in results] == [404, 404]
    assert upload(server, "a.txt", b"river").status == 200


def test_full_store_keeps_files_that_were_not_downloaded(start_server):
    server = start_server(max_download_bytes=2500)
    first, second = (upload(server, "a.txt", b"river").body for _ in range(2))
    assert upload(server, "a.txt", b"river").status == 429
    assert download(server, second).status == 200
    assert upload(server, "a.txt", b"river").status == 200
    assert [download(server, result).status for result in (first, first, second)] == [200, 200, 404]
    assert upload(server, "a.txt", b"river\n" * 500).status == 413
