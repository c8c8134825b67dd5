import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import serving

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def page(browser, server):
    """A phone-sized page, which must raise no error and load nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 360, "height": 640}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(server) or faults.append(request.url))
    page.goto(server)
    expect(page.locator("#model")).to_have_text("demo")
    yield page
    page.close()
    assert faults == []


def say(page, text):
    before = page.locator(".turn").count()
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.locator(".turn")).to_have_count(before + 2, timeout=30_000)


def test_conversation_by_keyboard_shows_acts_alternatives_and_attention(page, bot):
    first = bot.reply(["I am hungry."])
    turns = ["I am hungry.", first.text, "What do you recommend?"]
    second = bot.reply(turns)
    say(page, turns[0])
    say(page, turns[2])
    assert page.locator(".text").all_text_contents() == [*turns, second.text]
    assert page.locator(".act").all_text_contents()[2:] == ["question", second.act]

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    details = page.locator("details[open]")
    cells = details.locator(".alternatives td").all_text_contents()
    assert cells[::2] == [text for text, _ in second.nbest]
    assert float(cells[1]) == pytest.approx(second.score, abs=0.01)
    attention = bot.attention(turns, second.text)
    assert details.locator(".attention thead th").all_text_contents()[1:] == attention.prompt_tokens
    weight = details.locator(".attention td").first.evaluate(
        "e => e.style.getPropertyValue('--weight')"
    )
    assert float(weight) == pytest.approx(attention.weights[0][0], abs=0.002)


def test_reset_forgets_the_conversation(page, bot):
    say(page, "I am hungry.")
    page.get_by_role("button", name="Reset").press("Enter")
    say(page, "Why?")
    assert page.locator(".text").all_text_contents() == ["Why?", bot.reply(["Why?"]).text]


def test_markup_is_shown_not_run_and_fits_a_phone(page):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>" + "w" * 60
    say(page, markup)
    page.locator("summary").click()
    assert page.locator(".text").first.text_content() == markup
    assert page.locator("#turns script, #turns img").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.locator("main").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_failure_is_shown_and_the_message_is_kept(page):
    page.route("**/v1/**", lambda route: route.fulfill(status=503, json={"error": "busy"}))
    page.keyboard.type("Hello!")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("No reply: busy")
    expect(page.locator("#message")).to_have_value("Hello!")


@pytest.mark.slow
def test_act_can_be_asked_for_only_of_a_model_that_steers(page, browser, plus_dir):
    expect(page.get_by_label("Ask for")).to_be_hidden()
    with serving("--export_dir", plus_dir / "export", "--decoding=greedy") as address:
        page = browser.new_page()
        page.goto(address)
        page.get_by_label("Ask for").select_option("rejection")
        page.locator("#message").focus()
        say(page, "Tea is ready.")
        assert page.locator(".text").last.text_content() == "No, never."
