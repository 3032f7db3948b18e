"""The page in a real browser. Each test also fails on a script error or a refusal by the policy."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.browser import CHROMIUM, chromium
from tests.page.scene import MARKUP, PASSWORD, serving

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, scene):
    faults = []
    with browser.new_context(base_url=scene.daemon.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(scene.daemon.url) or faults.append(r.url))
        yield page
    assert not faults


def test_markup_stays_text_and_every_view_fits_a_phone(page, scene):
    scene.meddle(MARKUP, manager=MARKUP)
    page.set_viewport_size({"width": 360, "height": 740})
    for place, text in {
        "apps": MARKUP,
        f"app?id={scene.base}": f"{MARKUP} with (hidden)",
        f"app?id={scene.base}&q=role": f"Role {scene.namespace}/{MARKUP}",
        "graph": "synced · degraded",
        f"app?id={scene.base}&tab=history": f"create Role {scene.namespace}/{MARKUP}",
        f"app?id={scene.shop}&tab=history": "2 created",
        "changes": f'+ data.text: "{MARKUP}"',
        "drift": f"was edited by {MARKUP}",
        "inventory": f'"note":"{MARKUP}"',
    }.items():
        page.goto(f"#/{place}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, #injected").count() == 0
        assert PASSWORD not in page.content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


def test_the_browser_itself_refuses_to_parse_text(browser, scene):
    with browser.new_page() as page:
        page.goto(scene.daemon.url)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


def test_by_keyboard_alone(page, scene):
    page.goto("")
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text([scene.base, scene.gated, scene.shop])
    page.keyboard.type("jjk")
    expect(page.get_by_role("link", name=scene.base)).to_be_focused()
    page.keyboard.type("/gated")
    expect(rows).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    command = re.compile(f"^reconciler approve {scene.gated} --id [0-9a-f]+$")
    expect(page.locator(".approve code")).to_have_text(command)
    page.keyboard.press("5")
    expect(page.locator("summary")).to_contain_text(["web."])
    page.keyboard.type("/nothing-like-it")
    expect(page.locator("main")).to_contain_text("Nothing matches.")


def test_news_arrives_and_leaves_the_reader_where_they_were(page, scene):
    page.goto("#/drift")
    scene.meddle("green", manager="first")
    first = page.locator("details", has_text="was edited by first")
    expect(first).to_contain_text('- data.colour: "green"')
    first.locator("summary").click()
    scene.meddle("blue", manager="second")
    expect(page.locator("details").first).to_contain_text("was edited by second")
    expect(first.locator("summary")).to_be_focused()
    expect(first.locator("pre")).to_be_hidden()


def test_the_graph_puts_a_dependency_first_and_links_to_apps(page, scene):
    page.goto("#/graph")
    base, shop = (page.locator(f"a[data-key={name}]") for name in (scene.base, scene.shop))
    assert base.bounding_box()["x"] < shop.bounding_box()["x"]
    shop.click()
    expect(page.locator("h1")).to_have_text(scene.shop)


def test_light_and_dark(page):
    page.goto("")

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_the_token_as_a_password_and_a_daemon_that_goes_away(browser, tmp_path):
    token = "0123456789abcdef"
    (tmp_path / "token").write_text(token)
    with browser.new_page(http_credentials={"username": "me", "password": token}) as page:
        with serving(tmp_path, {"page": {"token_file": "token"}}) as daemon:
            page.goto(daemon.url)
            expect(page.locator("main")).to_contain_text("The config has no apps.")
            expect(page.get_by_role("status")).to_have_text("Live")
        expect(page.get_by_role("status")).to_have_text("Offline, retrying")
