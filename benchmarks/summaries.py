"""One-sentence summaries against heuristics and sumy: python -m benchmarks.summaries DATA_DIRECTORY

It needs rouge-score and sumy. `summarize` receives running text; the baselines receive split sentences.
"""

import json
import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from statistics import mean

from benchmarks.harness import publish_results
from benchmarks.summaries_peer import SUMY_MODULES, build_sumy_summarizer
from fairseq_indic.summarization.segmentation import split_paragraphs
from fairseq_indic.summarization.summarizer import summarize
from fairseq_indic.text.terms import extract_terms
from scripts.detection_text import read_data_lines


def select_by_tfidf_centrality(sentences: list[str]) -> str:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors = TfidfVectorizer(stop_words="english").fit_transform(sentences)
    return sentences[(vectors @ vectors.T).sum(axis=1).argmax()]


def evaluate_abstracts(data: Path) -> list[dict[str, object]]:
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    tokenizer = DefaultTokenizer(use_stemmer=True)
    tokenizer.tokenize = cache(tokenizer.tokenize)
    scorer = RougeScorer(["rouge1"], tokenizer=tokenizer)
    baselines = {name: build_sumy_summarizer(name) for name in SUMY_MODULES}
    results = defaultdict(list)
    for record in map(json.loads, read_data_lines(data, "scitldr/dev.jsonl")):
        sentences = record["source"]
        summaries = {
            "fairseq-indic": summarize(" ".join(sentences), "en", sentences=1).sentences[0],
            **{f"sumy {name}": baseline(sentences, 1)[0] for name, baseline in baselines.items()},
            "Most central by TF-IDF": select_by_tfidf_centrality(sentences),
            "First": sentences[0],
        }
        texts = {*sentences, *summaries.values()}
        scores = {text: scorer.score_multi(record["target"], text)["rouge1"].fmeasure for text in texts}
        for name, summary in summaries.items():
            results[name].append(scores[summary])
        results["Random, expected"].append(mean(map(scores.get, sentences)))
        results["Best possible"].append(max(map(scores.get, sentences)))
    return [{"Sentence": name, "ROUGE-1 F": round(100 * mean(scores), 1)} for name, scores in results.items()]


def evaluate_other_documents(data: Path) -> list[dict[str, object]]:
    rows = []
    for language in ("en", "hi"):
        questions = defaultdict(list)
        for query in map(json.loads, read_data_lines(data, f"xquad/queries.{language}.jsonl")):
            questions[query["relevant"]].append(query["text"])
        paragraphs = map(json.loads, read_data_lines(data, f"xquad/paragraphs.{language}.jsonl"))
        documents = [(record["text"], questions[record["id"]]) for record in paragraphs if record["id"] in questions]
        rows.append(compare_with_baselines("Wikipedia paragraphs, against questions", language, documents))
    for language, pair in (("en", "hi"), ("hi", "hi"), ("bn", "bn"), ("ta", "ta"), ("te", "te")):
        stories = defaultdict(list)
        for story, page in zip(
            *(read_data_lines(data, f"stories/pages.en-{pair}.{suffix}") for suffix in ("ids", language)), strict=True
        ):
            stories[story].append(page)
        documents = [("\n\n".join(pages), [title]) for title, *pages in stories.values() if pages]
        rows.append(compare_with_baselines("Stories, against titles", language, documents))
    return rows


def compare_with_baselines(name: str, language: str, documents: list[tuple[str, list[str]]]) -> dict[str, object]:
    def compute_f_score(sentence: str, references: list[str]) -> float:
        terms = Counter(extract_terms(sentence, language))
        all_reference_terms = [Counter(extract_terms(reference, language)) for reference in references]
        return max(
            200 * (terms & reference_terms).total() / (terms.total() + reference_terms.total() or 1)
            for reference_terms in all_reference_terms
        )

    scores = defaultdict(list)
    for text, references in documents:
        sentence_scores = [
            compute_f_score(sentence, references) for paragraph in split_paragraphs(text) for sentence in paragraph
        ]
        scores["fairseq-indic"].append(compute_f_score(summarize(text, language, sentences=1).sentences[0], references))
        scores["First"].append(sentence_scores[0])
        scores["Random"].append(mean(sentence_scores))
    means = {system: round(mean(values), 1) for system, values in scores.items()}
    return {"Documents": name, "Language": language, "Number": len(documents), **means}


if __name__ == "__main__":
    publish_results("summaries", evaluate_abstracts(Path(sys.argv[1])))
    publish_results("summaries-other", evaluate_other_documents(Path(sys.argv[1])))
