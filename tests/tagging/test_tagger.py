import pickle
import unicodedata

import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.ragged import index_words
from fairseq_indic.tagging.tagger import SHIPPED_TAGGERS_DIRECTORY, Accuracy, Tagger, evaluate_tagger
from fairseq_indic.tagging.treebank import Word

# Model-written and model-labelled.
ENGLISH_TAGS = {
    "The children did n’t book a flight .": "DET NOUN AUX PART VERB DET NOUN PUNCT",
    "She read the book in Thiruvananthapuram .": "PRON VERB DET NOUN ADP PROPN PUNCT",
    "i want to book a taxi": "PRON VERB PART VERB DET NOUN",
    "THE DOG ATE MY BOOK": "DET NOUN VERB PRON NOUN",
    "He glorped 73,218 snarfles blickishly": "PRON VERB NUM NOUN ADV",
    "It is Ravi ʼs book": "PRON AUX PROPN PART NOUN",
    "I don't know": "PRON AUX VERB",
}


@pytest.mark.parametrize(("sentence", "tags"), ENGLISH_TAGS.items())
def test_tag_predicts_english_upos(english_tagger, sentence, tags):
    assert [word.upos for word in english_tagger.tag([sentence.split()])[0]] == tags.split()


@pytest.mark.parametrize(
    ("sentence", "lemmas"),
    [
        ("The children were glorping snarfies in Kozhikode", "the child be glorp snarfy in Kozhikode"),
        ("I saw 1,234 cities", "I see 1,234 city"),
        ("They don't know", "they don't know"),  # "do" would lose the negation
    ],
)
def test_tag_predicts_english_lemmas(english_tagger, sentence, lemmas):
    assert [word.lemma for word in english_tagger.tag([sentence.split()])[0]] == lemmas.split()


def test_tag_is_invariant_to_nukta_encoding():
    words = ["सरकार", "ने", "ब\u095cी", "किताबें", "लिखीं", "।"]
    composed, decomposed = Tagger.shipped("Hindi").tag([words, [unicodedata.normalize("NFD", w) for w in words]])
    assert composed == decomposed
    assert [word.upos for word in composed] == ["NOUN", "ADP", "ADJ", "NOUN", "VERB", "PUNCT"]
    assert [word.lemma for word in composed[3:5]] == ["किताब", "लिखना"]


def test_tag_is_independent_of_batch_and_matches_tag_ids(english_tagger):
    sentences = [[], *map(str.split, ENGLISH_TAGS), []]
    batched = english_tagger.tag(sentences)
    assert batched == [english_tagger.tag([sentence])[0] for sentence in sentences]
    words, tokens, offsets = index_words(sentences)
    states = english_tagger.tag_ids([*words, "unused"], tokens.astype("int32"), offsets)
    assert [english_tagger.get_analysis(words[token], state) for token, state in zip(tokens, states, strict=True)] == [
        word for sentence in batched for word in sentence
    ]
    assert english_tagger.tag([]) == []


def test_tag_rejects_untokenized_sentences(english_tagger):
    with pytest.raises(TypeError, match="list of words"):
        english_tagger.tag(["not split"])


def test_tagger_survives_save_rename_and_pickle(train_on_text, tmp_path):
    tagger = train_on_text("राम\\N_NNP खाया\\V_VM\n", credit="Ours")
    tagged = tagger.tag([["राम", "आया"]])
    tagger.save(tmp_path / "a")
    for restored in (Tagger.load((tmp_path / "a").rename(tmp_path / "b")), pickle.loads(pickle.dumps(tagger))):
        assert (restored.fingerprint, restored.counts.credit) == (tagger.fingerprint, "Ours")
        assert restored.tag([["राम", "आया"]]) == tagged


def test_load_reports_corrupt_counts(train_on_text, tmp_path):
    train_on_text("a/X").save(tmp_path / "a")
    counts = tmp_path / "a" / "counts.json.gz"
    counts.write_bytes(counts.read_bytes()[:30])
    with pytest.raises(UserError, match="corrupt"):
        Tagger.load(tmp_path / "a")


def test_shipped_taggers_are_small_and_credited():
    assert Tagger.shipped("ta") is None
    assert all("CC BY-SA" in Tagger.shipped(code).counts.credit for code in ("en", "hi"))
    assert max(path.stat().st_size for path in SHIPPED_TAGGERS_DIRECTORY.rglob("*")) < 1_000_000


def test_evaluate_tagger_matches_manual_calculation(train_on_text):
    tagger = train_on_text("a/X b/X")
    gold = [[Word("a", "X", (), "a"), Word("b", "Y", (), "z")], [Word("c", "X", ("F=1",)), Word("a", "X")]]
    assert evaluate_tagger(tagger, gold) == Accuracy(4, 75, 75, 50, 1, 100)
    assert evaluate_tagger(tagger, [[Word("a", "X")]]) == Accuracy(1, 100, 100, None, 0, None)
