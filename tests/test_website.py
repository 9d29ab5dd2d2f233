"""The website builds with no warning, and works in a browser with no other host to ask."""

import argparse
import functools
import http.server
import io
import re
import threading

import nbformat
import numpy as np
import pytest
from PIL import Image

from rlcourse import explore
from rlcourse.catalogue import LESSONS
from tools.website import building, hosted, links

ADDRESS = "https://github.com/example/course"
PAGES = ["index", "notebooks/tour", "notebooks/glossary", *(f"notebooks/{e.notebook}" for e in LESSONS)]
PAGES += ["exercises/build_ppo", "exercises/07_actor_critic", "docs/api"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages") / "course"  # under a prefix, as on GitHub Pages
    assert building.build(folder, ADDRESS) == []
    return folder


@pytest.fixture(scope="module")
def address(site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/course/"
        server.shutdown()


@pytest.fixture
def phone(chromium, address):
    """A page on which an error, a missing file or a request to another host fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 360, "height": 740}, base_url=address) as context:
        elsewhere = re.compile(f"^(?!{re.escape(address)})")
        context.route(elsewhere, lambda route: (faults.append(route.request.url), route.abort()))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
        yield page
    assert faults == []


def test_a_colab_notebook_installs_from_the_address_and_has_no_relative_link(site):
    paths = list(site.glob("colab/*/*.ipynb"))
    assert len(paths) > 3 * len(LESSONS)
    for path in paths:
        first, *cells = nbformat.read(path, 4).cells
        assert first.source.endswith(f'%pip install --quiet "rlcourse @ git+{ADDRESS}"')
        for link in re.findall(
            r"\]\(([^)\s]+)\)", "\n".join(c.source for c in cells if c.cell_type != "code")
        ):
            assert link.startswith(("http", "#")), link
            if found := re.search("example/course/(?:blob/)?(HEAD|gh-pages)/([^#]+)", link):
                assert ((hosted.ROOT if found[1] == "HEAD" else site) / found[2]).is_file(), link
    link = (
        "https://colab.research.google.com/github/example/course/blob/gh-pages/colab/notebooks/04_dqn.ipynb"
    )
    assert link in links.Page(site / "notebooks" / "04_dqn.html").links


@pytest.mark.parametrize("typed", [ADDRESS, f"{ADDRESS}.git", f" {ADDRESS}/ "])
def test_an_address_is_taken_as_people_copy_it(typed):
    assert hosted.repository(typed) == ADDRESS


@pytest.mark.parametrize(
    "typed", ["rlcourse", "", f"{ADDRESS}/tree/main", f'{ADDRESS}"; ls', "git@github.com:a/b"]
)
def test_any_other_address_is_refused(typed):
    with pytest.raises(argparse.ArgumentTypeError, match="OWNER/NAME"):
        hosted.repository(typed)


def test_the_check_of_links_finds_each_kind_of_fault(tmp_path):
    (tmp_path / "a b.html").write_text('<p id="é">', "utf-8")
    (tmp_path / "index.html").write_text(
        '<a href="a%20b.html#%C3%A9"></a><a href="https://example.org"></a><a href="#"></a>'
        '<a href="a%20b.html#x"></a><img src="gone.png"><script src="//example.org/a.js"></script>'
    )
    assert links.faults(tmp_path) == [
        "index.html loads //example.org/a.js from another host",
        "index.html links to a%20b.html#x, which has no such anchor",
        "index.html links to gone.png, which is missing",
    ]


def test_a_warning_fails_the_build(tmp_path, capfd):
    (source := tmp_path / "source").mkdir()
    (source / "index.md").write_text("# A page\n\n[Gone](gone.md)\n")
    assert not building.run_sphinx(source, tmp_path / "site") and "gone.md" in capfd.readouterr().err


@pytest.mark.browser
@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_typeset_and_fits_a_phone(phone, name):
    phone.goto(f"{name}.html")
    phone.evaluate("window.MathJax?.startup?.promise")
    phone.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    article = phone.locator("article")
    assert article.locator(".math").count() == article.locator(".math > mjx-container").count()
    assert not article.locator("[data-mjx-error], [fill=red]").count()
    assert not phone.evaluate("[...document.images].filter(each => !each.naturalWidth).map(each => each.src)")
    assert not article.locator("img:not([alt]), img[alt$='.png']").count()
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    phone.evaluate("document.querySelectorAll('pre, code, mjx-container').forEach(each => each.remove())")
    assert not re.findall(r".{0,30}(?:\$|\*\*|`|\\[a-z]{3}|</?details).{0,30}", article.inner_text())


@pytest.mark.browser
def test_a_question_leads_to_its_answer_and_a_choice_unfolds(phone):
    from playwright.sync_api import expect

    phone.goto("docs/questions.html")
    phone.get_by_role("link", name="Why sixteen environments").click()
    expect(phone.get_by_role("heading", name="Q: Why sixteen environments")).to_be_in_viewport()
    choice = phone.locator("#check-yourself details").first
    expect(choice.locator("p")).to_be_hidden()
    choice.locator("summary").click()
    expect(choice.locator("p")).to_contain_text(re.compile(r"^(Yes|No)\."), use_inner_text=True)


@pytest.mark.browser
def test_the_gamma_explorer_changes_its_mind_at_one_half_and_shows_the_real_picture(phone, site):
    from playwright.sync_api import expect

    phone.goto("notebooks/02_value_iteration.html")
    slider, words = phone.get_by_role("slider", name="gamma"), phone.locator(".explorer [role=status]")
    expect(words).to_contain_text("right, worth 5.25")  # 8 * 0.9 ** 4
    slider.fill("7")
    expect(words).to_contain_text("right or left, worth 0.5.")
    slider.press("ArrowLeft")
    expect(words).to_contain_text("is left, worth 0.49.")
    expect(slider).to_have_attribute("aria-valuetext", "0.49")
    real = explore.gamma()
    real.controls["gamma"].value = 0.49
    shown = site / phone.locator(".explorer img").get_attribute("src").partition("/course/")[2]
    pictures = [np.array(Image.open(e).convert("RGB"), int) for e in (shown, io.BytesIO(real.image.value))]
    assert abs(pictures[0] - pictures[1]).max() < 40  # it has fewer colours


@pytest.mark.browser
def test_every_slider_of_the_playground_changes_its_words(phone):
    from playwright.sync_api import expect

    phone.goto("notebooks/playground.html")
    assert phone.locator(".explorer").count() == 4
    for explorer in phone.locator(".explorer").all():
        for slider in explorer.locator("input").all():
            before = explorer.locator("[role=status]").inner_text()
            slider.press("ArrowRight")
            expect(explorer.locator("[role=status]")).not_to_have_text(before)


@pytest.mark.browser
def test_search_finds_the_lesson_and_never_a_solution(phone):
    phone.goto("search.html?q=expectile")
    phone.get_by_text("Search finished").wait_for()
    found = " ".join(link.get_attribute("href") for link in phone.locator("#search-results a").all())
    assert "notebooks/20_offline.html" in found and "solutions/" not in found


@pytest.mark.browser
@pytest.mark.parametrize(
    ("query", "page"), [("Q-learning", "03_q_learning"), ("dqn", "04_dqn"), ("PPO", "08_ppo")]
)
def test_search_puts_first_the_lesson_of_that_name(phone, query, page):
    phone.goto(f"search.html?q={query}")
    assert phone.locator("#search-results a").first.get_attribute("href").startswith(f"notebooks/{page}.html")


@pytest.mark.browser
def test_a_prediction_is_not_given_away_and_the_list_of_headings_gets_out_of_the_way(phone):
    from playwright.sync_api import expect

    phone.goto("notebooks/tour.html")
    fold = phone.locator("details.hide").first
    expect(fold.get_by_text("Average return of 100 episodes:").last).to_be_hidden()
    fold.locator("summary").click()
    expect(fold.get_by_text("Average return of 100 episodes:").last).to_be_visible()
    phone.locator(".secondary-toggle:visible").click()
    phone.locator("dialog[open]").get_by_role("link", name="The map").click()
    expect(phone.locator("dialog[open]")).to_have_count(0)
    expect(phone.get_by_role("heading", name="The map")).to_be_in_viewport()


@pytest.mark.browser
def test_a_phone_has_the_menu_and_both_themes(phone):
    colours = []
    for scheme in ("light", "dark"):
        phone.emulate_media(color_scheme=scheme)
        phone.goto("index.html")
        colours.append(phone.evaluate("getComputedStyle(document.body).backgroundColor"))
    light, dark = (int(re.findall(r"\d+", colour)[0]) for colour in colours)
    assert light > 200 > 50 > dark
    phone.locator(".primary-toggle:visible").click()
    phone.get_by_role("link", name="8. PPO").click()
    phone.wait_for_url("**/08_ppo.html")
