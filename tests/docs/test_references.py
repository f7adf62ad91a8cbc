"""Links resolve, and the API page lists the whole API."""

import re
from dataclasses import fields
from urllib.parse import unquote, urlsplit

import pytest

import fairseq_indic
from tests.docs.pages import ALL_PAGES, MANUAL, ROOT, find_anchors, find_code_spans, find_links, get_page_name

API_PAGE = ROOT / "docs/python.md"
DERIVED_FIELDS = {"source_languages", "target_languages"}


def resolve_link(page, link):
    path = unquote(urlsplit(link).path)
    return (page.parent / path).resolve() if path else page


@pytest.mark.parametrize("page", ALL_PAGES, ids=get_page_name)
def test_links_and_anchors_exist(page):
    def is_broken(link):
        target, anchor = resolve_link(page, link), unquote(urlsplit(link).fragment)
        return not target.exists() or (anchor and anchor not in find_anchors(target))

    assert [link for link in find_links(page) if not urlsplit(link).scheme and is_broken(link)] == []


def test_readme_links_to_every_page():
    readme, *pages = MANUAL
    linked = {resolve_link(readme, link) for link in find_links(readme)}
    assert [get_page_name(page) for page in pages if page.resolve() not in linked] == []


def test_api_page_lists_every_public_name_and_setting():
    words = set(re.findall(r"\w+", " ".join(find_code_spans(API_PAGE))))
    classes = [getattr(fairseq_indic, name) for name in fairseq_indic.__all__ if name.endswith("Settings")]
    settings = {field.name for cls in classes for field in fields(cls)} - DERIVED_FIELDS
    assert {*fairseq_indic.__all__, *settings} - words == set()
