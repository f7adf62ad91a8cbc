"""The page with a slow, failing or restarted server."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from fairseq_indic import Translator
from tests.web.conftest import run_server


def test_stale_result_is_marked_and_cannot_be_copied(open_page, start_server, engine):
    page = open_page(start_server().url)
    page.locator("#text").fill("river")
    expect(page.locator("#translation")).to_have_text("नदी")
    page.evaluate("navigator.clipboard.writeText('earlier')")
    page.locator("#text").fill("block")
    assert page.locator("#copy").is_disabled() and page.locator("#save").is_disabled()  # before the debounce ends
    expect(page.get_by_text("Out of date")).to_be_visible()
    page.locator("#translation").click(click_count=3, position={"x": 35, "y": 35})
    page.keyboard.press("Control+C")
    assert "नदी" not in page.evaluate("navigator.clipboard.readText()")
    engine.released.set()
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "BLOCK"
    expect(page.get_by_text("Out of date")).to_be_hidden()


def test_page_prompts_for_api_key(tab, start_server):
    tab.goto(start_server(api_key="sesame").url)
    expect(tab.locator("#key")).to_be_focused()
    tab.locator("#text").fill("river")
    expect(tab.get_by_role("alert")).to_contain_text("key first")
    for key, selector, expected in [("wrong", "#message", "key is invalid"), ("sesame", "#translation", "नदी")]:
        tab.locator("#key").fill(key)
        tab.keyboard.press("Enter")
        expect(tab.locator(selector)).to_contain_text(expected)
    expect(tab.get_by_role("link", name="Search")).to_have_count(0)


def test_key_field_appears_after_restart_with_key(open_page, engine):
    models = [Translator(engine, "en", "hi")]
    with ExitStack() as stack:
        client = run_server(stack, models)
        page = open_page(client.url)
    page.locator("#text").fill("river")
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    with ExitStack() as stack:
        run_server(stack, models, port=client.port, api_key="sesame")
        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("sesame\n")
        expect(page.locator("#translation")).to_have_text("नदी")


@pytest.fixture
def clock_page(browser, start_server):
    """A page whose timers the test advances. A clock can't be uninstalled, so it has its own context."""
    with browser.new_context() as context:
        context.clock.install()
        page = context.new_page()
        page.goto(start_server().url)
        expect(page.locator("#text")).to_be_focused()
        yield page


def test_hung_request_times_out_and_can_be_retried(clock_page, engine):
    page = clock_page
    with page.expect_request("**/translate"):
        page.locator("#text").fill("block")
    page.clock.fast_forward(35_000)
    expect(page.get_by_role("alert")).to_contain_text("timed out")
    engine.released.set()
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#translation")).to_have_text("BLOCK")
    expect(page.get_by_role("alert")).to_be_empty()

    # A long text has a later deadline, so the unanswered health check ends it.
    pending_routes = []
    for pattern in ("**/translate", "**/health"):
        page.route(pattern, lambda route: pending_routes.append(route))
    page.locator("#text").fill("river " * 3000)
    page.get_by_role("button", name="Translate").click()
    with page.expect_request("**/health"):
        page.clock.fast_forward(15_000)
    page.clock.fast_forward(15_000)
    expect(page.get_by_role("alert")).to_contain_text("timed out")
    for route in pending_routes:
        route.abort()


def test_failed_page_load_can_be_retried(tab, shared_server):
    tab.route("**/capabilities", lambda route: route.fulfill(status=502), times=1)
    tab.goto(shared_server.url)
    expect(tab.get_by_role("alert")).to_contain_text("status 502")
    tab.get_by_role("button", name="Retry").click()
    expect(tab.locator("#text")).to_be_focused()


def test_error_is_in_viewport_on_phone(page):
    page.set_viewport_size({"width": 360, "height": 400})
    page.locator("#text").fill("good morning\n" * 30)
    expect(page.locator("#copy")).to_be_enabled()
    page.locator("#text").fill("fail\n" * 30)
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.get_by_role("alert")).to_contain_text("Internal server error")
    expect(page.locator("header")).not_to_be_in_viewport()
    expect(page.locator("#message")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Retry")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("button", name="Translate")).to_be_visible()
