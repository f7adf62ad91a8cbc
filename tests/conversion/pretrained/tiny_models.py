"""Tiny random models of each family, built and saved by the upstream code: transformers or fairseq."""

import argparse
import io
import json
import math
from collections import Counter
from functools import cache

import torch
from safetensors.torch import save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from fairseq_indic.demo.phrasebook import make_pairs

PAIRS = make_pairs(150)
ENGLISH, HINDI = ([pair[side] for pair in PAIRS] for side in (0, 1))
TELUGU = [text.translate({code: code + 0x300 for code in range(0x900, 0x964)}) for text in HINDI]
OTHER_TEXT = ["мама мыла раму 0123456789 # [ ] < ID > X , . ' translate English to Hindi:"] * 20
LAYERS = {"encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
BART_SIZES = {"d_model": 16, "encoder_ffn_dim": 24, "decoder_ffn_dim": 32, **LAYERS}
T5_SIZES = {"d_model": 16, "d_kv": 6, "d_ff": 24, "num_layers": 2, "num_decoder_layers": 1, "num_heads": 2}
NLLB_TAGS = ["eng_Latn", "hin_Deva", "kas_Arab", "kas_Deva", "rus_Cyrl", "tel_Telu"]
T5_PROMPT = "translate English to Hindi: "


@cache
def train_sentencepiece(languages, model_type="bpe", **options):
    texts = {"en": ENGLISH, "hi": HINDI, "te": TELUGU}
    sentences, model = [text for code in languages.split() for text in texts[code]] + OTHER_TEXT, io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences), model_writer=model, model_type=model_type, character_coverage=1,
        vocab_size=60 + 120 * len(languages.split()), hard_vocab_limit=False, num_threads=1, minloglevel=2, **options,
    )  # fmt: skip
    return model.getvalue()


def write_sentencepiece(path, languages, **options):
    """Return the pieces, without the three special ones."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(train_sentencepiece(languages, **options))
    processor = SentencePieceProcessor(model_file=str(path))
    return list(map(processor.id_to_piece, range(3, len(processor))))


def write_vocabulary(path, tokens):
    path.write_text(json.dumps({token: row for row, token in enumerate(dict.fromkeys(tokens))}))


def randomize_parameters(model):
    """The default biases and norms are constant, and would hide a swapped tensor."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            is_sinusoidal = "embed_positions" in name and "Learned" not in str(model)
            if not is_sinusoidal and "version" not in name:
                scale = (
                    0.3 if tensor.ndim == 1 or "embed" in name or "shared" in name else 2 / math.sqrt(tensor.size(1))
                )
                tensor.copy_(scale * torch.randn(tensor.shape, generator=generator) + ("norm.weight" in name))
    return model.eval()


