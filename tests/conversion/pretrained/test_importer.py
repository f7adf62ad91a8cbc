"""What `import` keeps, refuses and records, and the commands that use its output."""

import json
import logging
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from fairseq_indic import TextPipeline, Translator, UserError, import_model, prepare
from fairseq_indic.conversion.pretrained import probing
from fairseq_indic.conversion.pretrained.pruning import write_copy_shortlist
from fairseq_indic.formats.indexed_dataset import read_indexed_dataset
from fairseq_indic.formats.model_directory import DecodingSettings
from fairseq_indic.formats.transformer_weights import TransformerWeights
from fairseq_indic.pipeline.text_pipeline import PlaceholderStrategy
from fairseq_indic.text.scripts import get_script
from fairseq_indic.text.spans import find_spans
from fairseq_indic.translation.engines.base import Hypothesis
from fairseq_indic.translation.settings import GenerationOptions
from tests.conversion.pretrained.tiny_models import ENGLISH, HINDI, TELUGU


@pytest.fixture(scope="module")
def multilingual_model(get_published, tmp_path_factory):
    directory = tmp_path_factory.mktemp("imported") / "the model"
    import_model(get_published("nllb")[0], "en", "hi,ks-Deva,brx", directory, related={"Bodo": "hi"})
    return directory


def get_embedding(directory, token):
    row = TextPipeline.load(directory).target.ids[token]
    return TransformerWeights.load(directory).tensors["decoder.embed_tokens.weight"][row]


def test_pruning_keeps_requested_scripts_with_their_embeddings(get_published, multilingual_model):
    _, model, tokenizer = get_published("nllb")
    pipeline = TextPipeline.load(multilingual_model).between("en", "hi")
    assert {get_script(character) for symbol in pipeline.target_symbols for character in symbol} == {
        None,
        "Deva",
        "Latn",
    }
    assert "tel_Telu" not in pipeline.target.ids
    tokens = [pipeline.target_symbols[token_id] for token_id in pipeline.encode_target(HINDI[:1])[0]]
    assert tokens == tokenizer.tokenize(HINDI[0])
    expected = model.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids(tokens[0])]
    assert get_embedding(multilingual_model, tokens[0]).tolist() == expected.tolist()


def test_each_direction_has_its_tag_and_related_language_copies_one(multilingual_model):
    pipeline = TextPipeline.load(multilingual_model)
    prefixes = [pipeline.between("en", code).target_prefix_ids for code in ("hi", "ks", "brx")]
    assert [pipeline.target_symbols[token_id] for [token_id] in prefixes] == ["hin_Deva", "kas_Deva", "<2brx>"]
    assert np.array_equal(get_embedding(multilingual_model, "<2brx>"), get_embedding(multilingual_model, "hin_Deva"))


def test_copy_shortlist_offers_long_latin_tokens_only_for_their_source(tmp_path):
    target = ["</s>", "hin_Deva", "▁घर", "▁дом", "▁of", "ing", "▁Delhi", "delhi", "▁Micro", "soft", "▁house", "7"]
    write_copy_shortlist(["</s>", "▁DELHI", "▁Microsoft", "▁a"], target, {"Deva"}, tmp_path / "vmap.txt")
    assert (tmp_path / "vmap.txt").read_text("utf-8").splitlines() == [
        "\t</s> hin_Deva ▁घर ▁of 7",
        "▁DELHI\t▁Delhi delhi",
        "▁Microsoft\t▁Micro soft",
    ]


def test_shortlist_forces_the_same_tag_in_every_batch(multilingual_model):
    engine = Translator.load(multilingual_model, threads=1).between("en", "ks").engine
    decoding = DecodingSettings(beam=2, max_length_ratio=0.1, shortlist=True)
    for sentence in ("a", *ENGLISH[:3]):
        [[best]] = engine.decode_batch_async(engine.encode_sentences([sentence]), decoding, GenerationOptions())()
        assert engine.pipeline.target_symbols[best.ids[0]] == "kas_Deva"


