from itertools import pairwise

import numpy as np
import pytest

from fairseq_indic.tagging import phrases
from fairseq_indic.tagging.phrases import (
    CASE_MARKING,
    CaseChunker,
    HindiChunker,
    PhraseSwap,
    chunk_hindi,
    enumerate_swaps,
)
from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.text.normalization import normalize
from fairseq_indic.text.tokenization import tokenize


@pytest.fixture(scope="module")
def tagger():
    return Tagger.shipped("hi")


def generate_variants(chunker, sentence):
    words = tokenize(normalize(sentence))
    return {" ".join(swap.apply(words)) for swap in chunker.find_swaps([words])[0]}


def test_enumerate_swaps_moves_one_phrase():
    assert {"".join(swap.apply("abbc")) for swap in enumerate_swaps([0, 1, 3, 4])} == {"bbac", "bbca", "cabb", "acbb"}
    assert not list(enumerate_swaps([0, 2]))


@pytest.mark.parametrize(
    ("tagged", "expected"),
    [
        ("राम/PROPN ने/ADP सीता/PROPN को/ADP फल/NOUN दिया/VERB", ["राम ने", "सीता को"]),
        ("मैंने/PRON राम/PROPN के/ADP घर/NOUN में/ADP भी/PART काम/NOUN किया/VERB", ["मैंने", "राम के घर में भी"]),
        ("घर/NOUN के/ADP पास/NOUN बच्चों/NOUN के/ADP लिए/VERB बना/VERB", ["घर के पास", "बच्चों के लिए"]),
        ("मुझे/PRON आज/ADV रात/NOUN नौ/NUM बजे/VERB जगाओ/VERB", ["मुझे", "आज रात नौ बजे"]),
        ("मुझे/PRON एक/NUM कहानी/NOUN सुनाओ/VERB", ["मुझे", "एक कहानी"]),
        ("मुझे/PRON घर/NOUN से/ADP दुकान/NOUN तक/ADP छोड़ो/VERB", ["मुझे", "घर से दुकान तक"]),
        ("उसने/PRON राम/PROPN को/ADP और/CCONJ श्याम/PROPN को/ADP देखा/VERB", ["उसने", "राम को और श्याम को"]),
        ("उसने/PRON कहा/VERB कि/SCONJ मैं/PRON घर/NOUN में/ADP हूँ/AUX", ["मैं", "घर में"]),
        ("पढ़ने/VERB के/ADP समय/NOUN में/ADP मुझे/PRON बुलाओ/VERB", []),
    ],
)
def test_chunk_hindi_keeps_postpositions_and_clause_boundaries(tagged, expected):
    words, tags = zip(*(token.split("/") for token in tagged.split()), strict=True)
    runs = [boundaries for boundaries in chunk_hindi(words, tags) if len(boundaries) > 2]
    assert [" ".join(words[a:b]) for boundaries in runs for a, b in pairwise(boundaries)] == expected


def test_hindi_chunker_filters_swaps_by_log_probability(tagger, monkeypatch):
    texts = ["राम ने कल सीता को बाग में देखा।", "", "मुझे सुबह नौ बजे जगाओ", "उसने कहा कि मैंने घर में बच्चों को देखा"]
    sentences, chunker, margin = list(map(tokenize, texts)), HindiChunker(tagger), 0.5
    monkeypatch.setattr(phrases, "MAX_LOG_PROBABILITY_DROP", margin)
    allowed = chunker.find_swaps(sentences)
    monkeypatch.setattr(phrases, "MAX_LOG_PROBABILITY_DROP", np.inf)
    candidates = chunker.find_swaps(sentences)

    def score_states(states):
        path = np.array([tagger.transitions.boundary] * 2 + list(states) + [tagger.transitions.boundary])
        return tagger.transitions.score(path[:-2], path[1:-1], np.arange(len(path) - 2), path[2:]).sum()

    for words, allowed_swaps, swaps in zip(sentences, allowed, candidates, strict=True):
        states = tagger.tag_ids(words, np.arange(len(words)), np.array([0, len(words)])).tolist()
        assert allowed_swaps == [
            swap for swap in swaps if score_states(swap.apply(states)) >= score_states(states) - margin
        ]
    assert 0 < sum(map(len, allowed)) < sum(map(len, candidates))


@pytest.mark.parametrize(
    ("language", "sentence", "expected"),
    [
        ("ta", "நான் சென்னைக்கு வந்தேன்.", {"சென்னைக்கு நான் வந்தேன் ."}),
        ("ta", "எனக்கு அந்த படம் பற்றி சொல்", {"அந்த படம் பற்றி எனக்கு சொல்"}),
        ("ta", "நான் வரவில்லை.", set()),  # the verb's suffix looks like an accusative
        ("ta", "எனக்கு மற்றும் அம்மாவுக்கு அனுப்பு", set()),
        ("te", "నేను అమ్మ కోసం వచ్చాను", {"అమ్మ కోసం నేను వచ్చాను"}),
        ("bn", "আমি ঢাকা থেকে এসেছি", {"ঢাকা থেকে আমি এসেছি"}),
        ("ml", "ഞാൻ വീട്ടിൽ നിന്ന് വന്നു", {"വീട്ടിൽ നിന്ന് ഞാൻ വന്നു"}),
        ("mr", "मी रामाला पाहिले", {"रामाला मी पाहिले"}),
    ],
)
def test_case_chunker_splits_at_case_suffixes_and_keeps_verb_last(language, sentence, expected):
    assert generate_variants(CaseChunker(CASE_MARKING[language]), sentence) == expected


def test_phrase_swap_exchanges_adjacent_spans():
    assert PhraseSwap(1, 2, 4).apply("abcde") == list("acdbe")
