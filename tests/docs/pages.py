"""The Markdown of the project, as code blocks, links and anchors."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ALL_PAGES = [
    *MANUAL,
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(page for directory in ("examples", "fairseq_indic", "tests") for page in (ROOT / directory).rglob("*.md")),
]


@dataclass(frozen=True)
class Block:
    location: str  # such as docs/text.md:12
    kind: str
    file: str | None  # from a fence such as ```toml file=rates.toml
    text: str


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


@cache
def _parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def _get_inline_tokens(page):
    return [child for token in _parse_tokens(page) for child in token.children or ()]


def find_blocks(page):
    blocks = []
    for token in _parse_tokens(page):
        if token.type in ("fence", "code_block"):
            kind, _, file = token.info.partition(" file=")
            blocks.append(Block(f"{get_page_name(page)}:{token.map[0] + 1}", kind, file or None, token.content))
    return blocks


def find_code_spans(page):
    return [token.content for token in _get_inline_tokens(page) if token.type == "code_inline"]


def find_links(page):
    tokens = (token for token in _get_inline_tokens(page) if token.type in ("link_open", "image"))
    return [token.attrs.get("href") or token.attrs["src"] for token in tokens]


def find_anchors(page):
    """Return the anchors that GitHub generates from the headings."""
    tokens = _parse_tokens(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{number}" if number else slug for slug, count in slugs.items() for number in range(count)}
