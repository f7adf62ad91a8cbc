"""Batching, queue limits, time slicing and disconnects. Events block the engine, so no test depends on timing."""

from itertools import product

from fairseq_indic.translation.translator import Translator
from fairseq_indic.web import scheduling
from tests.stored.test_stored_formats import SAMPLES
from tests.translation.conftest import make_model, make_sentences, model  # noqa: F401

WORDS = [first + second for first in "abcdefghijklmnopqrstuvwxyz" for second in "aeiou"]
DOCUMENT = "\n".join(f"line {first} {second}" for first in WORDS[:20] for second in WORDS)


def block_worker(server, engine):
    connection = server.send_translate("block")
    assert engine.blocked.wait(30)
    return connection


def test_batcher_combines_waiting_requests(start_server, engine):
    server = start_server()
    first = block_worker(server, engine)
    waiting = [server.send_translate(word) for word in WORDS[:20]]
    server.wait_for_queue_length(21)
    engine.released.set()
    assert [server.receive(connection).body["translatedText"] for connection in [first, *waiting]] == [
        word.upper() for word in ["block", *WORDS[:20]]
    ]
    assert list(map(len, engine.calls)) == [1, 20]


def test_batch_waits_for_recent_clients_to_return(start_server, engine, monkeypatch):
    for name in ("_PEAK_SECONDS", "_MAX_ARRIVAL_GAP_SECONDS", "_MAX_LINGER_SECONDS"):
        monkeypatch.setattr(scheduling, name, 30)
    server = start_server()
    assert server.translate("river").status == 200  # a single client never waits
    connections = [block_worker(server, engine), *map(server.send_translate, WORDS[:9])]
    server.wait_for_queue_length(10)
    engine.released.set()
    assert server.receive(connections[0]).status == 200
    connections[0] = server.send_translate("sea")
    assert [server.receive(connection).status for connection in connections] == [200] * 10
    assert list(map(len, engine.calls)) == [1, 1, 10]


def test_batcher_isolates_failing_text(start_server, engine):
    server = start_server()
    connections = [block_worker(server, engine), *map(server.send_translate, ["one", "fail", "two"])]
    server.wait_for_queue_length(4)
    engine.released.set()
    assert [server.receive(connection).status for connection in connections] == [200, 200, 500, 200]
    assert len(engine.calls[1]) == 3


def test_full_queue_returns_429_and_recovers(start_server, engine):
    server = start_server(max_queue=2)
    connections = [block_worker(server, engine), server.send_translate("second")]
    server.wait_for_queue_length(2)
    rejected = server.translate("third")
    assert (rejected.status, rejected.headers["Retry-After"]) == (429, "1")
    engine.released.set()
    assert [server.receive(connection).status for connection in connections] == [200, 200]
    assert server.translate("third").status == 200


def test_batcher_drops_text_of_disconnected_client(start_server, engine):
    server = start_server()
    first, disconnecting = block_worker(server, engine), server.send_translate("leaving")
    server.wait_for_queue_length(2)
    disconnecting.close()
    server.wait_for_queue_length(1)
    engine.released.set()
    assert [server.receive(first).status, server.translate("staying").status] == [200, 200]
    assert engine.calls == [["block"], ["staying"]]


def test_long_translation_does_not_block_short_request(start_server, engine):
    server = start_server(max_queue=2)
    long_request = server.send_translate(f"{DOCUMENT}\nblock")
    assert engine.blocked.wait(30)
    assert server.translate(DOCUMENT).status == 429
    assert server.translate("river").body["translatedText"] == "नदी"
    engine.released.set()
    assert server.receive(long_request).body["translatedText"] == f"{DOCUMENT}\nblock".upper()


def test_long_summary_does_not_block_short_request(start_server, engine):
    server = start_server()
    summary = server.send("/summarize", {"q": "They block the river.", "source": "en", "target": "hi"})
    assert engine.blocked.wait(30)
    assert server.translate("river").body["translatedText"] == "नदी"
    engine.released.set()
    assert server.receive(summary).status == 200


def test_long_translation_stops_on_disconnect(start_server, engine):
    server = start_server()
    disconnecting = server.send_translate(f"block\n{DOCUMENT}\nblock on")
    assert engine.blocked.wait(30)
    disconnecting.close()
    server.wait_for_queue_length(0)
    engine.released.set()
    assert server.translate("sea\n" * 200).status == 200  # its slice comes after any that the first text still had
    assert sum(map(len, engine.calls)) < 50


def test_concurrent_answers_of_stored_fast_model_match_translator(start_server):
    lines = [
        f"{subject} {verb} a {noun}." for subject, verb, noun in product(["He", "You"], ["bought", "need"], WORDS[:8])
    ]
    server = start_server([SAMPLES / "transformer"])
    answers = [server.receive(connection).body for connection in list(map(server.send_translate, lines))]
    expected = Translator.load(SAMPLES / "transformer").translate_with_details(lines)
    assert [(answer["translatedText"], answer["confidence"]) for answer in answers] == [
        (translation.text, round(translation.confidence, 4)) for translation in expected
    ]


def test_server_output_matches_translator(start_server, model, make_sentences):  # noqa: F811
    translator, server = Translator.load(model), start_server([model])
    assert translator.engine.get_batching_length("play " * 30) > translator.engine.get_batching_length("play") > 0
    lines = make_sentences(30)
    texts = [*lines, ". ".join(lines) + " <b>at 5</b>\r\n\n" + "\n".join(lines)]
    connections = list(map(server.send_translate, texts))
    assert [server.receive(connection).body["translatedText"] for connection in connections] == translator.translate(
        texts
    )
