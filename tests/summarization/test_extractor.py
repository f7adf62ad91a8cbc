"""The hidden Markov model, its features, its training and the EXTRACTOR directory."""

import json
import math
import random
from itertools import product

import numpy as np
import pytest

from fairseq_indic import Extractor, UserError, summarize, train_extractor
from fairseq_indic.summarization.extractor import (
    SHIPPED_EXTRACTOR_DIRECTORY,
    estimate_transitions,
    run_forward_backward,
)
from fairseq_indic.summarization.features import extract_features
from fairseq_indic.summarization.segmentation import select_candidate_sentences


def test_forward_backward_matches_enumeration_of_label_sequences():
    rng = np.random.default_rng(0)
    initial, transitions, log_ratios = 0.3, rng.uniform(0.1, 0.9, 7), rng.normal(size=8)
    label_sequences, weights = np.array(list(product((0, 1), repeat=8))), []
    for labels in label_sequences:
        states = 2 * np.minimum(labels.cumsum(), 3) - labels
        probabilities = np.array([initial, *transitions[states[:-1]]])
        weights.append(np.where(labels, probabilities * np.exp(log_ratios), 1 - probabilities).prod())
    expected = np.average(label_sequences, axis=0, weights=weights)
    np.testing.assert_allclose(run_forward_backward(initial, transitions, log_ratios), expected)


def test_estimate_transitions_smooths_counts():
    initial, transitions = estimate_transitions([[True, False, False], [False, False, True], [False, True, True]])
    assert initial == 1.5 / 4
    assert transitions == [2.5 / 4, 1.5 / 3, *[0.5 / 2] * 5]


def test_extract_features_matches_definitions():
    sentences = select_candidate_sentences([["The yak saw a yak.", "It is a gnu.", "A yak and gnu."]], "en")
    features = extract_features(sentences, "en", {"a yak": 1.5, "yak and": 2})
    assert features[:, 0].tolist() == [1, 2, 3]
    assert features[:, 5].tolist() == [1.5, 0, 3.5]
    for column, values in ((1, np.log([4, 2, 3])), (2, np.log([1 / 2 * 1 / 6 * 1 / 2, 1 / 3, 1 / 2 * 1 / 3]))):
        np.testing.assert_allclose(features[:, column], np.arcsinh((values - values.mean()) / values.std()), atol=1e-4)
    assert features[:, 3].argmax() == 2  # it shares both its terms
    assert features[:, 4].argmin() == 2  # and introduces none


def generate_document(rng):
    """Return six Hindi sentences of random words, and the index of the one that starts with the cue bigram."""
    words = ["".join(rng.choices("कखगचजटडतदपबमरलस", k=4)) for _ in range(36)]
    sentences = [" ".join(words[start : start + 6]) + "।" for start in range(0, 36, 6)]
    summary_index = rng.randrange(6)
    sentences[summary_index] = "अदालती आदेश " + sentences[summary_index].split(maxsplit=2)[2]
    return sentences, summary_index


def write_json_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


@pytest.fixture
def labeled_documents(tmp_path):
    documents = [generate_document(random.Random(seed)) for seed in range(30)]
    records = [
        {"text": sentences, "labels": [int(index == summary_index) for index in range(6)]}
        for sentences, summary_index in documents
    ]
    return write_json_lines(tmp_path / "labels.jsonl", records), documents


def test_train_extractor_learns_cue_bigram(labeled_documents):
    extractor = train_extractor([labeled_documents[0]], "Hindi")
    assert extractor.cues == {"अदालती आदेश": round(math.log(19), 3)}  # (30 + 10/6) to 50/6, over 1 to 5
    for seed in range(100, 110):
        sentences, summary_index = generate_document(random.Random(seed))
        assert summarize(" ".join(sentences), "hi", 1, extractor=extractor).sentences == [sentences[summary_index]]


def test_train_extractor_derives_labels_from_reference_summaries(labeled_documents, tmp_path):
    records = [
        {"source": " ".join(sentences), "target": ["कुछ और", sentences[summary_index][:-6]]}
        for sentences, summary_index in labeled_documents[1]
    ]
    assert train_extractor([write_json_lines(tmp_path / "written", records)], "hi") == train_extractor(
        [labeled_documents[0]], "hi"
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([], "line 1, is not a JSON object"),
        ({"text": 3}, 'line 1, has no "text"'),
        ({"text": "One here. Two here."}, "line 1, has neither"),
        ({"text": "One here. Two here.", "labels": [1]}, "line 1, has 2 sentences"),
        ({"text": "One here. Two here.", "labels": ["yes", 0]}, "a 0 or a 1"),
        ({"text": "One here. Two here.", "summary": "कुछ और"}, "0 of the 6 documents"),
    ],
)
def test_train_extractor_rejects_invalid_documents(record, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train_extractor([write_json_lines(tmp_path / "bad.jsonl", [record] * 6)], "en")


def test_extractor_commands_train_move_and_reject_corrupt_manifest(cli, labeled_documents, tmp_path):
    file, documents = labeled_documents
    cli("extractor", "train", file, "-l", "hi", "--out", tmp_path / "extractor")
    assert "--force" in cli("extractor", "train", file, "-l", "hi", "--out", tmp_path / "extractor", status=2).stderr
    moved = (tmp_path / "extractor").rename(tmp_path / "moved")
    assert Extractor.load(moved) == train_extractor([file], "hi")
    sentences, summary_index = documents[0]
    options = ("-l", "hi", "--sentences", 1, "--keywords", 0, "--extractor", moved)
    assert cli("summarize", "-", *options, stdin=" ".join(sentences)).stdout == f"{sentences[summary_index]}\n"

    manifest = moved / "extractor.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"cues": {', b'"lost": {'))
    with pytest.raises(UserError, match=r"extractor\.json is corrupt"):
        Extractor.load(moved)


def test_extractor_save_preserves_stored_keys(tmp_path):
    Extractor.load(SHIPPED_EXTRACTOR_DIRECTORY).save(tmp_path / "copy")
    saved, shipped = (path / "extractor.json" for path in (tmp_path / "copy", SHIPPED_EXTRACTOR_DIRECTORY))
    assert saved.read_bytes() == shipped.read_bytes()
