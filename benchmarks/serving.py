"""`fairseq-indic serve` under load on loopback, against `fairseq-indic translate` on the same sentences. Linux only.

python -m benchmarks.serving DATA_DIRECTORY/massive MODEL... [--requests 20000]

The clients are one thread with plain sockets and ready-made requests, since they share the cores with the server.
"""

import argparse
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, takewhile
from pathlib import Path
from random import Random
from threading import Thread

from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from fairseq_indic.io.files import read_lines

CLIENT_COUNT = 32
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)\r\n.*?\r\n\r\n", re.DOTALL)


@dataclass
class LoadResult:
    seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    responses: dict[int, bytes] = field(default_factory=dict)  # by the request's index; only those with status 200

    def format_latencies(self) -> str:
        """Return the median and the 99th percentile, in milliseconds."""
        percentiles = statistics.quantiles(self.latencies, n=100, method="inclusive")
        return f"{1000 * percentiles[49]:.1f}, {1000 * percentiles[98]:.1f}"


def build_request(text: str) -> bytes:
    body = json.dumps({"q": text, "source": "en", "target": "hi"}).encode()
    head = (
        b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    return head % len(body) + body


def send_requests(port: int, requests: Iterable[bytes], client_count: int) -> LoadResult:
    """Run a closed-loop load: every client sends its next request as soon as it has a response."""
    load, indexed_requests, selector = LoadResult(), enumerate(requests), selectors.DefaultSelector()
    in_flight: dict[socket.socket, tuple[int, float, bytearray]] = {}

    def send_next(connection: socket.socket) -> None:
        if next_request := next(indexed_requests, None):
            in_flight[connection] = next_request[0], time.perf_counter(), bytearray()
            connection.sendall(next_request[1])
        else:
            selector.unregister(connection)
            connection.close()

    connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(client_count)]
    start = time.perf_counter()
    for connection in connections:
        selector.register(connection, selectors.EVENT_READ, connection)
        send_next(connection)
    while selector.get_map():
        for key, _ in selector.select():
            index, sent_at, received = in_flight[key.data]
            received += key.data.recv(1 << 16) or sys.exit("The server closed a connection.")
            if (head := _CONTENT_LENGTH.search(received)) and len(received) == head.end() + int(head[1]):
                load.latencies.append(time.perf_counter() - sent_at)
                if received.startswith(b"HTTP/1.1 200"):
                    load.responses[index] = bytes(received[head.end() :])
                send_next(key.data)
    load.seconds = time.perf_counter() - start
    return load


@contextmanager
def start_server(*arguments: Path | str) -> Iterator[tuple[int, int]]:
    """Run `fairseq-indic serve` with `arguments`, and yield its port and process id."""
    with subprocess.Popen(
        [*FAIRSEQ_INDIC, "serve", *arguments, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            line = server.stderr.readline()
            Thread(target=sys.stderr.writelines, args=[server.stderr], daemon=True).start()
            yield int((re.search(r":(\d+) ", line) or sys.exit(line))[1]), server.pid
        finally:
            server.terminate()


def read_rss_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def sample_distinct_sentences(corpus_directory: Path, count: int) -> list[str]:
    """Sample the corpus's sentences, topped up with spliced ones. `translate` would skip duplicates."""
    lines = [line for split in ("test", "dev", "train") for line in read_lines(corpus_directory / f"{split}.en")]
    random, sentences = Random(1), dict.fromkeys(filter(None, lines))
    while len(sentences) < count:
        first, second = map(str.split, random.choices(lines, k=2))
        sentences[" ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])] = None
    return random.sample(list(sentences)[:count], count)


def run_translate_command(model: Path, sentences: list[str]) -> tuple[float, list[str]]:
    """Return sentences per second, excluding start-up time, and the translations."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        source, runs = Path(temporary_directory) / "source", []
        for lines in (sentences[:1], sentences[:1], sentences):
            source.write_text("\n".join(lines) + "\n", encoding="utf-8")
            runs.append(measure_command([*FAIRSEQ_INDIC, "translate", model, "-i", source]))
    return len(sentences) / (runs[2].wall_seconds - runs[1].wall_seconds), runs[2].output.splitlines()


def benchmark_model(model: Path, sentences: list[str]) -> dict[str, object]:
    batch_rate, expected = run_translate_command(model, sentences)
    requests, tenth = list(map(build_request, sentences)), len(sentences) // 10
    document = " ".join(f"{sentence}." for sentence in sentences[: 2 * tenth])
    with start_server(model) as (port, pid), ThreadPoolExecutor(1) as other_client:
        memory = []

        def iterate_sampling_memory() -> Iterator[bytes]:
            for index, request in enumerate(requests, 1):
                if index % tenth == 0:
                    memory.append(read_rss_megabytes(pid))
                yield request

        concurrent_load = send_requests(port, iterate_sampling_memory(), CLIENT_COUNT)
        single_client = send_requests(port, requests[: tenth // 4], 1)
        document_future = other_client.submit(send_requests, port, [build_request(document)], 1)
        during_document = send_requests(port, takewhile(lambda _: not document_future.done(), cycle(requests)), 1)
    loads = concurrent_load, single_client, during_document, document_future.result()
    match_count = sum(
        json.loads(response)["translatedText"] == expected[index]
        for index, response in concurrent_load.responses.items()
    )
    rate = len(sentences) / concurrent_load.seconds
    return {
        "`translate`, sentences a second": round(batch_rate),
        f"{CLIENT_COUNT} clients, requests a second": round(rate),
        "... as a share of `translate`": f"{rate / batch_rate:.0%}",
        "... median wait and 99th percentile, ms": concurrent_load.format_latencies(),
        "... answers equal to `translate`'s": f"{match_count:,} of {len(sentences):,}",
        "... memory after a tenth, half and all, MB": f"{memory[0]}, {memory[4]}, {memory[9]}",
        "One client, median wait and 99th percentile, ms": single_client.format_latencies(),
        "... beside a long document": during_document.format_latencies(),
        f"That document ({2 * tenth:,} sentences on one line), s": round(document_future.result().seconds, 1),
        "Errors": sum(len(load.latencies) - len(load.responses) for load in loads),
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("models", type=Path, nargs="+", help="English to Hindi; each is named by its suffix")
    parser.add_argument("--requests", type=int, default=20_000)
    arguments = parser.parse_args()
    sentences = sample_distinct_sentences(arguments.corpus_directory, arguments.requests)
    columns = {f"`{model.name.rpartition('.')[2]}`": benchmark_model(model, sentences) for model in arguments.models}
    names = next(iter(columns.values()))
    publish_results(
        "serving", [{"": name} | {model: column[name] for model, column in columns.items()} for name in names]
    )


if __name__ == "__main__":
    main()
