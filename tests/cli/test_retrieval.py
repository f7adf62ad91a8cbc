import json


def test_index_and_search_commands_escape_output_and_skip_heavy_imports(cli, tmp_path, monkeypatch):
    docs, queries, index = tmp_path / "docs.jsonl", tmp_path / "queries.jsonl", tmp_path / "index"
    docs.write_text(json.dumps({"id": "a b\n\x1b[2J", "text": "[red]वाशिंगटन[/red]"}))
    queries.write_text('{"id": "q 1", "text": "Washington"}\n{"id": 2, "text": "zebra"}')
    cli("index", docs, "-l", "hi", "--out", index)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    explained = cli("search", index, "Washington", "--explain")
    assert explained.stdout.startswith("Query (en → hi): वाशिंगटन\n  Washington: वाशिंगटन 1.00\n")
    assert "1. a b\\u000a\\u001b[2J" in explained.stdout and "[red]वाशिंगटन[/red]" in explained.stdout
    assert not {"torch", "bm25s", "numba", "scipy"} & set(explained.stderr.split())
    run = cli("search", index, "--queries", queries)
    query, q0, document, rank, score, _ = run.stdout.split()
    assert (query, q0, document, rank) == ("q%201", "Q0", "a%20b%0A%1B[2J", "1") and float(score) > 0
    assert "1 of the queries match no document" in run.stderr
    assert json.loads(cli("search", index, "Washington", "--json").stdout)["hits"][0]["highlights"] == [[5, 13]]
    assert "either" in cli("search", index, status=2).stderr
