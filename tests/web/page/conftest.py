"""A tab of headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-software-rasterizer"]  # an emulated GPU costs CPU time
DROP_SCRIPT = """(element, [name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  const options = { dataTransfer, bubbles: true, cancelable: true };
  return ["dragover", "drop"].every((type) => !element.dispatchEvent(new DragEvent(type, options)));
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM and not os.environ.get("REQUIRE_BROWSER"):
        pytest.skip("There is no Chromium on PATH.")
    assert CHROMIUM, "There is no Chromium on PATH."
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS) as browser,
    ):
        yield browser


@pytest.fixture(scope="package")
def shared_tab(browser):
    tab = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    tab.on("dialog", lambda dialog: dialog.accept())
    return tab


def is_console_error(message):
    return message.type in ("error", "warning") and "Failed to load resource" not in message.text


@pytest.fixture
def tab(shared_tab):
    """No test may cause a script error, a violation of the security policy, or a request to another site."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: is_console_error(message) and errors.append(message.text),
        "request": lambda request: "//127.0.0.1:" in request.url or errors.append(request.url),
    }
    for event, listener in listeners.items():
        shared_tab.on(event, listener)
    shared_tab.set_viewport_size({"width": 1000, "height": 800})
    yield shared_tab
    for event, listener in listeners.items():
        shared_tab.remove_listener(event, listener)
    shared_tab.unroute_all(behavior="ignoreErrors")
    shared_tab.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
    assert not errors


@pytest.fixture
def open_page(tab):
    def open_url(url):
        tab.goto(url)
        expect(tab.locator("#text")).to_be_focused()
        return tab

    return open_url


@pytest.fixture
def page(open_page, shared_server):
    return open_page(shared_server.url)


@pytest.fixture
def paste_text(tab):
    """Replaces the focused field's text. `fill` inserts each line separately, which takes quadratic time."""

    def paste(text):
        tab.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        tab.keyboard.press("Control+A")
        tab.keyboard.press("Control+V")

    return paste


@pytest.fixture
def upload_file(tab):
    return lambda name, data: tab.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": data})


@pytest.fixture
def drop_file(tab):
    """Asserts that the page handles the drop: otherwise the browser would navigate to the file."""

    def drop(selector, name, data):
        assert tab.locator(selector).evaluate(DROP_SCRIPT, [name, list(data)])

    return drop


@pytest.fixture
def download_file(tab, tmp_path):
    """Clicks a button, and returns the path of the file that it downloads."""

    def download(button_name):
        with tab.expect_download() as event:
            tab.get_by_role("button", name=button_name, exact=True).click()
        event.value.save_as(path := tmp_path / event.value.suggested_filename)
        return path

    return download
