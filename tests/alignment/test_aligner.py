from itertools import product

import numpy as np
import pytest

from fairseq_indic.alignment import aligner
from fairseq_indic.alignment.aligner import train_aligner
from fairseq_indic.alignment.kernels import MAX_JUMP, NULL_PROBABILITY, run_forward_backward
from fairseq_indic.alignment.tokenized_text import TokenizedText, tokenize_pairs
from fairseq_indic.ragged import RaggedTokens


def encode(sentences):
    return RaggedTokens(np.concatenate(sentences, dtype=np.int32), np.array(list(map(len, sentences))))


@pytest.mark.parametrize(("step_count", "state_count"), [(1, 1), (3, 5), (4, 2)])
def test_forward_backward_matches_path_enumeration(step_count, state_count):
    rng = np.random.default_rng(step_count)
    weights = rng.uniform(0.1, 5, (step_count, state_count)).astype(np.float32)
    jumps = rng.dirichlet(np.ones(2 * MAX_JUMP + 2)).astype(np.float32)
    expected, total = np.zeros((step_count, state_count)), 0.0
    for start, *path in product(range(state_count), *[[None, *range(state_count)]] * step_count):
        weight, position = 1 / state_count, start
        for step, state in enumerate(path):
            if state is None:
                weight *= float(NULL_PROBABILITY)
            else:
                jump = jumps[state - position + MAX_JUMP] if abs(state - position) <= MAX_JUMP else 0
                weight, position = (
                    weight * float((1 - NULL_PROBABILITY) * (jump + jumps[-1] / state_count) * weights[step, state]),
                    state,
                )
        total += weight
        for step, state in enumerate(path):
            if state is not None:
                expected[step, state] += weight

    posteriors, work = np.empty(step_count * state_count, np.float32), np.empty((3, 16), np.float32)
    assert run_forward_backward(weights.ravel(), step_count, state_count, jumps, work, posteriors) == pytest.approx(
        np.log(total), 1e-4
    )
    assert posteriors == pytest.approx(expected.ravel() / total, abs=1e-5)


def test_aligner_aligns_unknown_words_by_tag_distortion():
    """Tag 1 marks the word that is last in the target, whatever its source position. The others are reversed."""
    rng = np.random.default_rng(0)
    sources, targets, tags = [], [], []
    for _ in range(2000):
        words, last = rng.choice(60, 4, replace=False).tolist(), rng.integers(4)
        sources.append(words)
        targets.append([word for word in words[::-1] if word != words[last]] + [words[last]])
        tags += [int(position == last) for position in range(4)]
    model, _ = train_aligner(encode(sources), encode(targets), np.array(tags))
    unseen = encode([[100, 101, 102, 103]])
    for last in range(4):
        actual = model.align(unseen, unseen, (np.arange(4) == last).astype(int))
        assert actual.forward_positions[[0, 3]].tolist() == [2 if last == 3 else 3, last]


def test_train_aligner_is_invariant_to_block_size_and_table_pruning(corpus, monkeypatch):
    source, target = (text.sentences for text in tokenize_pairs(corpus.sources, corpus.targets))
    model, expected = train_aligner(source, target)
    monkeypatch.setattr(aligner, "MAX_BLOCK_CELLS", 999)
    assert train_aligner(source, target)[1].forward_posteriors == pytest.approx(expected.forward_posteriors, abs=1e-5)
    monkeypatch.setattr(aligner, "MAX_TABLE_ENTRIES", 400)
    assert aligner._initialize_table(source, target, *model.table.shape).nnz <= 400
    assert (train_aligner(source, target)[1].forward_positions == expected.forward_positions).all()


def test_tokenized_text_is_normalized_and_lowercased():
    text = TokenizedText.from_lines(["Don't, don't", "", "\u0958 क\u093c"])
    assert [text.vocabulary[word] for word in text.sentences.tokens] == [
        "do",
        "n't",
        ",",
        "do",
        "n't",
        "क\u093c",
        "क\u093c",
    ]
    assert text.sentences.offsets.tolist() == [0, 5, 5, 7]
    assert text.surface_forms[text.surface_ids[0]] == "Do"