def build_transformers_model(family, directory):
    """Save a model of `family` in `directory`, and return it with its tokenizer, set for English to Hindi."""
    import transformers

    directory.mkdir(parents=True, exist_ok=True)
    if family == "marian":
        pieces = write_sentencepiece(directory / "source.spm", "en")
        pieces += write_sentencepiece(directory / "target.spm", "hi te")
        write_vocabulary(directory / "vocab.json", ["</s>", "<unk>", ">>hin<<", ">>tel<<", *pieces, "<pad>"])
        files = (str(directory / name) for name in ("source.spm", "target.spm", "vocab.json"))
        tokenizer = transformers.MarianTokenizer(*files, source_lang="en", target_lang="mul")
        special_ids = dict.fromkeys(("pad_token_id", "decoder_start_token_id"), tokenizer.pad_token_id)
        options = {"activation_function": "swish", "scale_embedding": True, "forced_eos_token_id": None, **special_ids}
        config = transformers.MarianConfig(vocab_size=len(tokenizer), eos_token_id=0, **options, **BART_SIZES)
    elif family in ("nllb", "m2m100"):
        pieces = write_sentencepiece(directory / "sentencepiece.bpe.model", "en hi te")
        if family == "nllb":
            tokenizer = transformers.NllbTokenizer.from_pretrained(
                directory, src_lang="eng_Latn", tgt_lang="hin_Deva", extra_special_tokens=NLLB_TAGS
            )
        else:
            write_vocabulary(directory / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
            files = (str(directory / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
            tokenizer = transformers.M2M100Tokenizer(*files, src_lang="en", tgt_lang="hi")
        config = transformers.M2M100Config(vocab_size=len(pieces) + 212, **BART_SIZES)
    else:
        if family == "byt5":
            tokenizer = transformers.ByT5Tokenizer()
        else:
            special_ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
            write_sentencepiece(directory / "spiece.model", "en hi te", model_type="unigram", **special_ids)
            tokenizer = transformers.T5Tokenizer.from_pretrained(directory, extra_ids=4)
        options = {"vocab_size": len(tokenizer) + 3, "decoder_start_token_id": 0, **T5_SIZES}
        if family == "t5":
            options["task_specific_params"] = {"translation_en_to_hi": {"prefix": T5_PROMPT}}
        else:
            options |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config = (transformers.MT5Config if family == "mt5" else transformers.T5Config)(**options)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if family in ("mt5", "byt5"):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    randomize_parameters(model).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    if family == "mt5":  # as current releases of transformers save it
        (directory / "spiece.model").unlink()
    return model, tokenizer


def build_fairseq_model(directory, is_indictrans=False, **arguments):
    """Save fairseq's own Transformer in IndicTrans2's layout or a plain one, and return it with its dictionaries."""
    from fairseq.data import Dictionary
    from fairseq.models.transformer import TransformerModel

    dictionaries = []
    for code, side in (("en", "SRC"), ("hi", "TGT")):
        subword_path = directory / (f"vocab/model.{side}" if is_indictrans else f"spm.{code}.model")
        tags = ["eng_Latn", "hin_Deva", "tel_Telu", "urd_Arab"] * (is_indictrans and code == "en")
        dictionaries.append(dictionary := Dictionary())
        for token in Counter([*tags, *sorted(write_sentencepiece(subword_path, code))]):
            dictionary.add_symbol(token)
        dictionary.pad_to_multiple_(8)
        dictionary.save(str(directory / (f"final_bin/dict.{side}.txt" if is_indictrans else f"dict.{code}.txt")))
    sizes = {"encoder_embed_dim": 16, "encoder_ffn_embed_dim": 24, "decoder_ffn_embed_dim": 32, **LAYERS}
    languages = (
        {"source_lang": "SRC", "target_lang": "TGT"} if is_indictrans else {"source_lang": "en", "target_lang": "hi"}
    )
    args = argparse.Namespace(arch="transformer_base18L" if is_indictrans else "transformer", **sizes, **arguments)
    task = argparse.Namespace(source_dictionary=dictionaries[0], target_dictionary=dictionaries[1])
    model = randomize_parameters(TransformerModel.build_model(args, task))
    checkpoint_path = directory / "model" / "checkpoint_best.pt" if is_indictrans else directory / "checkpoint_best.pt"
    checkpoint_path.parent.mkdir(exist_ok=True)
    torch.save({"args": None, "cfg": {"model": args, "task": languages}, "model": model.state_dict()}, checkpoint_path)
    return model, dictionaries


def convert_indictrans_layout(fairseq_directory, directory, dictionaries):
    """Write the Hugging Face layout, as IndicTrans2's conversion script does, with remote code that must not run."""
    checkpoint = torch.load(fairseq_directory / "model/checkpoint_best.pt", weights_only=False)
    directory.mkdir()
    args = checkpoint["cfg"]["model"]
    tensors = {f"model.{name}": tensor.clone() for name, tensor in checkpoint["model"].items() if "version" not in name}
    output_weight = tensors.pop("model.decoder.output_projection.weight")
    if not args.share_decoder_input_output_embed:
        tensors["lm_head.weight"] = output_weight
    save_file(tensors, directory / "model.safetensors")
    config = {"model_type": "IndicTrans", "activation_function": args.activation_fn, "scale_embedding": True, **LAYERS}
    (directory / "config.json").write_text(json.dumps(config | {"auto_map": {"AutoConfig": "remote.Config"}}))
    (directory / "remote.py").write_text("raise SystemExit('remote code was run')")
    for side, dictionary in zip(("SRC", "TGT"), dictionaries, strict=True):
        write_vocabulary(directory / f"dict.{side}.json", dictionary.symbols)
        (directory / f"model.{side}").write_bytes((fairseq_directory / f"vocab/model.{side}").read_bytes())
