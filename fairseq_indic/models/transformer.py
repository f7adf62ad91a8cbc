"""The model `indic_transformer`: its flags, its architectures and its conversion to CTranslate2."""

__lazy_modules__ = ["ctranslate2.specs", "ctranslate2.specs.common_spec"]

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from ctranslate2.specs import TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec
from ctranslate2.specs.common_spec import EmbeddingsMerge
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.models import register_model

from fairseq_indic.errors import UserError
from fairseq_indic.models.base import PackedModel, check_model_settings, register_architectures
from fairseq_indic.modules.embedding import ROTARY_BASE, FactoredEmbedding, LexicalEmbedding, build_sinusoidal_table
from fairseq_indic.modules.lora import add_lora_adapters, merge_adapters
from fairseq_indic.modules.transformer import (
    TransformerDecoder,
    TransformerEncoder,
    TransformerLayerConfig,
    TransformerStack,
    initialize_copy_path,
)

POSITION_CHOICES: Any = ChoiceEnum(["sinusoidal", "rotary"])


@dataclass
class TransformerSettings(FairseqDataclass):
    encoder_layers: int = field(default=3, metadata={"help": "number of encoder layers"})
    decoder_layers: int = field(default=3, metadata={"help": "number of decoder layers"})
    embed_dim: int = field(default=256, metadata={"help": "embedding and model dimension"})
    ffn_dim: int = field(default=1024, metadata={"help": "hidden dimension of the feed-forward sublayers"})
    attention_heads: int = field(default=4, metadata={"help": "number of attention heads"})
    head_dim: int = field(default=0, metadata={"help": "dimension of a head; 0 is embed-dim / attention-heads"})
    positions: POSITION_CHOICES = field(default="sinusoidal", metadata={"help": "type of position encoding"})
    dropout: float = field(default=0.1, metadata={"help": "dropout probability for embeddings and sublayer outputs"})
    word_dropout: float = field(default=0.0, metadata={"help": "probability of zeroing a source or target embedding"})
    share_all_embeddings: bool = field(default=False, metadata={"help": "tie source and target embeddings"})
    lexical_embeddings: bool = field(default=False, metadata={"help": "add translations' embeddings to source ones"})
    lora_rank: int = field(default=0, metadata={"help": "train only LoRA adapters of this rank; 0 trains all weights"})

    def build_layer_config(self) -> TransformerLayerConfig:
        sizes = ("encoder_layers", "decoder_layers", "embed_dim", "ffn_dim", "attention_heads")
        check_model_settings(self, sizes, dropouts=("dropout", "word_dropout"))
        if not self.head_dim and self.embed_dim % self.attention_heads:
            raise UserError(
                f"--embed-dim must be a multiple of --attention-heads ({self.attention_heads}), but is "
                f"{self.embed_dim}. Change either, or set --head-dim."
            )
        head_dim = self.head_dim or self.embed_dim // self.attention_heads
        rotary = str(self.positions) == "rotary"
        if rotary and head_dim % 2:
            raise UserError(f"--head-dim must be even for --positions rotary, but is {head_dim}.")
        return TransformerLayerConfig(
            self.embed_dim, self.ffn_dim, self.attention_heads, head_dim, rotary, self.dropout, self.word_dropout
        )


