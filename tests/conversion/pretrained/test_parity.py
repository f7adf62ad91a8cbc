"""An imported model has the upstream token ids, log-probabilities and greedy output."""

import ctranslate2
import pytest
import torch
from sentencepiece import SentencePieceProcessor

from fairseq_indic import TextPipeline, import_model
from fairseq_indic.formats.model_directory import DecodingSettings, ModelManifest
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig
from fairseq_indic.translation.translator import load_engine
from tests.conversion.pretrained.tiny_models import PAIRS, T5_PROMPT, convert_indictrans_layout

STEP_COUNT = 12
TEST_PAIRS = [*PAIRS[:2], (" ".join(source for source, _ in PAIRS[:6]) + " Ω", PAIRS[2][1])]  # one long, with <unk>
PROMPTS = {"marian": ">>hin<< ", "t5": T5_PROMPT, "mt5": T5_PROMPT, "byt5": T5_PROMPT}


def check_parity(directory, upstream_pairs, compute_logits, upstream_tokens, start_id):
    """Compare the MODEL at `directory` with `compute_logits(source_ids, decoder_ids)` on upstream's id pairs."""
    pipeline = TextPipeline.load(directory)
    engine = load_engine(directory, ModelManifest.load(directory), pipeline, RuntimeConfig(threads=1))
    scorer = ctranslate2.Translator(str(directory / "ctranslate2"))
    banned_ids = [row for row, token in enumerate(upstream_tokens[1]) if token in ("<s>", "<pad>", "<unk>")]
    eos_id, prefix_length = upstream_tokens[1].index("</s>"), len(pipeline.target_prefix_ids)
    for (source, target), (source_ids, target_ids) in zip(TEST_PAIRS, upstream_pairs, strict=True):
        source_tokens = [pipeline.source_symbols[i] for i in pipeline.encode_source_block([source])[0].tokens]
        target_tokens = [pipeline.target_symbols[i] for i in pipeline.encode_target_block([target]).tokens]
        assert source_tokens == [upstream_tokens[0][i] for i in source_ids]
        assert target_tokens == [upstream_tokens[1][i] for i in target_ids]
        assert pipeline.decode_target(pipeline.encode_target([target])[0]) == target

        log_probabilities = compute_logits(source_ids, [start_id, *target_ids[:-1]]).log_softmax(-1)
        expected = log_probabilities[range(len(target_ids)), target_ids].tolist()
        assert scorer.score_batch([source_tokens], [target_tokens[:-1]])[0].log_probs == pytest.approx(
            expected, abs=2e-3
        )

        generated_ids = target_ids[:prefix_length]
        while len(generated_ids) < prefix_length + STEP_COUNT:
            logits = compute_logits(source_ids, [start_id, *generated_ids])[-1]
            logits[banned_ids + [eos_id] * (not generated_ids)] = -torch.inf
            if (token_id := int(logits.argmax())) == eos_id:
                break
            generated_ids.append(token_id)
        decoding = DecodingSettings(beam=1, max_length_ratio=1e-9, max_length_margin=STEP_COUNT)
        [[best]] = engine.decode_batch_async(pipeline.encode_source([source]), decoding, GenerationOptions())()
        assert [pipeline.target_symbols[i] for i in best.ids] == [upstream_tokens[1][i] for i in generated_ids]


@pytest.mark.parametrize("family", ["nllb", "m2m100", "marian", "t5", "mt5", "byt5"])
@torch.no_grad()
def test_transformers_family_matches_upstream(get_published, family, tmp_path):
    published, model, tokenizer = get_published(family)
    prefix = T5_PROMPT if family in ("mt5", "byt5") else None
    import_model(published, "en", "hi", tmp_path, source_prefix=prefix, full_vocabulary=True, quantization="float32")

    tokens = [f"<unused_row_{row}>" for row in range(model.config.vocab_size)]
    for token, row in tokenizer.get_vocab().items():
        if family != "byt5" or row < 3:
            tokens[row] = token
    for token, row in getattr(tokenizer, "lang_token_to_id", {}).items():
        tokens[row] = token
    if family == "byt5":
        tokens[3:259] = (f"<0x{byte:02X}>" for byte in range(256))
    encoded = (tokenizer(PROMPTS.get(family, "") + source, text_target=target) for source, target in TEST_PAIRS)

    def compute_logits(source_ids, decoder_ids):
        return model(torch.tensor([source_ids]), decoder_input_ids=torch.tensor([decoder_ids])).logits[0]

    pairs = [(pair["input_ids"], pair["labels"]) for pair in encoded]
    check_parity(tmp_path, pairs, compute_logits, [tokens] * 2, model.config.decoder_start_token_id)


@pytest.mark.parametrize(
    "variant",
    [
        "fairseq",
        "fairseq-learned",
        "indictrans2",
        "indictrans2-distilled",
        "indictrans2:hub",
        "indictrans2-distilled:hub",
    ],
)
@torch.no_grad()
def test_fairseq_family_matches_upstream(get_published, variant, tmp_path):
    published, model, dictionaries = get_published(variant.removesuffix(":hub"))
    subword_paths = sorted([*published.glob("vocab/*"), *published.glob("*.model")])
    if variant.endswith(":hub"):
        convert_indictrans_layout(published, tmp_path / "hub", dictionaries)
        published = tmp_path / "hub"
    import_model(published, "en", "hi", tmp_path / "model", full_vocabulary=True, quantization="float32")

    def encode(side, text):
        tags = []
        if "indictrans2" in variant:  # in these sentences, word tokenization only separates punctuation and 's
            text, tags = (
                text.translate({ord(mark): f" {mark}" for mark in ".?।,'"}),
                ["eng_Latn", "hin_Deva"][2 * side :],
            )
        pieces = SentencePieceProcessor(model_file=str(subword_paths[side])).encode(text, out_type=str)
        return dictionaries[side].encode_line(" ".join(tags + pieces), add_if_not_exist=False).tolist()

    def compute_logits(source_ids, decoder_ids):
        return model(torch.tensor([source_ids]), torch.tensor([len(source_ids)]), torch.tensor([decoder_ids]))[0][0]

    pairs = [(encode(0, source), encode(1, target)) for source, target in TEST_PAIRS]
    check_parity(tmp_path / "model", pairs, compute_logits, [dictionary.symbols for dictionary in dictionaries], 2)
