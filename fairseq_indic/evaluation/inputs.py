"""Reading sources, references and hypotheses from plain text, fairseq logs and WMT files, and aligning them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.evaluation.scores import check_sentence_lengths
from fairseq_indic.evaluation.wmt import Role, SegmentKey, is_wmt_format, parse_segments
from fairseq_indic.io.files import read_lines

_STDIN_PATH = Path("-")
_ROLE_NAMES = {"src": "source text", "ref": "references", "hyp": "translations"}
_LOG_HYPOTHESIS = re.compile(r"\n[HD]-\d+\t")
_LOG_LINE = re.compile(r"^([STHD])-(\d{1,18})\t(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Text:
    """The sentences of a source, a reference set or a system."""

    name: str
    sentences: list[str]
    keys: list[SegmentKey] | None = None  # only in WMT formats


def read_content(path: Path, encoding: str) -> str:
    """Read `path`, or standard input for `-`, into one string in which every line ends with a line feed."""
    return "\n".join([*read_lines(None if path == _STDIN_PATH else path, encoding), ""])


def read_texts(path: Path, role: Role, encoding: str = "utf-8") -> list[Text]:
    """Read a file whose format is detected from its content.

    Args:
        path: Plain text, a fairseq log or a WMT file. `-` is standard input.
        role: Which sentences to take from a log or a WMT file.
        encoding: The file's encoding.

    Returns:
        One text, or one per reference set or system of a WMT file.
    """
    content = read_content(path, encoding)
    if is_wmt_format(content):
        texts = _parse_wmt_texts(content, path, role)
    elif _LOG_HYPOTHESIS.search(f"\n{content}"):
        texts = _parse_fairseq_log(content, path, role)
    else:
        texts = [Text(str(path), content.split("\n")[:-1])]
    if not texts:
        raise UserError(f"{path} contains no {_ROLE_NAMES[role]}. Check the path.")
    for text in texts:
        check_sentence_lengths(text.sentences, text.name)
    return texts


def abbreviate_list(items: Sequence[object]) -> str:
    """Join the first five `items` for an error message."""
    return ", ".join(map(str, items[:5])) + (", ..." if len(items) > 5 else "")


def _parse_wmt_texts(content: str, path: Path, role: Role) -> list[Text]:
    segments = parse_segments(content, path)
    # References may omit segments, such as those of test suites. The source has every key.
    defaults = {key: "" for source in segments["src"].values() for key in source} if role == "ref" else {}
    texts = []
    for author, sentences in segments[role].items():
        sentences = defaults | sentences
        name = f"{path}:{author}" if len(segments[role]) > 1 else str(path)
        texts.append(Text(name, list(sentences.values()), list(sentences)))
    return texts


def _parse_fairseq_log(content: str, path: Path, role: Role) -> list[Text]:
    """Restore the input order: fairseq-generate prints sentences by length, with the best hypothesis first."""
    lines = [(prefix, int(sentence_id), fields) for prefix, sentence_id, fields in _LOG_LINE.findall(content)]
    line_counts = Counter((prefix, sentence_id) for prefix, sentence_id, _ in lines if prefix in "ST")
    if repeated_ids := [sentence_id for (_, sentence_id), count in line_counts.items() if count > 1]:
        raise UserError(
            f"{path} contains more than one run: sentence {repeated_ids[0]} occurs twice. Use one file per run."
        )
    role_prefix = {"src": "S", "ref": "T", "hyp": "D" if any(line[0] == "D" for line in lines) else "H"}[role]
    sentences: dict[int, str] = {}
    for prefix, sentence_id, fields in lines:
        if prefix == role_prefix:
            sentences.setdefault(sentence_id, fields.partition("\t")[2] if role == "hyp" else fields)
    if not sentences:
        return []
    sentence_count = max(sentence_id for _, sentence_id, _ in lines) + 1
    if len(sentences) < sentence_count:
        missing_ids = [index for index in range(min(sentence_count, len(sentences) + 6)) if index not in sentences]
        raise UserError(
            f"{path} has {len(sentences):,} sentences of at least {sentence_count:,}: it lacks "
            f"{abbreviate_list(missing_ids)} (0-based). Generate again without --skip-invalid-size-inputs-valid-test, "
            "with --required-batch-size-multiple 1, and concatenate the logs of all shards."
        )
    return [Text(str(path), [sentences[index] for index in range(sentence_count)])]


def align_segments(references: Sequence[Text], others: Sequence[Text]) -> list[Text]:
    """Return `references` and then `others`, with the same segments in the same order.

    Texts with keys are matched by key, and segments without a reference are dropped. Plain text is matched by line.

    Raises:
        UserError: A text lacks a segment, or the line counts differ.
    """
    texts = [*references, *others]
    keyed_texts = [text for text in references if text.keys] or [text for text in others if text.keys][:1]
    if not keyed_texts:
        # Trailing blank lines are ignored only if no other file has text at those lines.
        longest_text = max(texts, key=_get_trimmed_length)
        size = max(_get_trimmed_length(longest_text), min(len(text.sentences) for text in texts))
        for text in texts:
            if len(text.sentences) < size:
                raise _build_length_error(text, longest_text.name, len(longest_text.sentences))
        return [Text(text.name, text.sentences[:size]) for text in texts]

    keys = list(dict.fromkeys(key for text in keyed_texts for key in text.keys or ()))
    indexed_texts = [_index_by_key(text, keyed_texts[0].name, keys) for text in references]
    scored_keys = [key for key in keys if any(sentences.get(key) for sentences in indexed_texts)]
    for text in others:
        indexed_texts.append(sentences := _index_by_key(text, keyed_texts[0].name, keys, scored_keys))
        if missing_keys := [" #".join(key) for key in scored_keys if key not in sentences]:
            raise UserError(
                f"{text.name} has {len(scored_keys) - len(missing_keys):,} of the {len(scored_keys):,} sentences "
                f"in {references[0].name}. It lacks {abbreviate_list(missing_keys)}."
            )
    return [
        Text(text.name, [sentences.get(key, "") for key in scored_keys], scored_keys)
        for text, sentences in zip(texts, indexed_texts, strict=True)
    ]


def _index_by_key(text: Text, keyed_text_name: str, *key_lists: list[SegmentKey]) -> dict[SegmentKey, str]:
    """Map keys to sentences. Plain text uses the first of `key_lists` that matches its length."""
    if text.keys:
        return dict(zip(text.keys, text.sentences, strict=True))
    for keys in key_lists:
        if _get_trimmed_length(text) <= len(keys) <= len(text.sentences):
            return dict(zip(keys, text.sentences, strict=False))
    raise _build_length_error(text, keyed_text_name, len(key_lists[0]))


def _get_trimmed_length(text: Text) -> int:
    """Return the line count without trailing blank lines."""
    return next((size for size in range(len(text.sentences), 0, -1) if text.sentences[size - 1].strip()), 0)


def _build_length_error(text: Text, other_name: str, other_length: int) -> UserError:
    return UserError(
        f"{text.name} has {len(text.sentences):,} sentences and {other_name} has {other_length:,}. "
        "Each needs one line per sentence, in the same order."
    )
