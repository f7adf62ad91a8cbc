import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.tagging import treebank
from fairseq_indic.tagging.tagger import Analysis

SENTENCES = (
    "dogs,dog,NOUN,Number=Plur walked,walk,VERB,Tense=Past",
    "cats,cat,NOUN,Number=Plur jump,jump,VERB,Tense=Pres",
    "cow,cow,NOUN,Number=Sing talked,talk,VERB,Tense=Past",
)


def test_start_probability_is_fraction_of_sentences(train_on_text):
    counts = train_on_text("a/N_NN b/V_VM ./RD_PUNC\n" * 600 + "b/V_VM a/N_NN\n" * 400).counts
    assert (counts.start_probability("N_NN"), counts.start_probability("RD_PUNC")) == (0.6, 0)


def test_counts_are_independent_of_shards_and_workers(train_on_text, monkeypatch):
    text = "".join(f"The/D w{n % 7}/N{n % 2} v{n}/V ./P\n" for n in range(100))
    expected = train_on_text(text).fingerprint
    monkeypatch.setattr(treebank, "_SHARD_LINES", 9)
    assert train_on_text(text, workers=2).fingerprint == expected != train_on_text(text + "a/D").fingerprint
    with pytest.raises(UserError, match="line 101"):
        train_on_text(text + "oops", workers=2)


def test_unknown_verb_gets_tense_and_lemma_from_suffix(train_on_text, format_conllu):
    tagger = train_on_text(format_conllu(*SENTENCES))
    assert tagger.tag([["rats", "milked"]]) == [
        [Analysis("NOUN", ("Number=Plur",), "rat"), Analysis("VERB", ("Tense=Past",), "milk")]
    ]


@pytest.mark.parametrize("labels", ["V;PST", "V.PTCP;PST;PL", "VERB;Tense=Past"])
def test_inflection_table_adds_forms(train_on_text, write_file, format_conllu, labels):
    table = write_file(f"go\twent\t{labels}\n\ngive up\tgave up\tV;PST\n", "table.tsv")
    tagger = train_on_text(format_conllu(*SENTENCES), inflections=table)
    assert tagger.tag([["dogs", "went"]])[0][1] == Analysis("VERB", ("Tense=Past",), "go")


def test_inflection_table_maps_to_other_tagset_by_shared_forms(train_on_text, write_file):
    table = write_file("खाना\tखाया\tV;PFV\nजाना\tगया\tV;PFV\n", "table.tsv")
    tagger = train_on_text("राम\\N_NNP खाया\\V_VM\n", inflections=table)
    assert tagger.tag([["राम", "गया", "खाया"]])[0][1:] == [Analysis("V_VM", (), "जाना"), Analysis("V_VM", (), "खाना")]


@pytest.mark.parametrize(("table", "message"), [("go,went,V;PST", "line 1, needs"), ("a\tb\tZZ", "no one-word form")])
def test_inflection_table_without_usable_rows_is_rejected(train_on_text, write_file, table, message):
    with pytest.raises(UserError, match=message):
        train_on_text("a/X", inflections=write_file(table, "table.tsv"))


@pytest.mark.parametrize("text", ["a/X", "a/X\n" * 50, "./X", "a/X b/Y\n" * 50 + "c/Z"])
def test_tagger_from_minimal_data_tags_any_word(train_on_text, text):
    words = ["a", "Zebra", "12", "", "\u200d", "😀", "क़िला", "İ"]
    assert {word.upos for word in train_on_text(text).tag([words])[0]} <= {"X", "Y", "Z"}


@pytest.mark.parametrize(
    ("text", "message"), [("\n", "no tagged sentences"), (" ".join(f"N/w{n}" for n in range(501)), "501 tags")]
)
def test_train_tagger_rejects_empty_data_and_too_many_tags(train_on_text, text, message):
    with pytest.raises(UserError, match=message):
        train_on_text(text)
