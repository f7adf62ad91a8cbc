from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairseq_indic.corpus.features import compute_sentence_features
from fairseq_indic.languages import find_language
from fairseq_indic.text.normalization import normalize_lines
from fairseq_indic.text.sentences import compute_duplicate_key

HINDI = find_language("hi")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.text("aA .,-–₹%15५काि़।\u200d🙂", max_size=5), min_size=1, max_size=25))
@example(["-5", "5", "a -5", "a-5", "a 5", ".5", "-.5", "..5", "-₹5", "₹5", "₹-5", "-", "5", "1-.5", "1 -5", "1-5"])
@example(["3.5", "35", "3. 5", "3,5", "1", "2", "12", "काम", "कम", "", "...", "ab", "ba", "!"])
def test_sentence_hashes_are_equal_iff_duplicate_keys_are_equal(lines):
    lines = normalize_lines(lines)
    hashes, keys = compute_sentence_features(lines, HINDI)["key"].tolist(), list(map(compute_duplicate_key, lines))
    assert len(set(hashes)) == len(set(keys)) == len(set(zip(hashes, keys, strict=True)))
    assert [code == 0 for code in hashes] == [key == "" for key in keys]
    assert hashes == [compute_sentence_features([line], HINDI)["key"][0] for line in lines]


def test_sentence_features_count_characters_words_and_scripts():
    features = compute_sentence_features(
        ["यह घर है।", "12 + 3", "home", "Bluetooth headphones को on", "இது ஒரு வீடு क"], HINDI
    )
    assert features[["characters", "words", "has_letters", "wrong_script"]].tolist() == [
        (9, 3, True, False),
        (6, 3, False, False),
        (4, 1, True, True),
        (26, 4, True, False),
        (14, 4, True, True),
    ]


def test_sentence_features_accept_any_script_for_unlisted_language():
    assert not compute_sentence_features(["Haus", "घर"], find_language("de"))["wrong_script"].any()
