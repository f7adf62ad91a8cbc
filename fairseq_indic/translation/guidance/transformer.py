"""The forward pass of an exported `indic_transformer` in NumPy. CTranslate2's search accepts no external scores."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fairseq_indic.formats.ctranslate2_weights import read_ctranslate2_variables
from fairseq_indic.text.tokenization import BUNDLE_SHIFT, TOKEN_MASK

_FIRST_ATTENTION = "decoder/layer_0/self_attention"
_LAYER_NORM_EPSILON = np.float32(1e-5)


@dataclass
class DecoderState:
    """The cached keys and values of each decoder layer. Every sentence has the same number of hypotheses."""

    padding_bias: np.ndarray  # [sentence, 1, 1, source position]: -inf at padding, and 0 elsewhere
    encoder_attn_kv: list[np.ndarray]  # [2, sentence, head, source position, head_dim]
    self_attn_kv: list[np.ndarray] = field(default_factory=list)  # [2, sentence * beam, head, step, head_dim]

    def reorder(self, sentence_indices: np.ndarray, hypothesis_indices: np.ndarray) -> None:
        """Keep the sentences at the ascending `sentence_indices`, and the hypotheses at `hypothesis_indices`."""
        if len(sentence_indices) < len(self.padding_bias):
            self.padding_bias = self.padding_bias[sentence_indices]
            self.encoder_attn_kv = [kv.take(sentence_indices, 1) for kv in self.encoder_attn_kv]
        self.self_attn_kv = [kv.take(hypothesis_indices, 1) for kv in self.self_attn_kv]


class NumpyTransformer:
    """Computes in float32 with the weights in the model.bin at `path`. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self._data = path.read_bytes()  # now, because a later run may replace the file while this model is served

    @cached_property
    def _variables(self) -> dict[str, np.ndarray]:
        return read_ctranslate2_variables(self._data)

    @cached_property
    def _head_shape(self) -> tuple[int, int]:
        return int(self._variables["decoder/num_heads"]), int(self._variables[f"{_FIRST_ATTENTION}/head_dim"])

    @cached_property
    def _rotary_frequencies(self) -> np.ndarray | None:
        base, head_dim = self._variables.get(f"{_FIRST_ATTENTION}/rotary_base"), self._head_shape[1]
        return None if base is None else base ** -(np.arange(0, head_dim, 2) / head_dim)

    def encode(self, source_ids: np.ndarray, token_mask: np.ndarray) -> DecoderState:
        """Run the encoder on the factored `source_ids`, [sentence, position]. `token_mask` is false at padding."""
        x = self._variables["encoder/embeddings_0/weight"][source_ids & TOKEN_MASK]
        if (bundle_embeddings := self._variables.get("encoder/embeddings_1/weight")) is not None:
            x += bundle_embeddings[source_ids >> BUNDLE_SHIFT]
        positions = np.arange(source_ids.shape[1])
        padding_bias = np.where(token_mask, np.float32(0), -np.inf)[:, None, None]
        x = self._add_positions(x, positions)
        for layer in self._list_layers("encoder"):
            queries, keys, values = self._project_self_attention(x, layer, positions)
            context = _compute_attention_weights(queries, keys, padding_bias) @ values
            x += self._project(_merge_heads(context), f"{layer}/self_attention/linear_1")
            x += self._run_ffn(x, layer)
        x = self._normalize(x, "encoder")
        projections = (self._project(x, f"{layer}/attention/linear_1") for layer in self._list_layers("decoder"))
        return DecoderState(padding_bias, [self._split_heads(kv).copy() for kv in projections])

    def decode_step(self, token_ids: np.ndarray, position: int, state: DecoderState) -> tuple[np.ndarray, np.ndarray]:
        """Feed the decoder `token_ids`, [sentence, beam], at `position`, and extend `state`.

        Returns:
            The next token's logits, [sentence, beam, vocab_size], and the last layer's attention averaged
            over its heads, [sentence, beam, source position].
        """
        positions = np.array([position])
        x = self._add_positions(self._variables["decoder/embeddings/weight"][token_ids.reshape(-1, 1)], positions)
        for index, layer in enumerate(self._list_layers("decoder")):
            qkv = self._project_self_attention(x, layer, positions)
            if position:
                state.self_attn_kv[index] = np.concatenate([state.self_attn_kv[index], qkv[1:]], 3)
            else:
                state.self_attn_kv.append(qkv[1:])
            keys, values = state.self_attn_kv[index]
            context = _compute_attention_weights(qkv[0], keys) @ values
            x += self._project(_merge_heads(context), f"{layer}/self_attention/linear_1")

            queries = self._project(self._normalize(x, f"{layer}/attention"), f"{layer}/attention/linear_0")
            queries = self._split_heads(queries.reshape(*token_ids.shape, -1))[0]  # [sentence, head, beam, head_dim]
            keys, values = state.encoder_attn_kv[index]
            attention = _compute_attention_weights(queries, keys, state.padding_bias)
            x += self._project(_merge_heads(attention @ values), f"{layer}/attention/linear_2").reshape(x.shape)
            x += self._run_ffn(x, layer)
        logits = self._project(self._normalize(x, "decoder"), "decoder/projection").reshape(*token_ids.shape, -1)
        return logits, attention.mean(1)

    def _list_layers(self, stack: str) -> list[str]:
        layers: list[str] = []
        while f"{stack}/layer_{len(layers)}/ffn/linear_0/weight" in self._variables:
            layers.append(f"{stack}/layer_{len(layers)}")
        return layers

    def _add_positions(self, embeddings: np.ndarray, positions: np.ndarray) -> np.ndarray:
        embeddings *= embeddings.shape[-1] ** 0.5
        if self._rotary_frequencies is None:
            embeddings += self._variables["encoder/position_encodings/encodings"][positions]
        return embeddings

    def _project_self_attention(self, x: np.ndarray, layer: str, positions: np.ndarray) -> np.ndarray:
        """Return the queries, keys and values as [3, sentence, head, position, head_dim]."""
        scope = f"{layer}/self_attention"
        qkv = self._split_heads(self._project(self._normalize(x, scope), f"{scope}/linear_0"))
        if (frequencies := self._rotary_frequencies) is not None:
            qkv[:2].view(np.complex64)[:] *= np.exp(1j * np.outer(positions, frequencies)).astype(np.complex64)
        return qkv

    def _run_ffn(self, x: np.ndarray, layer: str) -> np.ndarray:
        hidden = self._project(self._normalize(x, f"{layer}/ffn"), f"{layer}/ffn/linear_0")
        return self._project(np.maximum(hidden, 0, out=hidden), f"{layer}/ffn/linear_1")

    def _project(self, x: np.ndarray, scope: str) -> np.ndarray:
        return (x.reshape(-1, x.shape[-1]) @ self._variables[f"{scope}/weight"].T).reshape(*x.shape[:-1], -1)

    def _normalize(self, x: np.ndarray, scope: str) -> np.ndarray:
        x = x - x.mean(-1, keepdims=True)
        x /= np.sqrt(np.vecdot(x, x)[..., None] / x.shape[-1] + _LAYER_NORM_EPSILON)
        x *= self._variables[f"{scope}/layer_norm/gamma"]
        x += self._variables[f"{scope}/layer_norm/beta"]
        return x

    def _split_heads(self, x: np.ndarray) -> np.ndarray:
        """View [sentence, position, n * heads * head_dim] as [n, sentence, head, position, head_dim]."""
        return x.reshape(*x.shape[:2], -1, *self._head_shape).transpose(2, 0, 3, 1, 4)


def _merge_heads(x: np.ndarray) -> np.ndarray:
    return x.transpose(0, 2, 1, 3).reshape(len(x), x.shape[2], -1)


def _compute_attention_weights(queries: np.ndarray, keys: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
    scores = queries @ keys.mT * queries.shape[-1] ** -0.5 + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return weights
