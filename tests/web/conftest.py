"""Servers on the loopback interface, with stub engines that a test can block."""

import json
import threading
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import NamedTuple

import pytest

from fairseq_indic.translation.engines.base import Engine, Hypothesis
from fairseq_indic.translation.translator import Translator
from fairseq_indic.web.app import create_app
from fairseq_indic.web.server import create_listener, create_server
from fairseq_indic.web.settings import ServerSettings

PHRASES = {
    ("en", "hi"): {"good morning": ["सुप्रभात", "शुभ प्रभात", "नमस्ते"], "river": ["नदी"]},
    ("hi", "en"): {"सुप्रभात": ["good morning"]},
    ("en", "ur"): {"good morning": ["صبح بخیر"]},
}


class PhraseEngine(Engine):
    """Returns a stored translation, or upper case. Blocks on "block" until `released`, and raises on "fail"."""

    def __init__(self, phrases=None):
        self.phrases, self.calls = phrases or {}, []
        self.blocked, self.released = threading.Event(), threading.Event()

    def translate_async(self, sentences, options):
        self.calls.append(sentences)
        if any("block" in sentence for sentence in sentences):
            self.blocked.set()
            assert self.released.wait(30)
        for sentence in sentences:
            if "fail" in sentence:
                raise RuntimeError(sentence)
        n_best_lists = [self.phrases.get(sentence, [sentence.upper()])[: options.n_best] for sentence in sentences]
        return lambda: [[Hypothesis(text, -rank) for rank, text in enumerate(n_best)] for n_best in n_best_lists]


class Response(NamedTuple):
    status: int
    body: object
    headers: object


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def send(self, path, body=None, headers=None, method=None):
        """Returns the connection, for `receive`. A dictionary is sent as JSON."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
        return connection

    def send_headers(self, path, headers):
        """Start a POST request whose body the test sends separately."""
        return self.send(path, headers=headers, method="POST")

    def receive(self, connection):
        with closing(connection):
            raw_response = connection.getresponse()
            data = raw_response.read()
        is_json = raw_response.headers["Content-Type"] == "application/json"
        return Response(raw_response.status, json.loads(data) if is_json else data, raw_response.headers)

    def request(self, *arguments, **options):
        return self.receive(self.send(*arguments, **options))

    def send_translate(self, q, **fields):
        return self.send("/translate", {"q": q, "source": "en", "target": "hi", **fields})

    def translate(self, q, **fields):
        return self.receive(self.send_translate(q, **fields))

    def wait_for_queue_length(self, length):
        deadline = time.monotonic() + 30
        while self.request("/health").body["queue"] != length:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture(scope="session")
def client_class():
    return Client


def run_server(stack, models, index=None, glossary=None, memory=None, **fields):
    settings = ServerSettings(**{"port": 0, **fields})
    listener = stack.enter_context(create_listener(settings))
    server = create_server(create_app(models, index, settings, threads=1, glossary=glossary, memory=memory), settings)
    return start_server_thread(stack, server, listener)


def start_server_thread(stack, server, listener):
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    stack.callback(thread.join)
    stack.callback(setattr, server, "should_exit", True)
    return Client(listener.getsockname()[1])


@pytest.fixture
def engine():
    return PhraseEngine(PHRASES["en", "hi"])


@pytest.fixture
def start_server(engine):
    """Start a server with one worker, by default for `engine` from English to Hindi."""
    with ExitStack() as stack:

        def start_and_reset(models=None, **settings):
            client = run_server(stack, models or [Translator(engine, "en", "hi")], **settings)
            engine.calls.clear()
            return client

        yield start_and_reset
        engine.released.set()


@pytest.fixture(scope="session")
def markup_sample():
    return '<img src=x onerror="window.attacked=1"><script>window.attacked=1</script>'


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, markup_sample):
    """English to and from Hindi, English to Urdu, and an index of Hindi documents."""
    from fairseq_indic.retrieval.index import build_index

    directory = tmp_path_factory.mktemp("site")
    documents = [
        {"id": "<b>ganga</b>", "title": f"गंगा {markup_sample}", "text": f"😀 गंगा एक नदी है {markup_sample}"},
        {"id": "delhi", "text": "दिल्ली भारत की राजधानी है।"},
    ]
    (directory / "documents.jsonl").write_text("\n".join(map(json.dumps, documents)))
    build_index(directory / "documents.jsonl", "hi", directory / "index")
    models = [Translator(PhraseEngine(phrases), *direction) for direction, phrases in PHRASES.items()]
    with ExitStack() as stack:
        yield run_server(stack, models, directory / "index")
