"""Reviewing and correcting text and documents on the page."""

import io
import json

import docx
import pytest
from playwright.sync_api import expect

from fairseq_indic import Glossary, PipelineSettings, TranslationMemory, Translator, prepare
from fairseq_indic.translation.result import WARNING_CODES
from tests.web.conftest import PhraseEngine

PHRASES = {
    "The door is open.": ["दरवाज़ा खुला है।"],
    "The shop is open.": ["दुकान खुली नहीं है।"],  # an invented negation
}


def get_field(page, number):
    return page.get_by_role("textbox", name=f"Translation {number} of")


def list_labels(page):
    return page.locator(".segment").evaluate_all("elements => elements.map((element) => element.dataset.label)")


@pytest.fixture
def engine():
    return PhraseEngine(PHRASES)


@pytest.fixture
def page(open_page, start_server):
    return open_page(start_server().url)


def test_segments_show_warnings_and_origins(open_page, start_server, engine, tmp_path):
    (tmp_path / "terms.tsv").write_text("vaccine\tटीका\n", encoding="utf-8")
    (tmp_path / "memory.tsv").write_text("Wash 2 plates.\t2 थालियाँ धोएँ।\n", encoding="utf-8")
    glossary, memory = Glossary.read(tmp_path / "terms.tsv"), TranslationMemory.read(tmp_path / "memory.tsv")
    page = open_page(start_server(glossary=glossary, memory=memory).url)
    page.locator("#text").fill("😀\nWash 3 plates. The shop is open.\n😀 new vaccines")
    expect(page.locator("#review")).to_contain_text("A negation may be missing, misplaced or invented.")
    memory_label, negation_label, glossary_label = list_labels(page)
    assert memory_label == "memory" and "negation" in negation_label and "glossary" in glossary_label
    expect(get_field(page, 2)).to_have_accessible_description(f"Doubtful: {negation_label}")
    expect(page.locator("#translation mark")).to_have_text("टीका")
    page.locator("#translation mark").click()
    expect(page.locator("#review .review-notes")).to_contain_text("vaccines → टीका")

    codes = page.evaluate("import('./static/segments.js').then(({ WARNINGS }) => Object.keys(WARNINGS))")
    assert set(WARNING_CODES) <= set(codes)


def test_keyboard_reviews_every_segment(page):
    page.locator("#text").fill("The shop is open. The door is open. The shop is open.")
    expect(get_field(page, 3)).to_be_visible()
    page.get_by_role("button", name="Clear").press("Tab")
    expect(get_field(page, 1)).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.type("दुकान खुली है।\n")
    expect(get_field(page, 3)).to_have_text("दुकान खुली है।")  # the same source
    page.keyboard.type(" typo")
    expect(get_field(page, 2)).to_have_text("दरवाज़ा खुला है। typo")
    page.keyboard.press("Escape")
    expect(get_field(page, 2)).to_have_text("दरवाज़ा खुला है।")
    page.keyboard.press("Control+Enter")
    assert list_labels(page) == ["corrected", "approved", "corrected"]
    expect(page.locator("#review")).to_contain_text("3 sentences, none doubtful")


def test_drag_selects_across_segments_and_click_edits(page):
    page.locator("#text").fill("The shop is open. The door is open.")
    get_field(page, 1).drag_to(get_field(page, 2), source_position={"x": 1, "y": 10})
    assert page.evaluate("getSelection().toString()").startswith("दुकान खुली नहीं है। द")
    get_field(page, 1).click()  # inside the selection
    page.keyboard.type("X")
    expect(get_field(page, 1)).to_contain_text("X")
    assert list_labels(page)[0] == "corrected"


def test_corrections_survive_source_edits_and_reload(page):
    text, note = page.locator("#text"), page.locator("#correction-note")
    text.fill("The shop is open.")
    get_field(page, 1).click()
    get_field(page, 1).fill("दुकान खुली है।")
    text.fill("The door is open. The  shop is open.")
    expect(page.locator("#translation")).to_have_text("दरवाज़ा खुला है। दुकान खुली है।")

    text.fill("The shop is open today.")
    expect(note).to_have_text("1 not downloaded yet · 1 not in the current text")
    page.get_by_role("button", name="दुकान खुली है।").click()  # the correction of the similar sentence
    expect(page.locator("#translation")).to_have_text("दुकान खुली है।")
    page.get_by_role("button", name="Revert").click()
    expect(page.locator("#correction-count")).to_have_text("1 correction")
    page.locator("#message").get_by_role("button", name="Undo").click()
    expect(page.locator("#correction-count")).to_have_text("2 corrections")

    with page.expect_event("dialog") as dialog:
        page.reload()
    assert dialog.value.type == "beforeunload"
    expect(text).to_be_focused()
    text.fill("The shop is open.")
    expect(page.locator("#translation")).to_have_text("दुकान खुली है।")


