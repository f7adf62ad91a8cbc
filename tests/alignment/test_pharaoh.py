import pytest

from fairseq_indic.alignment.pharaoh import align_sentences
from fairseq_indic.alignment.tokenized_text import MAX_SENTENCE_TOKENS
from fairseq_indic.errors import UserError
from fairseq_indic.tagging.tagger import Tagger
from tests.alignment.conftest import translate_word


def parse_links(line):
    return {tuple(map(int, link.split("-"))) for link in line.split()}


@pytest.mark.parametrize("tagger", [None, "en"])
def test_align_sentences_recovers_verb_final_links(corpus, tagger):
    actual = list(
        map(parse_links, align_sentences(corpus.sources, corpus.targets, tagger=tagger and Tagger.shipped(tagger)))
    )
    assert actual == corpus.links


@pytest.mark.parametrize(
    ("sources", "targets"), [([], []), ([""], [""]), (["a b"], [" "]), (["", "a"], ["x", ""]), (["\u200b"], ["x"])]
)
def test_align_sentences_yields_empty_line_for_empty_side(sources, targets):
    assert list(align_sentences(sources, targets, tagger=Tagger.shipped("en"))) == [""] * len(sources)


def test_align_sentences_counts_whitespace_words_and_ignores_attached_punctuation(corpus):
    sources = [f"{line}." for line in corpus.sources] + ["\u200b “Bana”  bomit\tthe DILO."]
    targets = [f"{line}।" for line in corpus.targets] + [" ".join(map(translate_word, ["bana", "dilo", "bomit"])) + "।"]
    *lines, last = align_sentences(sources, targets)
    assert list(map(parse_links, lines)) == corpus.links
    assert last == "1-0 2-2 4-1"


def test_align_sentences_symmetrizes_one_to_many_links(corpus):
    sources = [line.replace(" the", "") for line in corpus.sources]
    targets = [line.replace("में", "के अंदर") for line in corpus.targets]
    actual = {
        kind: list(map(parse_links, align_sentences(sources, targets, kind)))
        for kind in ("intersection", "forward", "reverse", "union")
    }
    for intersection, forward, reverse, union in zip(*actual.values(), strict=True):
        assert (intersection, union) == (forward & reverse, forward | reverse)
    assert any({(3, 2), (3, 3)} <= links for links in actual["forward"])
    assert not any({(3, 2), (3, 3)} <= links for links in actual["reverse"])


def test_align_sentences_rejects_invalid_arguments():
    with pytest.raises(UserError, match="Pair 2 has over 2,000"):
        align_sentences(["a", "a"], ["x", "x " * (MAX_SENTENCE_TOKENS + 1)])
    with pytest.raises(UserError, match="2 source and 1 target"):
        align_sentences(["a", "b"], ["x"])
    with pytest.raises(UserError, match="--links"):
        align_sentences(["a"], ["x"], "grow")


def test_align_command_prints_only_first_corpus(cli, corpus, write_corpus, tmp_path):
    extra_corpus = write_corpus("extra", corpus.sources, corpus.targets)
    main_corpus = write_corpus(
        "main", [corpus.sources[0], "", corpus.sources[1]], [corpus.targets[0], "", corpus.targets[1]]
    )
    lines = cli("align", main_corpus, "-s", "en", "-t", "hi", "--train", extra_corpus).stdout.splitlines()
    assert list(map(parse_links, lines)) == [corpus.links[0], set(), corpus.links[1]]
    (tmp_path / "bad.jsonl").write_text('{"en": "a", "hi": "क"}\n{"en": \n', encoding="utf-8")
    assert "line 2" in cli("align", tmp_path / "bad.jsonl", "-s", "en", "-t", "hi", status=2).stderr
