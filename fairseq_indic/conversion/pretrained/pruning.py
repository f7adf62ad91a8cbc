"""Reducing a published vocabulary to the requested scripts, and giving the special tokens fairseq's ids."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairseq_indic.conversion.pretrained.families import PublishedModel, RowIndices
from fairseq_indic.formats.transformer_weights import STACKS, TransformerWeights
from fairseq_indic.pipeline.pretrained import CONTROL_TOKEN
from fairseq_indic.pipeline.vocabulary import BYTE_TOKENS, FAIRSEQ_SPECIAL_IDS, SPECIAL_TOKENS, WORD_START
from fairseq_indic.text.scripts import SCRIPTS, get_script

_ADDED_TOKEN_BIAS = -100.0  # so that a special token that the model lacked takes no probability from the others
_MAX_SPELLING_LENGTH = 2  # Latin tokens up to this length are always candidates, so that any word can be spelled
_BYTE_TOKENS = frozenset(BYTE_TOKENS)


def select_vocabulary(
    model: PublishedModel, scripts: Sequence[Collection[str | None]] | None, required_tokens: Mapping[str, str]
) -> tuple[TransformerWeights, list[list[str]]]:
    """Return the weights for a subset of the tokens, and the source's and the target's symbols.

    Args:
        model: The published model.
        scripts: The scripts of each side, where None is an unknown one. Tokens in Latin script, as in names and
            placeholders, are kept in addition. If `scripts` is None, every embedding is kept.
        required_tokens: The tags and prompts in use, each with the published token whose embedding it has.
    """
    architecture, tensors = model.weights.architecture, dict(model.weights.tensors)
    embeddings = [tensors[f"{stack}.embed_tokens.weight"] for stack in STACKS]
    is_shared = model.vocabularies[0] == model.vocabularies[1] and np.array_equal(embeddings[0], embeddings[1])
    if scripts and is_shared:  # one table is smaller than two that both contain the Latin tokens
        scripts = [{*scripts[0], *scripts[1]}] * 2
    selections = [
        _select_rows(vocabulary, len(embeddings[side]), scripts[side] if scripts else None, required_tokens)
        for side, vocabulary in enumerate(model.vocabularies)
    ]
    start_id = FAIRSEQ_SPECIAL_IDS.eos
    if model.start_row != selections[1]["</s>"]:
        start_id = 0
        for selection in selections[not is_shared :]:
            selection["<s>"] = model.start_row
    source_rows, target_rows = (list(selection.values()) for selection in selections)
    tensors["encoder.embed_tokens.weight"] = embeddings[0][source_rows]
    for name in {"decoder.embed_tokens.weight", "decoder.output_projection.weight"} & tensors.keys():
        is_same_table = is_shared and "embed" in name
        tensors[name] = tensors["encoder.embed_tokens.weight"] if is_same_table else tensors[name][target_rows]
    added_ids = [index for index, token in enumerate(SPECIAL_TOKENS) if token not in model.vocabularies[1]]
    if has_bias := architecture.output_bias or bool(added_ids):
        bias = tensors.get("decoder.output_projection.bias", np.zeros(len(embeddings[1]), np.float32))[target_rows]
        bias[added_ids] = _ADDED_TOKEN_BIAS
        tensors["decoder.output_projection.bias"] = bias
    architecture = replace(architecture, decoder_start_id=start_id, output_bias=has_bias)
    return TransformerWeights(architecture, tensors), [list(selection) for selection in selections]


def _select_rows(
    vocabulary: RowIndices, row_count: int, scripts: Collection[str | None] | None, required_tokens: Mapping[str, str]
) -> RowIndices:
    selection = {token: vocabulary.get(token, vocabulary["<unk>"]) for token in SPECIAL_TOKENS}
    # With a shortlist, CTranslate2 forces the wrong token unless the tag has the same index among the candidates of
    # every batch. So the tags precede all other tokens.
    selection |= {token: vocabulary[copied] for token, copied in required_tokens.items() if copied in vocabulary}
    # A fairseq dictionary cannot store white space, which no tokenizer here produces.
    tokens_by_row = {row: token for token, row in vocabulary.items() if token.split() == [token]}
    if scripts is None:
        selection |= {tokens_by_row.get(row, f"<unused_row_{row}>"): row for row in range(row_count)}
    else:
        allowed_scripts = {None, "Latn", *scripts}
        keeps_every_script = not set(SCRIPTS).issuperset(scripts)
        selection |= {
            token: row
            for row, token in sorted(tokens_by_row.items())
            if not CONTROL_TOKEN.fullmatch(token)
            and (keeps_every_script or allowed_scripts.issuperset(map(get_script, token)))
        }
    return selection


def write_copy_shortlist(
    source_symbols: Sequence[str], target_symbols: Sequence[str], target_scripts: Collection[str | None], path: Path
) -> None:
    """Write CTranslate2's vmap.txt for targets that are not in Latin script.

    Most of a multilingual vocabulary is Latin, and occurs in such output only where it copies the source. So a long
    Latin token is a candidate only if the source has it, in any casing, or a token that contains it.

    Args:
        source_symbols: The source vocabulary.
        target_symbols: The target vocabulary.
        target_scripts: Tokens in these scripts are always candidates.
        path: The output file.
    """
    constant_tokens, copies = [], defaultdict(list)
    allowed_scripts = {None, "Latn", *target_scripts}
    for token in target_symbols:
        scripts, key = set(map(get_script, token)), _get_copy_key(token)
        is_special = token in _BYTE_TOKENS or CONTROL_TOKEN.fullmatch(token)
        if scripts - {None} == {"Latn"} and len(key) > _MAX_SPELLING_LENGTH and not is_special:
            copies[key].append(token)
        elif scripts <= allowed_scripts:
            constant_tokens.append(token)
    lines = [f"\t{' '.join(constant_tokens)}\n"]
    for token in source_symbols:
        key = _get_copy_key(token)
        ranges = ((start, end) for end in range(len(key) + 1) for start in range(end - _MAX_SPELLING_LENGTH))
        keys = [key] if key in copies else dict.fromkeys(key[start:end] for start, end in ranges)
        if not CONTROL_TOKEN.fullmatch(token) and (tokens := [copy for key in keys for copy in copies.get(key, ())]):
            lines.append(f"{token}\t{' '.join(tokens)}\n")
    path.write_bytes("".join(lines).encode())


def _get_copy_key(token: str) -> str:
    return token.lstrip(WORD_START).lower()
