import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import serving

from seq2seq_ctx.corpora import own
from seq2seq_ctx.corpora.messages import ReadOptions

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def opened(browser):
    """Opens phone-sized pages, which must raise no error and load nothing from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 375, "height": 640}), []
    context.set_default_timeout(30_000)
    expect.set_options(timeout=30_000)

    def open_page(address, routes=()):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda x: address in x.url or faults.append(x.url))
        for pattern, handler in routes:
            page.route(pattern, handler)
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture
def page(opened, server):
    page = opened(server)
    expect(page.get_by_label("Decoding")).to_be_visible()
    return page


def type_in(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def say(page, text):
    before = page.locator(".turn").count()
    type_in(page, text)
    expect(page.locator(".turn")).to_have_count(before + 2)


def texts(page):
    return page.locator(".text").all_text_contents()


def played(bot, messages):
    turns = []
    for message in messages:
        turns += [message, bot.reply([*turns, message]).text]
    return turns


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def fits(page):
    return page.evaluate(
        "['html', 'main'].map(x => document.querySelector(x))"
        ".every(e => !e || e.scrollWidth <= e.clientWidth)"
    )


def test_first_visit_explains_itself_and_an_opener_starts_the_conversation(page, bot):
    expect(page.get_by_text("Under each turn is its act")).to_be_visible()
    expect(page.get_by_label("Ask for")).to_be_hidden()
    press(page, "Do you like films?")
    expect(page.locator(".text")).to_have_text(played(bot, ["Do you like films?"]))
    expect(page.locator(".act").first).to_have_text("a question")


def test_reload_and_back_keep_everything_and_reset_can_be_undone(page, server, bot):
    for message in (messages := ["Hello!", "I am hungry.", "Why?"]):
        say(page, message)
    page.get_by_label("Decoding").select_option("greedy")
    page.get_by_label("Your message").fill("a draft")
    for leave in (page.reload, lambda: (page.goto(f"{server}/settings.json"), page.go_back())):
        leave()
        expect(page.locator(".text")).to_have_text(played(bot, messages))
        expect(page.get_by_label("Your message")).to_have_value("a draft")
        expect(page.get_by_label("Decoding")).to_have_value("greedy")
    press(page, "Reset")
    say(page, "Why?")
    assert texts(page) == ["Why?", bot.reply(["Why?"], "greedy").text]
    press(page, "Undo reset")
    assert texts(page) == played(bot, messages)
    press(page, "Switch back")
    assert texts(page)[0] == "Why?"


def test_transcript_is_copied_or_downloaded_in_forms_that_training_reads(page, bot, tmp_path):
    say(page, "I am hungry.")
    turns = played(bot, ["I am hungry."])
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(page, "Copy")
    expect(page.locator("#status")).to_have_text("Copied.")
    (tmp_path / "copied.txt").write_text(page.evaluate("navigator.clipboard.readText()"))
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    found = own.read_and_report(str(tmp_path), ReadOptions())
    assert [(each.turns, each.learned) for each in found] == [(turns, [False, True])] * 2
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#turns'))")
    assert (
        page.evaluate("getSelection().toString()").split()
        == "You: {} Bot: {}".format(*turns).split()
    )


def test_messages_typed_before_a_reply_are_answered_in_order(page, bot):
    held = []
    page.route("**/*:predict", lambda route: held.append(route), times=1)
    for message in ("one", "two", "three"):
        type_in(page, message)
    assert texts(page) == ["one", "two", "three"]
    expect(page.locator("#status")).to_have_text("Waiting for the reply…")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.locator(".text")).to_have_text(played(bot, ["one", "two", "three"]))


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (lambda route: None, "did not answer in 20 seconds"),
        (lambda route: route.abort(), "cannot be reached. Check that it is running"),
        (lambda route: route.fulfill(status=502, body="<html>"), "Something other than the model"),
        (lambda route: route.fulfill(status=503, json={"error": "busy"}), "says: busy. Try again"),
    ],
    ids=["paused", "stopped", "html", "busy"],
)
def test_failure_is_explained_and_can_be_retried(page, bot, failure, words):
    page.evaluate("const real = AbortSignal.timeout; AbortSignal.timeout = () => real(2000); 0")
    page.route("**/*:predict", failure, times=1)
    type_in(page, "Hello!")
    expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_text("Hello!")).to_be_in_viewport()
    page.evaluate("AbortSignal.timeout = () => new AbortController().signal; 0")
    press(page, "Try again")
    expect(page.locator(".text")).to_have_text(played(bot, ["Hello!"]))
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()


def test_reset_frees_a_page_that_waits_and_a_refused_message_can_be_edited(page, bot):
    page.route("**/*:predict", lambda route: None, times=1)
    with page.expect_request("**/*:predict"):
        type_in(page, "Hello!")
    press(page, "Reset")
    type_in(page, "long " * 220_000)
    expect(page.get_by_role("alert")).to_contain_text("the limit is")
    press(page, "Edit message")
    assert page.get_by_label("Your message").input_value().startswith("long long")
    say(page, "Why?")
    assert texts(page) == played(bot, ["Why?"])


def test_failed_settings_do_not_disable_the_page(opened, server):
    page = opened(server, [("**/settings.json", lambda route: route.abort())])
    expect(page.get_by_role("alert")).to_contain_text("could not load")
    page.unroute("**/settings.json")
    say(page, "Hello!")
    expect(page.get_by_label("Decoding")).to_be_visible()


def test_extras_are_fetched_when_opened_and_never_cost_the_turn(page):
    def only_replies(route):
        asked.append(route.request.post_data_json["signature_name"])
        return route.continue_() if asked[-1] == "nbest" else route.abort()

    asked = []
    page.route("**/*:predict", only_replies)
    say(page, "你好" * 1500)
    assert "attention" not in asked
    page.locator(".attention summary").click()
    expect(page.locator(".problem")).to_contain_text("cannot be shown")
    assert len(texts(page)) == 2


def test_alternatives_are_distinct_in_view_and_can_be_gone_on_from(page, bot):
    turns = played(bot, messages := ["Hello!", "Why?", "Tell me about zebras."])
    for message in messages:
        say(page, message)
    different = list(dict.fromkeys(text for text, _ in bot.reply(turns[:-1]).nbest))
    last = page.locator(".bot").last.locator(".alternatives")
    last.locator("summary").press("Enter")
    assert last.locator("button").all_text_contents() == different
    expect(last.locator("button").first).to_be_in_viewport(ratio=1)
    last.locator("button").nth(1).click()
    say(page, "Why?")
    chosen = [*turns[:-1], different[1], "Why?"]
    assert texts(page) == [*chosen, bot.reply(chosen).text]


def test_attention_to_a_long_message_says_what_was_cut_and_keeps_its_labels(page, bot):
    say(page, message := " ".join(["I am very hungry"] * 15))
    page.locator(".attention summary").click()
    expect(page.locator(".cut")).to_contain_text("the first 11 words were cut")
    tokens, _, (weights, *_) = bot.attention(message, texts(page)[1])
    assert page.locator("thead span").all_text_contents() == tokens
    shade = page.locator("td").first.evaluate("e => e.style.getPropertyValue('--weight')")
    assert float(shade) == pytest.approx(weights[0] / max(weights), abs=0.002)
    page.locator(".scroller").evaluate("e => e.scrollLeft = 9999")
    expect(page.locator("tbody th").first).to_be_in_viewport(ratio=0.9)
    assert fits(page)


def test_markup_is_shown_not_run_and_a_long_word_wraps(page):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> " + "w" * 46
    say(page, markup)
    for summary in page.locator("summary").all():
        summary.click()
    expect(page.locator("figure")).to_be_visible()
    assert texts(page)[0] == markup
    assert page.locator("#turns script, #turns img").count() == 0
    assert page.evaluate("window.ran") is None
    assert fits(page)


def test_page_says_when_an_act_was_missed(opened, server):
    def steerable(route):
        body = route.fetch().json()
        body["metadata"]["signature_def"]["signature_def"]["steer"] = {}
        route.fulfill(json=body)

    said = {"reply": "Yes.", "act": "accept", "replies": ["Yes."], "scores": [-1]}
    answer = ("**/*:predict", lambda route: route.fulfill(json={"predictions": [said]}))
    page = opened(server, [("**/metadata", steerable), answer])
    page.get_by_label("Ask for").select_option(label="a rejection")
    with page.expect_request(lambda x: '"act":"reject"' in (x.post_data or "")):
        say(page, "Tea?")
    expect(page.locator(".bot .note")).to_have_text(
        "an acceptance You asked for a rejection, and the model missed."
    )


def test_page_of_an_faq_hides_what_it_lacks_and_shows_when_it_declined(opened, faq_export):
    with serving("--export_dir", faq_export) as address:
        page = opened(address)
        expect(page.get_by_text("gives an approved answer")).to_be_visible()
        expect(page.get_by_label("Decoding")).to_be_hidden()
        say(page, "Do you ship abroad?")
        say(page, "Do you sell guns?")
        assert texts(page)[1::2] == ["No.", "Ask Nela."]
        assert page.locator(".bot .remark").all_text_contents() == [
            "",
            "Not answered: no approved answer fits.",
        ]
        assert page.locator(".attention").count() == 0


def test_report_fits_a_desktop_and_keeps_its_row_labels_on_a_phone(opened, report_dir):
    page = opened((report_dir / "report.html").as_uri())
    assert fits(page)
    first, second = (image.bounding_box() for image in page.locator("img").all())
    assert second["y"] >= first["y"] + first["height"]
    assert first["width"] > 300
    page.locator(".scroller").first.evaluate("e => { e.scrollIntoView(); e.scrollLeft = 9999 }")
    expect(page.locator("th[scope=row]").first).to_be_in_viewport(ratio=0.9)
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.locator(".scroller").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
