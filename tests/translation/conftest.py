# ruff: noqa: SIM905
"""Models that need no training: a stub engine, and a tiny random Transformer in CTranslate2's format."""

import random

import numpy as np
import pytest

from fairseq_indic.formats.model_directory import CTRANSLATE2_DIRECTORY, DecodingSettings, ModelManifest
from fairseq_indic.languages import build_directions
from fairseq_indic.pipeline.counts import PartitionCounts, TextCounts
from fairseq_indic.pipeline.learning import learn_pipeline
from fairseq_indic.pipeline.settings import PipelineSettings
from fairseq_indic.pipeline.text_pipeline import SourceTextProfile
from fairseq_indic.translation.engines.base import Hypothesis, LengthLimitedEngine
from fairseq_indic.translation.translator import Translator

WORDS = {
    "en": "turn off the light play some music wake me at five send it to my mother what is weather today".split(),
    "hi": "बत्ती बंद करो कुछ संगीत चलाओ मुझे पाँच बजे जगाओ इसे मेरी माँ को भेजो आज मौसम कैसा है".split(),
    "ta": "விளக்கை அணை இசை போடு என்னை ஐந்து மணிக்கு எழுப்பு அம்மாவுக்கு அனுப்பு இன்று வானிலை எப்படி".split(),
}


class StubEngine(LengthLimitedEngine):
    """Returns `translate_sentence(sentence)`, which is a text or a list of hypotheses, and records its `inputs`."""

    def __init__(self, translate_sentence, max_source_tokens):
        super().__init__(max_source_tokens)
        self.translate_sentence, self.inputs = translate_sentence, []

    def encode_sentences(self, sentences):
        return [sentence.split() for sentence in sentences]

    def translate_encoded_async(self, sentences, encoded, options):
        self.inputs += sentences
        results = list(map(self.translate_sentence, sentences))
        return lambda: [
            [Hypothesis(result)] if isinstance(result, str) else result[: options.n_best] for result in results
        ]


@pytest.fixture(scope="session")
def make_stub_translator():
    def make_translator(translate_sentence=str.upper, source="en", target="hi", spoken=False, max_words=200, **options):
        """With `spoken`, the model's training text has no capitals or punctuation."""
        profile = SourceTextProfile(has_capitals=not spoken, has_final_punctuation=not spoken)
        return Translator(StubEngine(translate_sentence, max_words), source, target, profile, **options)

    return make_translator


@pytest.fixture(scope="session")
def make_sentences():
    def sample_sentences(count, language="en", max_words=12):
        rng = random.Random(1)
        return [" ".join(rng.choices(WORDS[language], k=rng.randint(1, max_words))) for _ in range(count)]

    return sample_sentences


@pytest.fixture(scope="session")
def make_model(tmp_path_factory, make_sentences):
    def write_model(source="en", target="hi", **settings):
        directory = tmp_path_factory.mktemp(f"model-{source}-{target}")
        partitions = []
        for direction in build_directions(source.split(","), target.split(",")):
            partitions.append(PartitionCounts(direction, False, (TextCounts(), TextCounts())))
            for counts, language in zip(partitions[-1].sides, direction, strict=True):
                counts.add_sentences(make_sentences(300, language))
        pipeline = learn_pipeline(PipelineSettings(source, target, **settings), partitions)
        pipeline.save(directory)
        write_random_transformer(directory / CTRANSLATE2_DIRECTORY, pipeline)
        ModelManifest("ctranslate2", DecodingSettings(max_length_ratio=1.0, max_length_margin=4), 40).save(directory)
        return directory

    return write_model


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


def write_random_transformer(directory, pipeline, embed_dim=32):
    from ctranslate2 import specs

    rng = np.random.default_rng(0)

    def sample_matrix(row_count):
        return rng.normal(0, 2 / embed_dim**0.5, (row_count, embed_dim)).astype(np.float32)

    def init_layer_norm(norm):
        norm.gamma, norm.beta = np.ones(embed_dim, np.float32), np.zeros(embed_dim, np.float32)

    def init_sublayer(sublayer, linears, projection_counts):
        init_layer_norm(sublayer.layer_norm)
        for linear, count in zip(linears, projection_counts, strict=True):
            linear.weight = sample_matrix(count * embed_dim)

    is_factored = pipeline.settings.factors != "none"
    encoder = specs.TransformerEncoderSpec(
        1, 2, num_source_embeddings=1 + is_factored, embeddings_merge=specs.common_spec.EmbeddingsMerge.ADD
    )
    decoder = specs.TransformerDecoderSpec(1, 2, alignment_heads=0)
    spec = specs.TransformerSpec(encoder, decoder)
    vocabularies = [pipeline.source_symbols, list(map(str, range(len(pipeline.feature_bundles))))]
    for embedding, symbols in zip(encoder.embeddings, vocabularies, strict=False):
        embedding.weight = sample_matrix(len(symbols))
        spec.register_source_vocabulary(symbols)
    symbols = pipeline.target_symbols
    spec.register_target_vocabulary(symbols)
    decoder.embeddings.weight, decoder.projection.weight = sample_matrix(len(symbols)), sample_matrix(len(symbols))
    decoder.projection.bias = np.array([-4.0 * symbol.startswith("<0x") for symbol in symbols], np.float32)
    for stack in (encoder, decoder):
        init_layer_norm(stack.layer_norm)
        layer = stack.layer[0]
        init_sublayer(layer.self_attention, layer.self_attention.linear, (3, 1))
        init_sublayer(layer.ffn, (layer.ffn.linear_0, layer.ffn.linear_1), (1, 1))
    init_sublayer(layer.attention, layer.attention.linear, (1, 2, 1))
    spec.config.decoder_start_token = "</s>"
    spec.validate()
    spec.optimize("int8")
    directory.mkdir()
    spec.save(str(directory))