def test_corrections_file_is_accepted_by_memory_and_prepare(page, paste_text, download_file, phrasebook, tmp_path):
    corrections = {
        'He said "go" & left.': 'उसने "जाओ" कहा & <b>चला</b> गया।',
        "the sum of both": "=दोनों का\tयोग",
        "The shop is open.": "दुकान\nखुली है।",
    }
    page.locator("#text").fill("\n".join(corrections))
    for number, correction in enumerate(corrections.values(), 1):
        get_field(page, number).click()
        paste_text(correction)
    expected = list(corrections.values())
    assert download_file("Save").read_text("utf-8") == "\n".join(expected)
    path = download_file("Download corrections")
    expect(page.locator("#correction-note")).to_have_text("All downloaded")

    translator = Translator(PhraseEngine(), "en", "hi")
    translations = translator.translate(list(corrections), memory=TranslationMemory.read(path))
    assert translations == [text.replace("\n", " ") for text in expected]  # one line gives one line

    prepare(PipelineSettings("en", "hi", units="word"), path, tmp_path / "data", valid=phrasebook / "valid")
    sources, targets = ((tmp_path / f"data/train.{code}").read_text("utf-8").splitlines() for code in ("en", "hi"))
    assert dict(zip(sources, targets, strict=True)) == {
        source: " ".join(target.split()) for source, target in corrections.items()
    }


def test_long_text_renders_segments_on_demand(page, paste_text, download_file):
    paste_text("The door is open.\n" * 399 + "  The shop is open.\n")
    page.get_by_role("button", name="Translate").click()
    expect(page.locator("#copy")).to_be_enabled()
    expected = "दरवाज़ा खुला है।\n" * 399 + "  दुकान खुली नहीं है।\n"
    assert page.locator("#translation").text_content() == expected
    assert page.locator(".segment").count() <= 150
    page.get_by_role("button", name="Next doubtful").click()
    expect(page.get_by_role("textbox", name="Translation 400 of")).to_be_in_viewport()
    page.keyboard.type("!")
    assert download_file("Save").read_text("utf-8") == expected[:-1] + "!\n"


def test_document_is_reviewed_and_downloaded_in_its_format(page, drop_file, download_file):
    document, data = docx.Document(), io.BytesIO()
    document.add_heading("The door is open.")
    paragraph = document.add_paragraph("press ")
    paragraph.add_run("start").bold = True
    paragraph.add_run(" now")
    document.save(data)
    page.locator("#text").fill("draft")
    drop_file("#translation", "leaflet.docx", data.getvalue())
    path = download_file("Download")
    assert path.name == "leaflet.hi.docx"
    assert [item.text for item in docx.Document(path).paragraphs] == ["दरवाज़ा खुला है।", "PRESS START NOW"]

    get_field(page, 2).click()
    get_field(page, 2).fill("अभी शुरू दबाएँ")
    expect(page.locator("#file-review")).to_contain_text("Keep each numbered tag")
    get_field(page, 2).fill("अभी <1>शुरू</1> दबाएँ")
    heading, paragraph = docx.Document(download_file("Download")).paragraphs
    assert (heading.text, heading.style.name) == ("दरवाज़ा खुला है।", "Heading 1")
    assert [(run.text, bool(run.bold)) for run in paragraph.runs] == [("अभी ", False), ("शुरू", True), (" दबाएँ", False)]

    memory = TranslationMemory.read(download_file("Download corrections"))
    translations = Translator(PhraseEngine(), "en", "hi").translate(
        ["press <1>start</1> now", "press start now"], memory=memory
    )
    assert translations == ["अभी <1>शुरू</1> दबाएँ", "अभी शुरू दबाएँ"]
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#text")).to_have_value("draft")


def test_document_shows_progress_and_can_be_cancelled(open_page, start_server, engine, upload_file, download_file):
    client = start_server()
    page = open_page(client.url)
    upload_file("strings.json", json.dumps({"a": "block it", "b": "The door is open."}).encode())
    expect(page.locator("#file-panel-status")).to_have_text("Translated 0 of 2")
    expect(page.get_by_role("progressbar")).to_be_visible()
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.locator("#file-panel-status")).to_have_text("Not translated")
    engine.released.set()
    client.wait_for_queue_length(0)
    page.keyboard.press("Enter")  # the focus has moved to Translate
    assert json.loads(download_file("Download").read_bytes()) == {"a": "BLOCK IT", "b": "दरवाज़ा खुला है।"}

    upload_file("corrupt.docx", b"not a zip archive")
    expect(page.get_by_role("alert")).to_contain_text("corrupt.docx")
    expect(page.get_by_role("button", name="Download", exact=True)).to_be_hidden()


def test_table_column_is_selected_on_page(page, upload_file, download_file):
    upload_file("survey.csv", b"Id,Question\n1,The door is open.\n")
    expect(page.get_by_role("alert")).to_contain_text("olumn")
    page.get_by_label("Column").fill("Question")
    page.keyboard.press("Enter")
    assert download_file("Download").read_text("utf-8").splitlines()[1] == "1,The door is open.,दरवाज़ा खुला है।"


def test_changed_column_discards_translation(page, upload_file, download_file):
    upload_file("table.csv", b"en,note\nThe door is open.,river\n")
    expect(page.locator("#download-document")).to_be_visible()
    page.locator("#file-panel-column").fill("note")
    expect(page.locator("#download-document")).to_be_hidden()
    page.locator("#restart-document").click()
    assert "RIVER" in download_file("Download").read_text(encoding="utf-8")
