"""Baseline steps before fairseq-preprocess: `python -m benchmarks.preparing_peer PREFIX OUT_PREFIX VOCAB_SIZE`."""

import sys
from itertools import islice
from pathlib import Path

from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
from indicnlp.tokenize.indic_tokenize import trivial_tokenize
from sacremoses import MosesPunctNormalizer, MosesTokenizer
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

SUBWORD_SAMPLE_SENTENCES = 100_000  # learning from every sentence, as is the default, would be slower


def main(prefix: str, output_prefix: str, vocab_size: int) -> None:
    punctuation, moses = MosesPunctNormalizer("en"), MosesTokenizer("en")
    hindi = IndicNormalizerFactory().get_normalizer("hi")
    tokenizers = {
        "en": lambda line: moses.tokenize(punctuation.normalize(line), return_str=True, escape=False),
        "hi": lambda line: " ".join(trivial_tokenize(hindi.normalize(line), "hi")),
    }
    for language, tokenize in tokenizers.items():
        tokens = Path(f"{output_prefix}.tokens.{language}")
        with Path(f"{prefix}.{language}").open(encoding="utf-8") as raw, tokens.open("w", encoding="utf-8") as file:
            file.writelines(tokenize(line.strip()) + "\n" for line in raw)
        SentencePieceTrainer.train(
            input=str(tokens),
            model_prefix=f"{output_prefix}.{language}",
            model_type="bpe",
            vocab_size=vocab_size,
            input_sentence_size=SUBWORD_SAMPLE_SENTENCES,
            num_threads=1,
            minloglevel=2,
        )
        subwords = SentencePieceProcessor(model_file=f"{output_prefix}.{language}.model")
        with (
            tokens.open(encoding="utf-8") as lines,
            Path(f"{output_prefix}.{language}").open("w", encoding="utf-8") as file,
        ):
            while block := list(islice(lines, 10_000)):
                file.writelines(
                    " ".join(pieces) + "\n" for pieces in subwords.encode(block, out_type=str, num_threads=1)
                )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
