"""The page's views: languages, text files and search."""

import pytest
from playwright.sync_api import expect

from fairseq_indic import TranslationMemory, Translator
from tests.web.conftest import PhraseEngine

HINDI_SENTENCE = "दिल्ली भारत की राजधानी है।"


def get_language_attributes(locator):
    return locator.get_attribute("lang"), locator.get_attribute("dir")


def test_page_translates_copies_and_swaps_by_keyboard(page):
    translation = page.locator("#translation")
    page.keyboard.type("good morning")
    expect(translation).to_have_text("सुप्रभात")
    expect(page.locator("#source option:checked")).to_have_text("English (detected)")
    assert get_language_attributes(translation) == ("hi", "ltr")
    page.get_by_role("button", name="नमस्ते").press("Enter")
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "नमस्ते"
    page.get_by_role("button", name="Revert").press("Enter")
    page.get_by_role("button", name="Swap the languages").press("Enter")
    expect(translation).to_have_text("good morning")
    expect(page.locator("#text")).to_have_value("सुप्रभात")


def test_page_renders_pivoted_urdu_rtl_on_narrow_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_label("From", exact=True).select_option("hi")
    page.get_by_label("Into").select_option("ur")
    page.locator("#text").fill("सुप्रभात")
    expect(page.locator("#translation")).to_have_text("صبح بخیر")
    assert get_language_attributes(page.locator("#translation")) == ("ur", "rtl")
    expect(page.locator("#target option:checked")).to_contain_text("via English")
    expect(page.locator("#swap")).to_be_disabled()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_target_flips_when_detected_language_is_target(page, upload_file, download_file):
    target, translation = page.get_by_label("Into"), page.locator("#translation")
    expect(target).to_have_value("hi")
    page.locator("#text").fill("सुप्रभात")
    expect(translation).to_have_text("good morning")
    expect(target).to_have_value("en")
    page.locator("#text").fill("good morning")
    expect(translation).to_have_text("सुप्रभात")
    target.select_option("en")  # a selection by the user is not flipped
    expect(page.locator("#route")).to_have_text("Already English")
    expect(target).to_have_value("en")
    upload_file("note.md", b"# good morning\n")
    assert download_file("Download").read_text("utf-8") == "# सुप्रभात\n"
    expect(target).to_have_value("hi")


def test_mixed_text_has_its_english_sentences_translated(page):
    page.locator("#text").fill(f"{HINDI_SENTENCE} Open the door. {HINDI_SENTENCE}\n{HINDI_SENTENCE}")
    expect(page.locator("#translation")).to_have_text(
        f"{HINDI_SENTENCE} OPEN THE DOOR. {HINDI_SENTENCE}\n{HINDI_SENTENCE}"
    )
    expect(page.get_by_label("Into")).to_have_value("hi")
    expect(page.locator("#route")).to_be_empty()
    expect(page.locator("[data-label=unchanged]")).to_have_count(3)


def test_romanized_hindi_is_translated_corrected_and_transliterated(page, download_file):
    page.get_by_label("From", exact=True).select_option(label="Hindi in Latin letters")
    page.get_by_label("Into").select_option("en")
    page.locator("#text").fill("pani do")
    page.locator(".segment").click()
    page.locator(".segment > span").fill("give me water")
    memory = TranslationMemory.read(download_file("Download corrections"))
    translator = Translator(PhraseEngine(), "hi", "en")
    assert translator.translate(["पानी दो"], memory=memory) == ["give me water"]
    assert translator.between("hi-Latn", "en").translate(["pani do"], memory=memory) == ["give me water"]
    page.get_by_label("Into").select_option("hi")
    expect(page.locator("#translation")).to_have_text("पानी दो")


def test_page_renders_markup_as_text(page, markup_sample):
    page.locator("#text").fill(f"river {markup_sample}")
    expect(page.locator("#translation")).to_contain_text('<img src=x onerror="window.attacked=1">')
    page.locator(".segment").first.click()
    page.keyboard.insert_text(markup_sample)
    page.locator("#corrections summary").click()
    expect(page.locator("#correction-list")).to_contain_text(markup_sample)

    page.get_by_role("link", name="Summarise").click()
    page.locator("#document").fill(f"The river is in the valley {markup_sample}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#summary")).to_contain_text(markup_sample)

    page.get_by_role("link", name="Search").click()
    page.get_by_label("Query", exact=True).fill("river")
    page.keyboard.press("Enter")
    expect(page.locator("#hits h2")).to_contain_text(markup_sample)
    expect(page.locator("#hits p")).to_contain_text("<img src=x")
    expect(page.locator("#hits small")).to_have_text("<b>ganga</b>")
    expect(page.locator("#hits p mark")).to_have_text("नदी")  # after an emoji, which JavaScript counts as two
    page.locator("#hits p").click()
    expect(page.locator("#reader-text")).to_contain_text(markup_sample)
    expect(page.locator("#reader-text mark")).to_have_text("नदी")

    assert page.locator("main img, main script, main b").count() == 0
    assert page.evaluate("window.attacked") is None


