"""The registered fairseq model computes what the upstream model does, and exports what it has learned."""

import ctranslate2
import pytest
import torch

from fairseq_indic import import_model
from fairseq_indic.data.pair_dataset import EncodedPairs, PairDataset
from fairseq_indic.errors import UserError
from fairseq_indic.models.pretrained import PretrainedSettings, PretrainedTransformer
from fairseq_indic.tasks.loading import setup_task
from tests.conversion.pretrained.tiny_models import PAIRS, T5_PROMPT

TEST_PAIRS = [
    (" ".join(source for source, _ in PAIRS[:6]), PAIRS[2][1]),
    (PAIRS[0][0], PAIRS[0][1] + " " + PAIRS[1][1]),
]
PROMPTS = {"marian": ">>hin<< ", "t5": T5_PROMPT, "mt5": T5_PROMPT, "byt5": T5_PROMPT}


def build_model(directory, lora_rank=0):
    task = setup_task(directory)
    return PretrainedTransformer.build_model(PretrainedSettings(None, str(directory), lora_rank), task).eval(), task


def build_batch(task, pipeline):
    """The first source is the longer one, so collation keeps the order. Each side has a padded row."""
    sources, targets = zip(*TEST_PAIRS, strict=True)
    pairs = EncodedPairs(pipeline.encode_source_block(sources)[0], pipeline.encode_target_block(targets))
    return PairDataset(pairs, task.tgt_dict).collater([0, 1])


def summarize_logits(logits, target_ids):
    """Return what is independent of the order of the vocabulary: the target's, the largest, and the log-partition."""
    logits = logits[: len(target_ids)]
    return torch.stack([logits[range(len(target_ids)), target_ids], logits.amax(1), logits.logsumexp(1)])


@pytest.mark.parametrize(
    "family",
    ["nllb", "m2m100", "marian", "t5", "mt5", "byt5", "fairseq-learned", "indictrans2", "indictrans2-distilled"],
)
@torch.no_grad()
def test_logits_match_upstream_in_a_padded_batch_and_incrementally(get_published, family, tmp_path):
    published, upstream, tokenizer = get_published(family)
    prefix = T5_PROMPT if family in ("mt5", "byt5") else None
    import_model(published, "en", "hi", tmp_path, source_prefix=prefix, full_vocabulary=True)
    model, task = build_model(tmp_path, lora_rank=2)
    batch = build_batch(task, task.pipeline)
    net_input = batch["net_input"]
    logits = model(**net_input)[0]
    for row, (source, target) in enumerate(TEST_PAIRS):
        source_ids, target_ids = (ids[ids != 1] for ids in (net_input["src_tokens"][row], batch["target"][row]))
        if isinstance(tokenizer, list):  # fairseq's dictionaries
            upstream_source, upstream_target = (
                torch.tensor([[theirs.index(ours[token_id]) for token_id in ids]])
                for theirs, ours, ids in zip(
                    tokenizer, (task.src_dict, task.tgt_dict), (source_ids, target_ids), strict=True
                )
            )
            expected = upstream(upstream_source, torch.tensor([len(source_ids)]), upstream_target.roll(1))[0]
        else:
            inputs = tokenizer(PROMPTS.get(family, "") + source, text_target=target, return_tensors="pt")
            expected, upstream_target = upstream(**inputs).logits, inputs["labels"]
        expected = summarize_logits(expected[0], upstream_target[0])
        torch.testing.assert_close(summarize_logits(logits[row], target_ids), expected, atol=2e-4, rtol=0)

    state, encoder_out, order = {}, model.encoder(net_input["src_tokens"]), torch.tensor([0, 1])
    for step in range(5):
        step_logits = model.decoder(net_input["prev_output_tokens"][order, : step + 1], encoder_out, state)[0][:, 0]
        if step < len(task.pipeline.target_prefix_ids):
            assert step_logits.softmax(1)[:, task.pipeline.target_prefix_ids[step]].tolist() == [1, 1]
        else:
            torch.testing.assert_close(step_logits, logits[order, step], atol=2e-4, rtol=0)
        order, swap = order.flip(0), torch.tensor([1, 0])
        model.decoder.reorder_incremental_state_scripting(state, swap)
        encoder_out = model.encoder.reorder_encoder_out(encoder_out, swap)


@pytest.mark.parametrize("family", ["nllb", "indictrans2"])
def test_lora_separates_a_new_language_from_the_related_one(get_published, family, tmp_path):
    base, language = tmp_path / "base", "mai"
    import_model(get_published(family)[0], "en", f"hi,{language}", base, related={language: "hi"})
    model, task = build_model(base, lora_rank=2)
    batches = [build_batch(task, task.pipeline.between("en", code)) for code in ("hi", language)]

    def compute_log_probabilities(batch):
        return model(**batch["net_input"])[0].log_softmax(2).gather(2, batch["target"][..., None])[1, 1:-1, 0]

    torch.testing.assert_close(*map(compute_log_probabilities, batches))
    assert model.state_dict() and all(".lora_" in name for name in model.state_dict())
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], 0.02)
    for _ in range(3):
        optimizer.zero_grad()
        (-compute_log_probabilities(batches[1]).sum()).backward()
        optimizer.step()
    related, expected = (compute_log_probabilities(batch).detach() for batch in batches)
    assert (expected - related).abs().max() > 0.02

    model.export_engine(tmp_path / "engine", task.pipeline, "float32")
    source_ids, target_ids = batches[1]["net_input"]["src_tokens"][1], batches[1]["target"][1]
    tokens = [[task.src_dict[i] for i in source_ids if i != 1]], [[task.tgt_dict[i] for i in target_ids[:-1]]]
    (result,) = ctranslate2.Translator(str(tmp_path / "engine")).score_batch(*tokens)
    assert result.log_probs[1:-1] == pytest.approx(expected.tolist(), abs=0.02)


def test_base_model_must_be_imported(prepared):
    with pytest.raises(UserError, match="--base-model must be a MODEL from `fairseq-indic import`"):
        build_model(prepared())
