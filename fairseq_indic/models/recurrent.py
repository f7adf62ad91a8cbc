"""The model `indic_recurrent`: an RNN, GRU or LSTM encoder-decoder, with one architecture for each reproduced paper.

Each layer processes the whole sequence in one call, except in a decoder with Bahdanau attention.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import torch
from fairseq.data import Dictionary
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.models import FairseqEncoder, FairseqIncrementalDecoder, register_model
from torch import Tensor, nn

from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.models.base import PackedModel, check_model_settings, register_architectures
from fairseq_indic.modules.embedding import FactoredEmbedding
from fairseq_indic.modules.layers import Dropout, Linear, PackedLayout, get_compute_dtype, linear

CELL_CLASSES = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
CELL_CHOICES: Any = ChoiceEnum(list(CELL_CLASSES))
DIRECTION_CHOICES: Any = ChoiceEnum(["forward", "both"])
ATTENTION_CHOICES: Any = ChoiceEnum(["none", "luong", "bahdanau"])
type DecoderState = Tensor  # [layers, 2 for an LSTM or else 1, batch, hidden_size]


@dataclass
class RecurrentSettings(FairseqDataclass):
    cell: CELL_CHOICES = field(default="lstm", metadata={"help": "cell type; rnn is the Elman cell with tanh"})
    direction: DIRECTION_CHOICES = field(default="forward", metadata={"help": "both is a bidirectional encoder"})
    attention: ATTENTION_CHOICES = field(default="luong", metadata={"help": "type of encoder-decoder attention"})
    layers: int = field(default=2, metadata={"help": "number of layers in the encoder and in the decoder"})
    embed_dim: int = field(default=256, metadata={"help": "embedding dimension"})
    hidden_size: int = field(default=256, metadata={"help": "hidden size of a layer, per direction"})
    encoder_dropout: float = field(default=0.3, metadata={"help": "dropout for encoder embeddings and layer outputs"})
    decoder_dropout: float = field(default=0.3, metadata={"help": "dropout for decoder embeddings and layer outputs"})


class RecurrentEncoderOut(NamedTuple):
    states: Tensor  # [batch, length, output_dim]
    padding_mask: Tensor  # [batch, length]
    final_hiddens: Tensor  # [batch, layers, output_dim]


class RecurrentEncoder(FairseqEncoder):
    def __init__(self, dictionary: Dictionary, embedding: FactoredEmbedding, settings: RecurrentSettings) -> None:
        super().__init__(dictionary)
        cell_class, direction_count = CELL_CLASSES[str(settings.cell)], 2 if str(settings.direction) == "both" else 1
        self.embedding, self.dropout = embedding, Dropout(settings.encoder_dropout)
        self.output_dim = direction_count * settings.hidden_size
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(cell_class(input_dim, settings.hidden_size) for _ in range(direction_count))
            for input_dim in [settings.embed_dim] + [self.output_dim] * (settings.layers - 1)
        )

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> RecurrentEncoderOut:
        padding_mask = src_tokens == self.dictionary.pad()
        order = padding_mask.byte().argsort(dim=1, stable=True)  # right padding affects no token's state
        ids, padding_mask = src_tokens.gather(1, order).T, padding_mask.gather(1, order)
        length, batch_size = ids.shape
        last_positions, rows = (~padding_mask).sum(1) - 1, torch.arange(batch_size, device=ids.device)
        # Each sentence is reversed within its length, so that the backward direction is also right-padded.
        reversal = (last_positions - torch.arange(length, device=ids.device)[:, None]) % length * batch_size + rows

        def reverse_sequences(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, reversal.flatten()).view_as(x)

        x, final_hiddens = self.embedding.embed_scaled(ids), []  # [length, batch, embed_dim]
        for forward_rnn, *backward_rnns in self.layers:
            x = self.dropout(x.to(get_compute_dtype(x)))
            outputs = [forward_rnn(x)[0], *(rnn(reverse_sequences(x))[0] for rnn in backward_rnns)]
            final_hiddens.append(torch.cat([output[last_positions, rows] for output in outputs], 1))
            x = torch.cat([outputs[0], *map(reverse_sequences, outputs[1:])], 2)
        states = self.dropout(x).transpose(0, 1).contiguous()
        return RecurrentEncoderOut(states, padding_mask, torch.stack(final_hiddens, 1))

    def reorder_encoder_out(self, encoder_out: RecurrentEncoderOut, new_order: Tensor) -> RecurrentEncoderOut:
        return RecurrentEncoderOut(*(tensor.index_select(0, new_order) for tensor in encoder_out))

    def max_positions(self) -> int:
        return MAX_POSITIONS


class RecurrentDecoder(FairseqIncrementalDecoder):
    """Luong attention is applied after the recurrence, and Bahdanau attention before each step of it."""

    def __init__(
        self, dictionary: Dictionary, embedding: FactoredEmbedding, settings: RecurrentSettings, encoder_dim: int
    ) -> None:
        super().__init__(dictionary)
        embed_dim, hidden_size, cell = settings.embed_dim, settings.hidden_size, str(settings.cell)
        self.attention, self.state_count = str(settings.attention), 2 if cell == "lstm" else 1
        self.embedding, self.dropout = embedding, Dropout(settings.decoder_dropout)
        input_dims = [embed_dim] + [hidden_size] * (settings.layers - 1)
        self.bridges = nn.ModuleList(Linear(encoder_dim, self.state_count * hidden_size) for _ in input_dims)
        self.layers = nn.ModuleList(CELL_CLASSES[cell](input_dim, hidden_size) for input_dim in input_dims)
        if self.attention == "bahdanau":
            self.k_proj, self.q_proj = Linear(encoder_dim, hidden_size), Linear(hidden_size, hidden_size)
            self.energy, self.input_proj = Linear(hidden_size, 1), Linear(embed_dim + encoder_dim, embed_dim)
        elif self.attention == "luong":
            self.q_proj = Linear(hidden_size, encoder_dim)
        self.readout = Linear(hidden_size + encoder_dim * (self.attention != "none"), embed_dim)

    def forward_packed(
        self, prev_output_tokens: Tensor, layout: PackedLayout, encoder_out: RecurrentEncoderOut
    ) -> Tensor:
        features, _, _ = self._extract_features(prev_output_tokens, encoder_out, self._initialize_state(encoder_out))
        return self.output_layer(layout.pack(features))  # [tokens, vocab_size]

    def output_layer(self, features: Tensor) -> Tensor:
        return linear(self.dropout(self.readout(features).tanh()), self.embedding.tokens.weight)

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: RecurrentEncoderOut, incremental_state: dict | None = None
    ) -> tuple[Tensor, dict[str, Any]]:
        cache = {} if incremental_state is None else incremental_state
        tokens = prev_output_tokens[:, -1:] if cache else prev_output_tokens
        state = cache["state"] if cache else self._initialize_state(encoder_out)
        features, attn, cache["state"] = self._extract_features(tokens, encoder_out, state)
        return self.output_layer(features), {"attn": [attn]}

    def _initialize_state(self, encoder_out: RecurrentEncoderOut) -> DecoderState:
        hiddens = encoder_out.final_hiddens.unbind(1)
        states = [bridge(hidden).tanh() for bridge, hidden in zip(self.bridges, hiddens, strict=True)]
        return torch.stack(states).unflatten(2, (self.state_count, -1)).transpose(1, 2)

    def _extract_features(
        self, tokens: Tensor, encoder_out: RecurrentEncoderOut, state: DecoderState
    ) -> tuple[Tensor, Tensor | None, DecoderState]:
        """Return the features and the attention weights, each [batch, length, ...], and the final state."""
        x = self.embedding.embed_scaled(tokens.T)
        x = self.dropout(x.to(get_compute_dtype(x)))
        if self.attention == "bahdanau":
            keys, steps = self.k_proj(encoder_out.states), []
            for embedded in x:
                scores = self.energy((keys + self.q_proj(state[-1, 0])[:, None]).tanh()).mT
                context, attn = _compute_context(scores, encoder_out)
                step_input = self.input_proj(torch.cat([embedded, context[:, 0]], 1)).relu()
                output, state = self._run_layers(step_input[None], state)
                steps.append((torch.cat([output, context], 2), attn))
            features, attn = (torch.cat(tensors, 1) for tensors in zip(*steps, strict=True))
            return features, attn, state
        output, state = self._run_layers(x, state)
        if self.attention == "none":
            return output, None, state
        context, attn = _compute_context(self.q_proj(output) @ encoder_out.states.mT, encoder_out)
        return torch.cat([output, context], 2), attn, state

    def _run_layers(self, x: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """Map `x`, [length, batch, embed_dim], to [batch, length, hidden_size], and return the final state too."""
        is_lstm, final_states = self.state_count == 2, []
        for index, (layer, layer_state) in enumerate(zip(self.layers, state.contiguous(), strict=True)):
            x, layer_state = layer(self.dropout(x) if index else x, layer_state.split(1) if is_lstm else layer_state)
            final_states.append(torch.cat(layer_state) if is_lstm else layer_state)
        return x.transpose(0, 1), torch.stack(final_states)

    def reorder_incremental_state_scripting(self, incremental_state: dict, new_order: Tensor) -> None:
        incremental_state["state"] = incremental_state["state"].index_select(2, new_order)

    def max_positions(self) -> int:
        return MAX_POSITIONS


def _compute_context(scores: Tensor, encoder_out: RecurrentEncoderOut) -> tuple[Tensor, Tensor]:
    """Return the context vectors and the attention weights for `scores`, [batch, target length, source length]."""
    attn = scores.masked_fill(encoder_out.padding_mask[:, None], -torch.inf).softmax(2)
    return attn @ encoder_out.states, attn


@register_model("indic_recurrent", dataclass=RecurrentSettings)
class IndicRecurrent(PackedModel):
    settings_class = RecurrentSettings
    bfloat16_devices = ("cpu",)  # autocast may run cuDNN's RNNs in fp16, so a GPU uses fp16 with loss scaling
    renamed_keys: ClassVar = {"key": "k_proj", "query": "q_proj", "combine": "input_proj"}

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> Self:
        settings, src_dict, tgt_dict = cls.read_settings(cfg), task.source_dictionary, task.target_dictionary
        check_model_settings(settings, ("layers", "embed_dim", "hidden_size"), ("encoder_dropout", "decoder_dropout"))
        source_embedding = FactoredEmbedding(src_dict, settings.embed_dim, getattr(task, "feature_bundles", ()))
        encoder = RecurrentEncoder(src_dict, source_embedding, settings)
        target_embedding = FactoredEmbedding(tgt_dict, settings.embed_dim)
        return cls(encoder, RecurrentDecoder(tgt_dict, target_embedding, settings, encoder.output_dim))


register_architectures(
    "indic_recurrent",
    RecurrentSettings,
    {
        "rnn_2x500": {"cell": "rnn", "embed_dim": 500, "hidden_size": 500},
        "lstm_2x500": {"embed_dim": 500, "hidden_size": 500},
        "luong": {},
        "luong_no_attention": {"attention": "none"},
        "bilstm_cbow": {"direction": "both", "encoder_dropout": 0.2, "decoder_dropout": 0.6},
        "sun_tran": {
            "cell": "gru",
            "attention": "bahdanau",
            "layers": 1,
            "encoder_dropout": 0.1,
            "decoder_dropout": 0.1,
        },
    },
)
