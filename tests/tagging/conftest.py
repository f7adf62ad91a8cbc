import pytest

from fairseq_indic.tagging.tagger import Tagger
from fairseq_indic.tagging.training import train_tagger


@pytest.fixture(scope="session")
def english_tagger():
    return Tagger.shipped("en")


@pytest.fixture
def write_file(tmp_path):
    def write(text, name="train.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def train_on_text(write_file):
    return lambda text, **options: train_tagger(write_file(text), "en", **options)


@pytest.fixture(scope="session")
def format_conllu():
    """Format sentences whose words are written `form,lemma,UPOS,features` as CoNLL-U."""

    def format_word(word_id, word):
        form, lemma, upos, features = [*word.split(","), "_"][:4]
        return f"{word_id}\t{form}\t{lemma}\t{upos}\t_\t{features}\t0\tdep\t_\t_\n"

    return lambda *sentences: "".join(
        "".join(format_word(*item) for item in enumerate(sentence.split(), 1)) + "\n" for sentence in sentences
    )
