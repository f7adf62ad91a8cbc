import random

import numpy as np
import pytest

from fairseq_indic import Searcher
from fairseq_indic.retrieval.phonetics import (
    _SUFFIX_GAP_SCALE,
    _build_score_tables,
    compute_phonetic_key,
    compute_phonetic_keys,
    compute_phonetic_similarity,
    encode_pronunciations,
)
from fairseq_indic.retrieval.pronunciation import pronounce_words

NAMES = {
    "hi": "वाशिंगटन कंप्यूटर ऑस्ट्रेलिया",
    "bn": "ওয়াশিংটনে কম্পিউটার অস্ট্রেলিয়ার",
    "pa": "ਵਾਸ਼ਿੰਗਟਨ ਕੰਪਿਊਟਰ ਆਸਟ੍ਰੇਲੀਆ",
    "gu": "વોશિંગ્ટનમાં કમ્પ્યુટર ઓસ્ટ્રેલિયા",
    "or": "ୱାଶିଂଟନ କମ୍ପ୍ୟୁଟର ଅଷ୍ଟ୍ରେଲିଆ",
    "ta": "வாஷிங்டனில் கம்ப்யூட்டர் ஆஸ்திரேலியாவின்",
    "te": "వాషింగ్టన్‌లో కంప్యూటర్లు ఆస్ట్రేలియా",
    "kn": "ವಾಷಿಂಗ್ಟನ್ ಕಂಪ್ಯೂಟರ್ ಆಸ್ಟ್ರೇಲಿಯಾದಲ್ಲಿ",
    "ml": "വാഷിംഗ്ടണിൽ കമ്പ്യൂട്ടർ ഓസ്ട്രേലിയ",
    "ur": "واشنگٹن کمپیوٹر آسٹریلیا",
}


ENGLISH_NAMES = ["Washington", "computer", "Australia"]


@pytest.mark.parametrize("language", NAMES)
def test_phonetic_search_matches_names_in_both_directions(make_index, language):
    native = NAMES[language].split()
    for index_language, documents, queries in ((language, native, ENGLISH_NAMES), ("en", ENGLISH_NAMES, native)):
        searcher = Searcher.load(make_index({word: word for word in documents}, index_language))
        assert [[hit.id for hit in searcher.search(query).hits] for query in queries] == [[word] for word in documents]


def test_search_matches_initialisms_and_digits_across_scripts(sample_index):
    for language, queries in {"hi": ["BBC", "B.B.C.", "1947"], "en": ["बीबीसी", "१९४७"]}.items():
        assert {results.hits[0].id for results in Searcher.load(sample_index(language)).search_all(queries)} == {"city"}


def test_search_corrects_misspelling_but_not_absent_word(sample_index):
    searcher = Searcher.load(sample_index("en"))
    assert searcher.search("Washingtun").translated_query == "Washington"
    assert [results.hits for results in searcher.search_all(["short", "of Reid", "zebra", "", "?!"])] == [[]] * 5


def test_phonetic_similarity_matches_recursive_alignment():
    substitution_scores, gap_scores = _build_score_tables()

    def align(first, second, i=0, j=0):
        scores = []
        if i < len(first):
            scores.append(
                gap_scores[ord(first[i])] * (1 if i < 3 else _SUFFIX_GAP_SCALE) + align(first, second, i + 1, j)
            )
        if j < len(second):
            scores.append(
                gap_scores[ord(second[j])] * (1 if j < 2 else _SUFFIX_GAP_SCALE) + align(first, second, i, j + 1)
            )
        if len(scores) == 2:
            scores.append(substitution_scores[ord(first[i]), ord(second[j])] + align(first, second, i + 1, j + 1))
        return max(scores, default=0)

    rng = random.Random(1)
    words = ["".join(rng.choices("ka@TtHNK?", k=rng.randint(1, 5))) for _ in range(12)]
    for word in words:
        expected = [align(word, other) for other in words]
        assert compute_phonetic_similarity(word, 3, encode_pronunciations(words), np.full(12, 2)) == pytest.approx(
            expected, abs=1e-4
        )


def test_query_key_matches_index_key():
    pronunciations = pronounce_words([*" ".join(NAMES.values()).split(), "a", "antidisestablishmentarianisms" * 2])
    assert compute_phonetic_keys(encode_pronunciations(pronunciations)).tolist() == [
        int(compute_phonetic_key(phonemes).ljust(10, "0"), 8) for phonemes in pronunciations
    ]
