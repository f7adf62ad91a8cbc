"""The server's CPU time for each endpoint, on a tiny input, a usual one and ten times that. Linux only.

python -m benchmarks.endpoints DATA_DIRECTORY/flores MODEL REVERSE_MODEL

MODEL translates English to Hindi, and the reverse model Hindi to English. The inputs are FLORES dev sentences.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import docx
import httpx

from benchmarks.harness import publish_results
from benchmarks.serving import start_server
from fairseq_indic import build_index
from fairseq_indic.io.files import read_lines
from fairseq_indic.retrieval.collection import Record

SIZES = (1, 30, 300)  # sentences


def read_cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def build_docx(paragraphs: list[str]) -> bytes:
    document, buffer = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    document.save(buffer)
    return buffer.getvalue()


def build_cases(client: httpx.Client) -> dict[str, Callable[[list[str], list[str]], Any]]:
    """Return, for each row of the table, a function that sends English and Hindi sentences to its endpoint."""

    def post(path: str, **fields: object) -> Any:
        return client.post(path, json=fields).raise_for_status().json()

    def translate(q: str | list[str], source: str = "en", **fields: object) -> Any:
        return post("/translate", q=q, source=source, target="hi", **fields)

    def translate_file(name: str, data: bytes, **fields: str) -> Any:
        response = client.post("/translate_file", data={"target": "hi", **fields}, files={"file": (name, data)})
        return client.get(response.raise_for_status().json()["translatedFileUrl"]).raise_for_status()

    def mix(english: list[str], hindi: list[str]) -> str:
        return " ".join(sentence for pair in zip(english, hindi, strict=True) for sentence in pair)

    return {
        "`/translate`": lambda english, _: translate(" ".join(english)),
        "... with `segments`": lambda english, _: translate(" ".join(english), segments=True),
        "... `auto`, a list": lambda english, _: translate(english, "auto"),
        "... `auto`, a Hindi sentence after each": lambda *sides: translate(mix(*sides), "auto", segments=True),
        "... HTML": lambda english, _: translate("".join(map("<p>{}</p>".format, english)), format="html"),
        "... 3 alternatives": lambda english, _: translate(english, alternatives=3),
        "`/translate_file` and download, DOCX": lambda english, _: translate_file(
            "a.docx", build_docx(english), source="en"
        ),
        "... text, `auto`, `segments`": lambda english, _: translate_file(
            "a.txt", "\n".join(english).encode(), source="auto", segments="true"
        ),
        "`/detect`, mixed": lambda *sides: post("/detect", q=mix(*sides)),
        "`/summarize`": lambda english, _: post("/summarize", q=" ".join(english), target="hi"),
        "`/search`, a hit for every 3": lambda _, hindi: post("/search", q=hindi[0], top=len(hindi) // 3 or 1),
        "`/document`": lambda _, hindi: post("/document", id=f"first {len(hindi)}"),
        "`/frontend/settings`": lambda *_: client.get("/frontend/settings").raise_for_status(),
        "`/spec`": lambda *_: client.get("/spec").raise_for_status(),
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus_directory", type=Path)
    parser.add_argument("models", type=Path, nargs=2)
    arguments = parser.parse_args()
    english, hindi = (list(read_lines(arguments.corpus_directory / f"dev.{code}")) for code in ("en", "hi"))
    records = [Record(str(index), text) for index, text in enumerate(hindi)]
    records += [Record(f"first {size}", "\n".join(hindi[:size])) for size in SIZES]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        build_index(records, "hi", index := Path(directory) / "index")
        with (
            start_server(*arguments.models, "--index", index, "--threads", "1") as (port, pid),
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
        ):
            cases = build_cases(client)
            cases["`/translate`"](english[: max(SIZES)], [])  # so that every row finds the word caches filled
            for name, send in cases.items():
                send(english[-1:], hindi[-1:])  # loads what the endpoint needs
                row: dict[str, object] = {"Milliseconds of CPU, by number of sentences": name}
                for size in SIZES:
                    start = read_cpu_seconds(pid)
                    send(english[:size], hindi[:size])
                    row[str(size)] = round(1000 * (read_cpu_seconds(pid) - start), 1)
                rows.append(row)
    publish_results("endpoints", rows)


if __name__ == "__main__":
    main()
