"""`fairseq-indic serve` as a process, its connection timeouts, and the app in another server."""

import logging
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import libretranslate_aio
import pytest
import uvicorn
from fastapi import FastAPI

from fairseq_indic import Translator, UserError, create_app
from fairseq_indic.web import protocol
from fairseq_indic.web.server import create_listener, serve
from fairseq_indic.web.settings import ServerSettings
from tests.translation.conftest import make_model, make_sentences, model  # noqa: F401
from tests.web.conftest import run_server, start_server_thread


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def send_bytes(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=4)  # under uvicorn's keep-alive timeout
    connection.sendall(data)
    return connection


def read_until_closed(connection):
    chunks = []
    with connection, suppress(ConnectionResetError):
        while chunk := connection.recv(1 << 20):
            chunks.append(chunk)
    return b"".join(chunks)


def test_incomplete_request_head_times_out(start_server, engine):
    server = start_server(header_seconds=0.3)
    running = server.send_translate("block")
    heads = [b"", b"POST /transl", b"GET / HTTP/1.1\r\nHost: localhost\r\n", b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n"]
    reused = send_bytes(server, b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert reused.recv(12) == b"HTTP/1.1 200"
    reused.sendall(b"GET /hea")
    assert list(map(read_until_closed, [send_bytes(server, head) for head in heads])) == [b""] * 4
    assert read_until_closed(reused).endswith(b"}")
    engine.released.set()
    assert server.receive(running).status == 200  # it ran for longer than the timeout


def test_trickled_request_head_times_out(start_server):
    with send_bytes(start_server(header_seconds=0.1), b"GET /") as connection, pytest.raises(ConnectionError):
        for _ in range(400):
            connection.sendall(b"a")
            time.sleep(0.01)


def test_stalled_clients_do_not_delay_shutdown(engine, monkeypatch):
    monkeypatch.setattr(protocol, "_SHUTDOWN_STALL_SECONDS", 0.05)
    text = "a" * 16_000_000  # more than the sockets' buffers hold
    with ExitStack() as stack:  # its exit waits for the server
        server = run_server(stack, [Translator(engine, "en", "hi")], max_body_bytes=2 * len(text), body_seconds=3600)
        not_reading = server.send_translate(text, source="hi")
        not_sending = server.send_headers("/translate", {"Content-Length": "10"})
        assert not_reading.sock.recv(12) == b"HTTP/1.1 200"
        server.wait_for_queue_length(1)
    assert read_until_closed(not_sending.sock) == b""
    assert len(read_until_closed(not_reading.sock)) < len(text)


def test_mounted_app_keeps_secrets_out_of_host_logs(engine, caplog, tmp_path):
    (tmp_path / "a.txt").write_text("river")
    caplog.set_level(logging.INFO)
    settings, host, logged_scopes = ServerSettings(port=0, api_key="sesame"), FastAPI(), []
    host.mount("/mt", create_app([Translator(engine, "en", "hi")], settings=settings, threads=1))

    async def log_scope(scope, receive, send):  # as any other server's access log does
        await host(scope, receive, send)
        logged_scopes.append(repr((scope["path"], scope["raw_path"], scope["query_string"])))

    with ExitStack() as stack:
        config = uvicorn.Config(log_scope, log_config=None, lifespan="off", ws="none")
        server = start_server_thread(stack, uvicorn.Server(config), stack.enter_context(create_listener(settings)))
        response = server.request("/mt/translate?q=river&source=en&target=hi&api%5Fkey=sesame", b"")
        assert response.body["translatedText"] == "नदी"
        with libretranslate_aio.LibreTranslate(f"{server.url}/mt", api_key="sesame") as client:
            url = client.translate_file(tmp_path / "a.txt", "en", "hi").translated_file_url
        assert server.request(url.removeprefix(server.url)).body.decode() == "नदी"
        assert server.request("/mt/spec").body["servers"] == [{"url": "/mt"}]
        assert server.request("/elsewhere?api_key=sesame").status == 404
    access_log = [record.getMessage() for record in caplog.records if record.name == "uvicorn.access"]
    assert len(access_log) == 5 and "POST /mt/translate " in access_log[0]
    for secret in ("sesame", "river", url.split("/")[-2]):
        assert secret not in caplog.text + "".join(logged_scopes[:4])


def test_serve_finishes_running_request_on_sigterm(model, client_class):  # noqa: F811
    command = [sys.executable, "-m", "fairseq_indic", "serve", model, "--port", "0"]
    environment = {**os.environ, "FAIRSEQ_INDIC_API_KEY": "sesame"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            server = client_class(int(re.match(rb"Serving on http://127.0.0.1:(\d+) ", process.stdout.readline())[1]))
            assert server.translate("play some music").status == 403
            body = b"q=play+some+music"
            connection = server.send_headers(
                "/translate?source=en&target=hi&api_key=sesame", {"Content-Length": len(body)}
            )
            server.wait_for_queue_length(1)
            idle_connections = [send_bytes(server, data) for data in (b"", b"POST /transl")]
            process.terminate()
            deadline = time.monotonic() + 30
            while is_listening(server.port):
                assert time.monotonic() < deadline
                time.sleep(0.02)
            assert list(map(read_until_closed, idle_connections)) == [b"", b""]
            connection.send(body)
            (expected,) = Translator.load(model).translate(["play some music"])
            assert server.receive(connection).body["translatedText"] == expected
            assert (process.wait(30), process.stdout.read()) == (0, b"")
        finally:
            process.kill()


def test_serve_reports_busy_port_before_loading_models():
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(UserError, match=r"in use.*--port"):
        serve(["no such model"], settings=ServerSettings(port=listener.getsockname()[1]))


def test_serve_names_missing_extra():
    script = "import sys; sys.modules['fastapi'] = None; from fairseq_indic.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "serve", "model"], capture_output=True, text=True)
    assert result.returncode == 2
    assert re.fullmatch(r'Error: This needs fastapi.*pip install "\.\[web\]"\n', result.stderr)


@pytest.mark.parametrize(
    "fields",
    [{"api_key": ""}, {"host": ""}, {"port": 65536}, {"max_queue": 0}, {"allowed_origins": ("*",)}],
    ids=str,
)
def test_server_settings_reject_invalid_values(fields):
    with pytest.raises(UserError):
        ServerSettings(**fields)
