"""Malformed, oversized and cross-origin requests, and how they are logged."""

import logging
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=x"
VALID_FIELDS = {"q": "river", "source": "en", "target": "hi"}
PART = b'--x\r\nContent-Disposition: form-data; name="q"\r\n\r\n'


@pytest.mark.parametrize(
    ("content_type", "body", "status", "reason"),
    [
        (JSON, b"", 400, "not valid JSON"),
        (JSON, b'{"q": "river"', 400, "not valid JSON"),
        (JSON, b'["river"]', 400, "object"),
        (JSON, b'{"q": "caf\xe9"}', 400, "UTF-8"),
        (JSON, b'{"q": "\\ud800"}', 400, "not valid JSON"),
        (JSON, b'{"q": "\xed\xa0\x80"}', 400, "UTF-8"),
        (JSON, b'{"q": ' + b"[" * 100_000, 400, "recursion"),
        (JSON, b'{"alternatives": ' + b"9" * 100_000 + b"}", 400, "out of range"),
        (JSON, b'{"alternatives": NaN}', 400, "not valid JSON"),
        (FORM, b"", 400, "missing q"),
        (FORM, b"q=caf%E9", 400, "UTF-8"),
        (FORM, b"q=r%00i%00", 400, "NUL byte"),
        (FORM, b"q=a&" * 101, 400, "100 fields"),
        (FORM, b"q=a&source=en&target=hi&alternatives=" + b"9" * 5000, 400, "alternatives"),
        (MULTIPART, PART + b"river", 400, "complete multipart"),
        (MULTIPART, b"nonsense", 400, "complete multipart"),
        (MULTIPART, b"--x\r\n\r\nriver\r\n--x--\r\n", 400, ""),
        (MULTIPART, PART + b"caf\xe9\r\n--x--\r\n", 400, "UTF-8"),
        (MULTIPART, (PART + b"a\r\n") * 101 + b"--x--\r\n", 400, "100 fields"),
        ("multipart/form-data", PART, 400, "boundary"),
        ("text/xml", b"<q>river</q>", 415, JSON),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_malformed_body_returns_reason(shared_server, content_type, body, status, reason):
    response = shared_server.request("/translate", body, {"Content-Type": content_type})
    assert response.status == status
    assert reason in response.body["error"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"q": ""}, "missing q"),
        ({"q": []}, "q: "),
        ({"q": 5}, "q: "),
        ({"q": ["river", None]}, "q[1]: "),
        ({"target": None}, "missing target"),
        ({"source": ["en"]}, "source: "),
        ({"source": "elvish"}, "not a language"),
        ({"target": "auto"}, "not a language"),
        ({"source": "ur"}, "from Urdu into Hindi"),
        ({"source": "auto", "q": "सरकारने शेतकऱ्यांसाठी नवा रस्ता बांधण्याचा निर्णय घेतला आहे. " * 2}, "in Marathi"),
        (
            {"source": "auto", "q": ["Le fleuve déborde dans la vallée.", "Les paysans ont quitté leurs maisons."]},
            "lacks",
        ),
        ({"source": "auto", "target": "fr"}, "into French"),
        ({"source": "auto", "q": "இது ஒரு புத்தகம்"}, "set the source language"),
        ({"format": "pdf"}, "'text' or 'html'"),
        ({"alternatives": 11}, "10"),
        ({"alternatives": 1e300}, "alternatives: "),
    ],
)
def test_invalid_field_is_named_in_error(shared_server, fields, reason):
    response = shared_server.request("/translate", VALID_FIELDS | fields)
    assert response.status == 400
    assert reason in response.body["error"]


VALUES = st.one_of(
    st.sampled_from(["en", "hi", "ur", "auto", "html", " ", "\0", "und", "-", "<", "।", "river. नदी"]),
    st.text(st.characters(), max_size=30),
    st.integers(-1, 12),
    st.floats(),
    st.lists(st.text(max_size=5), max_size=2),
)
NAMES = st.sampled_from([*VALID_FIELDS, "q", "format", "alternatives", "sentences", "keywords", "top", "api_key"])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["/translate", "/detect", "/summarize", "/search"]), st.dictionaries(NAMES, VALUES, max_size=2))
def test_arbitrary_fields_never_return_500(shared_server, path, fields):
    response = shared_server.request(path, VALID_FIELDS | fields)
    assert response.status == 200 or (response.status == 400 and response.body["error"])


def test_unknown_path_or_method_returns_json_error(shared_server):
    assert shared_server.request("/translate")[:2] == (405, {"error": "Method Not Allowed"})
    for path in ("/docs", "/redoc", "/static/..", "/static/..%2Fapp.py", "/static/%00"):
        assert shared_server.request(path)[:2] == (404, {"error": "Not Found"})


def test_oversized_body_is_rejected_early(start_server):
    server = start_server(max_body_bytes=100)
    assert server.receive(server.send_headers("/translate", {"Content-Length": "101"})).status == 413
    chunked = server.send_headers("/translate", {"Transfer-Encoding": "chunked"})
    chunked.send((b"3c\r\n" + b"q" * 60 + b"\r\n") * 2)
    response = server.receive(chunked)
    assert (response.status, "100 bytes" in response.body["error"]) == (413, True)
    assert (
        server.request("/translate", b"q" * 10_000_000).status == 413
    )  # a client that reads only after it has written
    assert server.request("/translate", (urlencode(VALID_FIELDS) + "&rest=").ljust(100, "x")).status == 200


def test_body_timeout_releases_queue_slot(start_server):
    server = start_server(body_seconds=0.05)
    assert server.receive(server.send_headers("/translate", {"Content-Length": "10"})).status == 408
    server.wait_for_queue_length(0)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:5000"}, 200),
        ({"Host": "[::1]:5000"}, 200),
        ({"Host": "localhost:5000", "Origin": "http://localhost:5000"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example:5000", "Origin": "http://rebound.example:5000"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "[ÿ"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Host": "localhost:5000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_security_middleware_checks_host_and_origin(shared_server, headers, status):
    response = shared_server.request("/translate", VALID_FIELDS, headers)
    assert response.status == status
    assert "Access-Control-Allow-Origin" not in response.headers
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_security_middleware_accepts_allowed_host_and_origin(start_server):
    server = start_server(allowed_hosts=("MT.example",), allowed_origins=("https://app.example",))
    assert server.request("/translate", VALID_FIELDS, {"Host": "mt.example"}).status == 200
    origin = {"Origin": "https://app.example"}
    preflight = origin | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
    for response in (
        server.request("/translate", None, preflight, "OPTIONS"),
        server.request("/translate", VALID_FIELDS, origin),
    ):
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, "https://app.example")
    assert server.request("/translate", VALID_FIELDS, {"Origin": "https://other.example"}).status == 403


def test_log_omits_user_text_on_engine_failure(start_server, caplog):
    caplog.set_level(logging.INFO)
    server = start_server()
    assert server.request("/translate?q=secret&source=en&target=hi", b"").status == 200
    assert server.translate("hello", source="secret").status == 400
    assert [server.translate("fail secret. " * repeat_count).status for repeat_count in (1, 100)] == [500, 500]
    assert caplog.text.count("failed with RuntimeError") == 2
    assert "secret" not in caplog.text