def test_spans_and_unreadable_words_survive_without_torch(multilingual_model, cli, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    spans = ["https://example.org/a", "12/03/2024", "{name}", "Łódź", "мама"]
    result = cli(
        "translate", multilingual_model, "-t", "hi", stdin="He sent {} to {} on {}, {} and {}.\n".format(*spans)
    )
    assert [result.stdout.count(span) for span in spans] == [1] * len(spans)
    assert not {"torch", "transformers", "huggingface_hub"} & set(re.findall(r"\| +(\w+)", result.stderr))


def test_long_sentence_is_split_and_alignments_cover_it(multilingual_model):
    text = " ".join(ENGLISH[:30]).replace(".", "").replace("?", "")
    translator = Translator.load(multilingual_model, threads=1).between("en", "hi")
    assert len(translator.engine.encode_sentences([text])[0]) > translator.engine.max_source_tokens
    [[translation]] = translator.alternatives([text], beam=1, alignments=True)
    assert max(source_index for source_index, _ in translation.alignment) > len(text.split()) // 2


def test_prepare_like_writes_tags_and_fairseq_ids(multilingual_model, tmp_path):
    for code, lines in (("en", ENGLISH), ("hi", HINDI)):
        (tmp_path / f"corpus.{code}").write_text("\n".join(lines[:5]), "utf-8")
    pipeline = TextPipeline.load(multilingual_model).between("en", "hi")
    prepare(pipeline, (), tmp_path / "data", valid=tmp_path / "corpus")
    assert TextPipeline.load(tmp_path / "data").fingerprint == pipeline.fingerprint
    tokens, sizes = read_indexed_dataset(tmp_path / "data" / "valid.en-mul.mul")
    row = tokens[: sizes[0]].tolist()
    assert (pipeline.target_symbols[row[0]], pipeline.decode_target(row), row[-1]) == ("hin_Deva", HINDI[0], 2)


def test_probe_chooses_the_form_that_survives(get_published, tmp_path, monkeypatch, caplog):
    load_engine = probing.load_engine

    def load_bracket_copier(*arguments):
        engine = load_engine(*arguments)

        def translate_async(sentences, options):
            strategy = engine.pipeline.placeholder_strategy
            outputs = (" ".join(re.findall(r"\[\d\]", sentence)) for sentence in strategy.encode(sentences))
            return lambda: [[Hypothesis(strategy.decode(output))] for output in outputs]

        engine.translate_async = translate_async
        return engine

    monkeypatch.setattr(probing, "load_engine", load_bracket_copier)
    with caplog.at_level(logging.INFO, "fairseq_indic"):
        import_model(get_published("t5")[0], "en", "hi", tmp_path)
    strategy = TextPipeline.load(tmp_path).placeholder_strategy
    assert (strategy.surface_forms[:2], strategy.numeral_forms) == (("[1]", "[2]"), ())
    assert "8 of 8" in caplog.text


def test_placeholders_are_found_in_any_digits_but_not_inside_numbers(multilingual_model):
    pipeline = TextPipeline.load(multilingual_model).between("en", "hi")
    strategy = replace(pipeline.placeholder_strategy, surface_forms=("X1", "X2"), numeral_forms=("117", "127"))
    sentence = strategy.select_numerals("\ufdd0 “a” \ufdd1", find_spans("{name} 6:30"))
    assert strategy.encode([sentence]) == ['X1 "a" 127']
    assert strategy.revert_numerals(strategy.decode("१२७ 1270 X1.")) == "\ufdd1 1270 \ufdd0."


@pytest.mark.parametrize(("number", "expected"), [("1", "X1"), ("१", "X1"), ("2", "117"), ("1.5", "117")])
def test_number_one_gets_no_plural_numeral(number, expected):
    strategy = PlaceholderStrategy(("X1",), numeral_forms=("117",))
    assert strategy.encode([strategy.select_numerals("\ufdd0", find_spans(number))]) == [expected]


def test_imported_model_gets_no_negation_by_rule(multilingual_model):
    assert not Translator.load(multilingual_model).between("en", "hi").checks.can_insert_negation


def test_origin_is_recorded_and_noncommercial_license_is_reported(get_published, tmp_path, caplog):
    published = shutil.copytree(get_published("t5")[0], tmp_path / "tiny-t5")
    (published / "README.md").write_bytes(b"\xef\xbb\xbf---\r\nlanguage: hi\r\nlicense: cc-by-nc-sa-4.0\r\n---\r\n")
    import_model(published, "en", "hi", tmp_path / "model")
    assert "cc-by-nc-sa-4.0, which forbids commercial use" in caplog.text
    origin = {"name": "tiny-t5", "revision": None, "license": "cc-by-nc-sa-4.0", "family": "t5"}
    assert json.loads((tmp_path / "model/model.json").read_bytes())["training"]["imported"] == origin
    assert TransformerWeights.load(tmp_path / "model").origin == origin


@pytest.mark.parametrize(
    ("family", "source", "target", "options", "message"),
    [
        ("nllb", "en", "ta", {}, "no tag for Tamil.*--related ta=hi"),
        ("nllb", "en", "hi-Latn", {}, "only as hin_Deva"),
        ("nllb", "en", "ks", {}, "does not translate into Kashmiri"),  # it has the tag, but no Arabic letters
        ("nllb", "en", "hi", {"source_prefix": "x"}, "Omit --source-prefix"),
        ("nllb", "en", "hi", {"related": {"brx": "hi"}}, "--related must"),
        ("marian", "hi", "te", {}, "does not translate from Hindi"),
        ("t5", "en", "te", {}, "no prompt for English to Telugu, only for en to hi"),
        ("t5", "en", "ta", {"source_prefix": ""}, "does not translate into Tamil"),
        ("t5", "en", "hi", {"revision": "main"}, "local path"),
        ("indictrans2", "hi", "en", {}, "does not translate from Hindi"),
        ("fairseq", "hi", "en", {}, "does not translate from Hindi|symbols, but"),
    ],
)
def test_unsupported_request_is_refused(get_published, tmp_path, family, source, target, options, message):
    with pytest.raises(UserError, match=message):
        import_model(get_published(family)[0], source, target, tmp_path / "model", **options)
    assert list(tmp_path.iterdir()) == []


def test_indictrans_converts_scripts_and_restores_placeholders(get_published, tmp_path):
    import_model(get_published("indictrans2")[0], "en", "hi,te", tmp_path)
    hindi, telugu = (TextPipeline.load(tmp_path).between("en", code) for code in ("hi", "te"))
    [ids] = hindi.encode_target(HINDI[:1])
    assert telugu.encode_target(TELUGU[:1]) == [ids]
    assert telugu.decode_target(ids) == TELUGU[0]
    assert telugu.get_target_word_indices(ids)[-1] == len(TELUGU[0].split()) - 1
    assert telugu.source_symbols[telugu.source_prefix_ids[1]] == "tel_Telu"
    assert hindi._preprocess("He said “don't”… (५ %) , <ID1>", 0) == 'He said " don \'t . " ( 5 % ) , < ID1 >'
    assert telugu._postprocess("< आईडी 1 > कमल , < ID2 > .", 1) == "<ID1> కమల, <ID2>."
    hindi.update_direction(("en", "hi"), replace(hindi.direction_settings["en", "hi"], scripts=["Latn", "Arab"]))
    assert hindi._preprocess("كِتاب۲ميںok،یہ", 1) == "کتاب 2 میں ok ، یہ"
