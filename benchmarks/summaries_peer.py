"""The sumy baselines, without importing fairseq_indic: python -m benchmarks.summaries_peer METHOD FILE_OF_SENTENCES"""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

SUMY_MODULES = {"Luhn": "luhn", "LexRank": "lex_rank", "TextRank": "text_rank", "SumBasic": "sum_basic"}


class RegexTokenizer:
    """Replaces sumy's tokenizer, which requires an NLTK download."""

    to_words = staticmethod(re.compile(r"[^\W\d_][\w'-]*").findall)


def build_sumy_summarizer(name: str) -> Callable[[list[str], int], list[str]]:
    from sumy.models.dom import ObjectDocumentModel, Paragraph, Sentence
    from sumy.nlp.stemmers import Stemmer
    from sumy.utils import get_stop_words

    summarizer = getattr(import_module(f"sumy.summarizers.{SUMY_MODULES[name]}"), f"{name}Summarizer")(
        Stemmer("english")
    )
    summarizer.stop_words = get_stop_words("english")

    def summarize(sentences: list[str], count: int) -> list[str]:
        document = ObjectDocumentModel([Paragraph([Sentence(sentence, RegexTokenizer) for sentence in sentences])])
        return list(map(str, summarizer(document, count)))

    return summarize


if __name__ == "__main__":
    print(*build_sumy_summarizer(sys.argv[1])(Path(sys.argv[2]).read_text(encoding="utf-8").splitlines(), 3), sep="\n")
