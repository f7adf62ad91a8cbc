"""Cross-language search on XQuAD against baselines, and phonetic matching on FLORES.

python -m benchmarks.search DATA_DIRECTORY WORK_DIRECTORY [--model MODEL] [--bayes-model MODEL] [--dense NAME]

Settings were tuned on every other article that has questions, starting from the first, and on FLORES' first 900 lines.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import bm25s
import numpy as np
import regex

from benchmarks import models
from benchmarks.harness import FAIRSEQ_INDIC, measure_command, publish_results
from benchmarks.parallel_data import read_split
from fairseq_indic import Searcher, Translator, build_index
from fairseq_indic.io.files import read_lines
from fairseq_indic.languages import find_language
from fairseq_indic.retrieval.collection import Record

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The default pattern of bm25s splits Indic words at each vowel sign.
WORD_PATTERN = regex.compile(r"[\p{L}\p{M}\p{N}]+")
SCRIPT_LANGUAGES = ("hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml", "ur", "sat")

TUNING_LINE_COUNT = 900  # lines of FLORES

type Rankings = list[list[str]]


def train_mixed_model(data: Path, work_directory: Path, preset: str) -> Path:
    """English to Hindi, from every corpus in `data` but XQuAD."""
    prepared, model = work_directory / "mixed-en-hi", work_directory / f"mixed-en-hi.{preset}"
    if not prepared.exists():
        extra = [line.split("\t")[:2] for line in read_lines(data / "lexicons" / "gatitos.en-hi.tsv")]
        hindi = read_split(data, "joshua", "dev.hi-en", "hi")
        for reference in ("en.0", "en.1"):
            extra += map(list, zip(read_split(data, "joshua", "dev.hi-en", reference), hindi, strict=True))
        for side, language in enumerate(("en", "hi")):
            (work_directory / f"extra.{language}").write_text(
                "".join(f"{pair[side]}\n" for pair in extra), encoding="utf-8"
            )
        names = ("massive/train", "bible/train", "stories/pages.en-hi", "libreoffice/train.en-hi", "flores/dev")
        corpora = [
            flag
            for corpus in (*(data / name for name in names), work_directory / "extra")
            for flag in ("--train", corpus)
        ]
        measure_command([*FAIRSEQ_INDIC, "prepare", "-s", "en", "-t", "hi", *corpora, "--out", prepared])
    budget = [] if preset == "bayes" else ["--", "--max-epoch", 5]
    measure_command([*FAIRSEQ_INDIC, "train", prepared, "--out", model, "--force", "--preset", preset, *budget])
    return model


def read_xquad(data: Path, kind: str, language: str) -> list[dict[str, str]]:
    return list(map(json.loads, read_lines(data / "xquad" / f"{kind}.{language}.jsonl")))


def compute_reciprocal_ranks(rankings: Rankings, relevant: Sequence[str]) -> np.ndarray:
    pairs = zip(rankings, relevant, strict=True)
    return np.array(
        [1 / (ranking.index(relevant_id) + 1) if relevant_id in ranking[:10] else 0 for ranking, relevant_id in pairs]
    )


def rank_with_searcher(
    index: Path, queries: Sequence[str], model: Translator | None = None, **settings: object
) -> Rankings:
    all_results = Searcher.load(index, model, **settings).search_all(queries, snippets=False)
    return [[hit.id for hit in results.hits] for results in all_results]


def rank_with_bm25s(paragraphs: list[dict[str, str]], queries: Sequence[str]) -> Rankings:
    retriever = bm25s.BM25()
    retriever.index([WORD_PATTERN.findall(record["text"].lower()) for record in paragraphs], show_progress=False)
    indices, scores = retriever.retrieve(
        [WORD_PATTERN.findall(query.lower()) for query in queries], k=10, show_progress=False
    )
    return [[paragraphs[n]["id"] for n in row[matched > 0]] for row, matched in zip(indices, scores, strict=True)]


def expand_with_gatitos(data: Path, queries: Sequence[str]) -> list[str]:
    translations = defaultdict(list)
    for english, hindi, *_ in (line.split("\t") for line in read_lines(data / "lexicons" / "gatitos.en-hi.tsv")):
        translations[english.lower()].append(hindi)
    return [
        " ".join(term for word in WORD_PATTERN.findall(query.lower()) for term in [word, *translations[word]])
        for query in queries
    ]


def rank_with_encoder(name: str, paragraphs: list[dict[str, str]], queries: list[str]) -> Rankings:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    model.max_seq_length = 512  # its own limit of 128 would truncate most paragraphs
    texts = [record["text"] for record in paragraphs]
    scores = model.encode(queries, normalize_embeddings=True) @ model.encode(texts, normalize_embeddings=True).T
    return [[paragraphs[n]["id"] for n in row] for row in np.argsort(-scores)[:, :10]]


def run_xquad_benchmark(data: Path, work_directory: Path, neural: Translator, bayes: Translator, dense: str) -> None:
    questions = {language: read_xquad(data, "queries", language) for language in ("en", "hi")}
    en, hi = ([record["text"] for record in records] for records in questions.values())
    paragraphs = read_xquad(data, "paragraphs", "hi")

    def build_xquad_index(name: str, language: str, **options: object) -> Path:
        build_index(
            data / "xquad" / f"paragraphs.{language}.jsonl", language, work_directory / name, force=True, **options
        )
        return work_directory / name

    hindi, english = build_xquad_index("xquad-hi", "hi"), build_xquad_index("xquad-en", "en")
    fused, both = (
        build_xquad_index("xquad-dense", "hi", dense=dense),
        build_xquad_index("xquad-both", "en", translate_with=neural),
    )
    runs = {
        ("en", "hi", "bm25s, untranslated"): rank_with_bm25s(paragraphs, en),
        ("en", "hi", "bm25s, through the GATITOS word list"): rank_with_bm25s(
            paragraphs, expand_with_gatitos(data, en)
        ),
        ("en", "hi", "bm25s, on our model's best translation"): rank_with_bm25s(paragraphs, neural.translate(en)),
        ("en", "hi", "MiniLM alone"): rank_with_encoder(dense, paragraphs, en),
        ("en", "hi", "**`search --model`**"): rank_with_searcher(hindi, en, neural),
        ("en", "hi", "… without the n-best list"): rank_with_searcher(hindi, en, neural, n_best=0),
        ("en", "hi", "… without the lexicon"): rank_with_searcher(hindi, en, neural, lexicon=False),
        ("en", "hi", "… without sounds"): rank_with_searcher(hindi, en, neural, sounds=False),
        ("en", "hi", "… with a `bayes` model"): rank_with_searcher(hindi, en, bayes),
        ("en", "hi", "`search` with no model"): rank_with_searcher(hindi, en),
        ("en", "hi", "**`search --model`, `index --dense` MiniLM**"): rank_with_searcher(fused, en, neural),
        ("en", "hi", "… with no translation model"): rank_with_searcher(fused, en),
        ("hi", "hi", "bm25s"): rank_with_bm25s(paragraphs, hi),
        ("hi", "hi", "`search`"): rank_with_searcher(hindi, hi),
        ("hi", "en", "`search --model`, the lexicon read backwards"): rank_with_searcher(english, hi, neural),
        ("hi", "en", "`index --translate-with`"): rank_with_searcher(both, hi),
        ("hi", "en", "both"): rank_with_searcher(both, hi, neural),
    }
    rows = []
    for (query_language, index_language, system), rankings in runs.items():
        relevant = [record["relevant"] for record in questions[query_language]]
        ranks = compute_reciprocal_ranks(rankings, relevant)
        articles = np.array([int(relevant_id.split("-")[0]) for relevant_id in relevant])
        is_test = np.isin(articles, np.unique(articles)[1::2])
        scores = {"Tuning half": f"{ranks[~is_test].mean():.3f}", "Test half": f"{ranks[is_test].mean():.3f}"}
        rows.append({"Question → paragraph": f"{query_language} → {index_language}", "System": system, **scores})
    publish_results("search", rows)


def run_phonetic_benchmark(data: Path, work_directory: Path) -> None:
    """Each of the last 97 sentences is a query for its translation, among all 997."""
    texts = {language: read_split(data, "flores", "dev", language) for language in ("en", *SCRIPT_LANGUAGES)}
    relevant = [str(index) for index in range(len(texts["en"]))][TUNING_LINE_COUNT:]
    for language, lines in texts.items():
        records = [Record(str(index), line) for index, line in enumerate(lines)]
        build_index(records, language, work_directory / f"flores-{language}", force=True)

    def format_mrr(query_language: str, index_language: str, **settings: object) -> str:
        rankings = rank_with_searcher(
            work_directory / f"flores-{index_language}", texts[query_language][TUNING_LINE_COUNT:], **settings
        )
        return f"{compute_reciprocal_ranks(rankings, relevant).mean():.2f}"

    rows = [
        {
            "Language": find_language(language).name,
            "From English, without sounds": format_mrr("en", language, sounds=False),
            "From English": format_mrr("en", language),
            "Into English": format_mrr(language, "en"),
        }
        for language in SCRIPT_LANGUAGES
    ]
    publish_results("search-sounds", rows)


def main() -> None:
    parser = models.build_argument_parser(__doc__)
    parser.add_argument("--model", type=Path, help="a neural English to Hindi MODEL, instead of training one")
    parser.add_argument("--bayes-model", type=Path, help="a bayes English to Hindi MODEL, instead of training one")
    parser.add_argument("--dense", default=MINILM, help="the name or directory of MiniLM")
    arguments = parser.parse_args()
    data, work_directory = arguments.data, arguments.work
    work_directory.mkdir(parents=True, exist_ok=True)
    logging.getLogger("fairseq_indic").setLevel(logging.ERROR)
    neural = Translator.load(arguments.model or train_mixed_model(data, work_directory, "default"))
    bayes = Translator.load(arguments.bayes_model or train_mixed_model(data, work_directory, "bayes"))
    run_xquad_benchmark(data, work_directory, neural, bayes, arguments.dense)
    run_phonetic_benchmark(data, work_directory)


if __name__ == "__main__":
    main()
