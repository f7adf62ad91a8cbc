import pytest

from fairseq_indic.errors import UserError
from fairseq_indic.tagging import treebank
from fairseq_indic.tagging.treebank import MultiwordToken, Word, read_shards, read_tagged_sentences

CONLLU_TEXT = """# newdoc id = a
# text = I can't go
1\tI\tI\tPRON\tPRP\tPerson=1|Case=Nom\t4\tnsubj\t_\t_
2-3\tcan't\t_\t_\t_\t_\t_\t_\t_\t_
2\tca\tcan\tAUX\tMD\t_\t4\taux\t_\t_
3\tn't\t_\tPART\tRB\t_\t4\tadvmod\t_\t_
3.1\tgo\tgo\tVERB\t_\t_\t_\t_\t0:root\t_

1\t#\t#\tSYM\t_\t_\t0\troot\t_\t_
2\t_\t_\tSYM\t_\t_\t1\tdep\t_\t_
3\t10 000\t10 000\tNUM\t_\t_\t1\tdep\t_\t_

"""
WORDS = [
    [Word("I", "PRON", ("Case=Nom", "Person=1"), "I"), Word("ca", "AUX", (), "can"), Word("n't", "PART")],
    [Word("#", "SYM", (), "#"), Word("_", "SYM", (), "_"), Word("10 000", "NUM", (), "10 000")],
]


@pytest.mark.parametrize(
    "text",
    [
        CONLLU_TEXT,
        "\ufeff" + CONLLU_TEXT.replace("\n", "\r\n"),
        CONLLU_TEXT.rstrip(),
        CONLLU_TEXT.replace("\n\n", "\n\n\ufeff# a second file\n", 1),
        "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC\n" + CONLLU_TEXT,
        CONLLU_TEXT.replace("\n\n", "\n"),
        CONLLU_TEXT.replace("\n\n", "\n\t\t\t\n \n"),
    ],
)
def test_reader_accepts_conllu_variants(write_file, text):
    assert list(read_tagged_sentences(write_file(text))) == WORDS


def test_shard_keeps_multiword_tokens(write_file):
    first, second = next(read_shards(write_file(CONLLU_TEXT)))
    assert (first.multiword_tokens, second.multiword_tokens) == ((MultiwordToken("can't", 1, 3),), ())


def test_reader_accepts_word_tag_text_with_any_tagset(write_file):
    assert list(read_tagged_sentences(write_file("#/SYM 1/2/NUM //X\n\nराम\\N_NNP\tऔर/या\\CC_CCD\n"))) == [
        [Word("#", "SYM"), Word("1/2", "NUM"), Word("/", "X")],
        [Word("राम", "N_NNP"), Word("और/या", "CC_CCD")],
    ]


@pytest.mark.parametrize("shard_lines", [1, 2, 5, 11])
def test_shards_keep_sentences_intact_and_track_line_numbers(write_file, monkeypatch, shard_lines):
    monkeypatch.setattr(treebank, "_SHARD_LINES", shard_lines)
    assert list(read_tagged_sentences(write_file(CONLLU_TEXT * 3))) == WORDS * 3
    assert len(list(read_tagged_sentences(write_file("a/X\n" * 20)))) == 20
    with pytest.raises(UserError, match="line 37, is not CoNLL-U"):
        list(read_tagged_sentences(write_file(CONLLU_TEXT * 3 + "oops\n")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a/X\nb/X c\n", "line 2, has 'c' with no tag"),
        ("1\tword\tword\t_\tNN\t_\t0\troot\t_\t_\n", "line 1, has no FORM or UPOS"),
        ("1\tword\tNOUN\n", "line 1, is not CoNLL-U"),
        (
            "# global.columns = ID FORM UPOS HEAD DEPREL MISC\n1\ta\tDET\t2\tdet\t_\n",
            "line 1, declares non-standard columns",
        ),
        (CONLLU_TEXT.replace("\t", " "), "tab-separated CoNLL-U"),
    ],
)
def test_reader_reports_line_of_invalid_input(write_file, text, message):
    with pytest.raises(UserError, match=message):
        list(read_tagged_sentences(write_file(text)))