@register_model("indic_transformer", dataclass=TransformerSettings)
class IndicTransformer(PackedModel):
    settings_class = TransformerSettings
    engine = "ctranslate2"
    supports_output_subset = True
    renamed_keys: ClassVar = {
        "before_self_attention": "self_attn_layer_norm",
        "before_source_attention": "encoder_attn_layer_norm",
        "before_feed_forward": "ffn_layer_norm",
        "last": "layer_norm",
        "self_attention": "self_attn",
        "source_attention": "encoder_attn",
        "query_key_value": "qkv_proj",
        "key_value": "kv_proj",
        "query": "q_proj",
        "output": "out_proj",
        "feed_forward.expand": "fc1",
        "feed_forward.contract": "fc2",
        "translations": "translation_ids",
        "shares": "translation_weights",
    }

    @property
    def rotary(self) -> bool:
        return self.encoder.stack.config.rotary

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> Self:
        settings = cls.read_settings(cfg)
        config, src_dict, tgt_dict = settings.build_layer_config(), task.source_dictionary, task.target_dictionary
        target_embedding, bundles = FactoredEmbedding(tgt_dict, config.embed_dim), getattr(task, "feature_bundles", ())
        if settings.lexical_embeddings and not settings.share_all_embeddings:
            source_embedding: FactoredEmbedding = LexicalEmbedding(src_dict, target_embedding, bundles)
        else:
            source_embedding = FactoredEmbedding(src_dict, config.embed_dim, bundles)
        if settings.share_all_embeddings:
            if src_dict != tgt_dict:
                raise UserError("--share-all-embeddings needs DATA from `prepare --joint-vocabulary`.")
            target_embedding.tokens = source_embedding.tokens
        encoder_stack = TransformerStack(source_embedding, config, settings.encoder_layers, is_decoder=False)
        decoder_stack = TransformerStack(target_embedding, config, settings.decoder_layers, is_decoder=True)
        if isinstance(source_embedding, LexicalEmbedding):
            initialize_copy_path(encoder_stack, decoder_stack)
        model = cls(TransformerEncoder(src_dict, encoder_stack), TransformerDecoder(tgt_dict, decoder_stack))
        add_lora_adapters(model, settings.lora_rank)
        return model

    def export_engine(self, directory: Path, pipeline: Any, quantization: str) -> None:
        """Convert to CTranslate2, whose own converter supports only fairseq's stock models. See `ExportableModel`."""
        merge_adapters(self)
        encoder, decoder = self.encoder.stack, self.decoder.stack
        config, has_factors = encoder.config, encoder.embedding.features is not None
        options: dict[str, Any] = {"num_heads": config.num_heads, "head_dim": config.head_dim}
        if config.rotary:  # a rotary_dim of 0 rotates the whole head
            options |= {"rotary_dim": 0, "rotary_interleave": True, "rotary_base": ROTARY_BASE}
        encoder_spec = TransformerEncoderSpec(
            len(encoder.layers), num_source_embeddings=1 + has_factors, embeddings_merge=EmbeddingsMerge.ADD, **options
        )
        decoder_spec = TransformerDecoderSpec(len(decoder.layers), alignment_heads=config.num_heads, **options)
        spec = TransformerSpec(encoder_spec, decoder_spec)
        token_ids = torch.arange(len(pipeline.source_symbols))
        encoder_spec.embeddings[0].weight = _to_float32_array(encoder.embedding.embed_tokens(token_ids))
        spec.register_source_vocabulary(pipeline.source_symbols)
        if has_factors:
            bundle_ids = torch.arange(len(pipeline.feature_bundles))
            encoder_spec.embeddings[1].weight = _to_float32_array(encoder.embedding.embed_bundles(bundle_ids))
            spec.register_source_vocabulary(list(map(str, bundle_ids.tolist())))
        target_weight = _to_float32_array(decoder.embedding.tokens.weight)
        decoder_spec.embeddings.weight = decoder_spec.projection.weight = target_weight
        spec.register_target_vocabulary(pipeline.target_symbols)
        _set_stack_weights(encoder_spec, encoder)
        _set_stack_weights(decoder_spec, decoder)
        spec.config.decoder_start_token = self.decoder.dictionary.eos_word
        spec.config.layer_norm_epsilon = decoder.layer_norm.eps
        spec.validate()
        spec.optimize(quantization)
        directory.mkdir()
        spec.save(str(directory))


def _set_stack_weights(spec: Any, stack: TransformerStack) -> None:
    if hasattr(spec, "position_encodings"):
        # The encoder spec has this table even with rotary positions, and defaults to sinusoids unless it is zeroed.
        table = build_sinusoidal_table(stack.config.embed_dim, torch.device("cpu"))
        spec.position_encodings.encodings = _to_float32_array(table) * (not stack.config.rotary)
    _set_layer_norm_weights(spec.layer_norm, stack.layer_norm)
    for layer_spec, layer in zip(spec.layer, stack.layers, strict=True):
        _set_layer_norm_weights(layer_spec.self_attention.layer_norm, layer.self_attn_layer_norm)
        _set_linear_weights(layer_spec.self_attention.linear, layer.self_attn.qkv_proj, layer.self_attn.out_proj)
        _set_layer_norm_weights(layer_spec.ffn.layer_norm, layer.ffn_layer_norm)
        _set_linear_weights([layer_spec.ffn.linear_0, layer_spec.ffn.linear_1], layer.fc1, layer.fc2)
        if attn := getattr(layer, "encoder_attn", None):
            _set_layer_norm_weights(layer_spec.attention.layer_norm, layer.encoder_attn_layer_norm)
            _set_linear_weights(layer_spec.attention.linear, attn.q_proj, attn.kv_proj, attn.out_proj)


def _set_layer_norm_weights(spec: Any, layer_norm: torch.nn.LayerNorm) -> None:
    spec.gamma, spec.beta = _to_float32_array(layer_norm.weight), _to_float32_array(layer_norm.bias)


def _set_linear_weights(specs: list[Any], *projections: Any) -> None:
    for spec, projection in zip(specs, projections, strict=True):
        spec.weight = _to_float32_array(projection.weight)


def _to_float32_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


register_architectures(
    "indic_transformer",
    TransformerSettings,
    {
        "indic_transformer_small": {},
        "indtrl": {"encoder_layers": 8, "decoder_layers": 8, "ffn_dim": 2048, "attention_heads": 8, "head_dim": 64},
    },
)