def test_search_hit_opens_whole_document_and_translates_on_request(open_page, start_server, engine, tmp_path):
    from fairseq_indic.retrieval.index import build_index

    (tmp_path / "documents").mkdir()
    text = "Rain fell all day.\n" * 40 + "The river rose."
    (tmp_path / "documents/flood.txt").write_text(text)
    build_index(tmp_path / "documents", "en", tmp_path / "index")
    page = open_page(start_server([Translator(engine, "en", "hi")], index=tmp_path / "index").url)
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Query", exact=True).fill("the river")
    page.keyboard.press("Enter")
    page.locator("#hits button").press("Enter")
    expect(page.locator("#reader-text")).to_have_js_property("textContent", text)
    expect(page.locator("#reader-text mark")).to_be_in_viewport()
    assert engine.calls == []
    page.get_by_role("button", name="Translate").click()
    expect(page.locator("#reader-translation .segment")).to_have_count(41)
    expect(page.locator("#reader-translation .segment").last).to_contain_text("THE RIVER ROSE")
    page.get_by_role("button", name="Results").click()
    expect(page.locator("#hits button")).to_be_focused()


def test_page_opens_and_saves_text_files(page, upload_file, download_file):
    for index, (encoding, end) in enumerate([("utf-8", "\r"), ("utf-16-le", "\r\n"), ("utf-16-be", "\n")]):
        upload_file("letter.txt", f"\ufeffgood morning{end}{end}{index}{end}".encode(encoding))
        expect(page.locator("#translation")).to_have_js_property("textContent", f"सुप्रभात\n\n{index}\n")
    path = download_file("Save")
    assert (path.name, path.read_text("utf-8")) == ("letter.hi.txt", "सुप्रभात\n\n2\n")
    upload_file("letter.txt", "café".encode("cp1252"))
    expect(page.get_by_role("alert")).to_contain_text("letter.txt is not plain text in UTF-8")


def test_file_dropped_on_either_pane_is_opened(page, drop_file):
    for selector, text, expected in [("#translation", "good morning", "सुप्रभात"), ("#text", "river", "नदी")]:
        drop_file(selector, "letter.txt", text.encode())
        expect(page.locator("#translation")).to_have_text(expected)
        expect(page.locator("#text")).to_have_value(text)


def test_oversized_file_is_refused_and_text_is_kept(page, tmp_path):
    page.locator("#text").fill("river")
    expect(page.locator("#translation")).to_have_text("नदी")
    for name in ("large.txt", "large.docx"):
        (tmp_path / name).write_bytes(b"word " * 1_000_000)
        page.locator("#file").set_input_files(tmp_path / name)
        expect(page.get_by_role("alert")).to_contain_text(f"{name} exceeds the server's limit of 4 MB")
        expect(page.locator("#text")).to_have_value("river")
        expect(page.locator("#copy")).to_be_enabled()


@pytest.mark.parametrize("button_name", ["Swap the languages", "Clear"])
def test_swap_and_clear_can_be_undone(page, paste_text, button_name):
    long_text, text = "good morning\n" * 400, page.locator("#text")
    page.get_by_label("From", exact=True).select_option("en")
    text.focus()
    paste_text(long_text)
    text.press("Control+Enter")
    expect(page.locator("#copy")).to_be_enabled()
    page.get_by_role("button", name=button_name).click()
    replacement = text.input_value()
    assert replacement == ("" if button_name == "Clear" else "सुप्रभात\n" * 400)
    page.get_by_role("button", name="Undo").click()
    expect(text).to_have_value(long_text)
    assert [page.input_value(selector) for selector in ("#source", "#target")] == ["en", "hi"]
    page.keyboard.press("Control+Shift+Z")
    expect(text).to_have_value(replacement)
    page.keyboard.press("Control+Z")
    expect(text).to_have_value(long_text)
