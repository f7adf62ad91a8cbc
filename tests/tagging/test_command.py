import json

import pytest

from fairseq_indic.tagging.tagger import annotate_conllu
from fairseq_indic.tagging.treebank import read_tagged_sentences


def test_tagger_commands_train_tag_and_evaluate(cli, write_file, format_conllu, tmp_path):
    treebank = write_file(format_conllu("Dogs,dog,NOUN,Number=Plur bark,bark,VERB !,!,PUNCT"), "train.conllu")
    cli("tagger", "train", treebank, "-l", "English", "--out", tmp_path / "tagger")
    output = cli("tagger", "tag", "--tagger", tmp_path / "tagger", stdin="\nDogs\t bark!\n").stdout
    assert output == (
        "# sent_id = 2\n# text = Dogs bark!\n"
        "1\tDogs\tdog\tNOUN\t_\tNumber=Plur\t_\t_\t_\t_\n"
        "2\tbark\tbark\tVERB\t_\t_\t_\t_\t_\tSpaceAfter=No\n"
        "3\t!\t!\tPUNCT\t_\t_\t_\t_\t_\t_\n\n"
    )
    accuracy = json.loads(cli("tagger", "eval", treebank, "--tagger", tmp_path / "tagger", "--json").stdout)
    assert [accuracy[name] for name in ("upos", "feats", "lemma")] == [100, 100, 100]

    arguments = ["tagger", "train", treebank, "-l", "en", "--out", tmp_path / "tagger"]
    assert "--force" in cli(*arguments, status=2).stderr
    arguments[2] = treebank.rename(tmp_path / "tagger" / "train.conllu")
    assert "is an input" in cli(*arguments, "--force", status=2).stderr


@pytest.mark.parametrize(("options", "message"), [([], "--tagger"), (["-l", "ta"], "shipped for Tamil")])
def test_tag_command_reports_missing_tagger(cli, options, message):
    assert message in cli("tagger", "tag", *options, status=2).stderr


def test_annotate_conllu_round_trips_through_reader(english_tagger, write_file):
    lines = ["# can't stop_", " ", "a-b", "\u200b"]
    for tokenized, expected in (False, ["# ca n't stop _", "a - b"]), (True, ["# can't stop_", "a-b"]):
        sentences = read_tagged_sentences(write_file(annotate_conllu(english_tagger, lines, tokenized=tokenized)))
        assert [" ".join(word.form for word in sentence) for sentence in sentences] == expected
    assert annotate_conllu(english_tagger, ["", " "]) == ""
