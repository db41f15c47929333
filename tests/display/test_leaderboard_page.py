"""The leaderboard's page in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import cli

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
AWKWARD = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_x", r"[x] \input{y} $z$ & #1 ~^ 差评 *é*"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The page of the entries that ship with the package."""
    path = tmp_path_factory.mktemp("page") / "board.html"
    assert cli("leaderboard", "--out", path).code == 0
    return path.as_uri()


def ranking(page):
    return page.locator("#tables section[data-task=sst2]").first


def names(page):
    return ranking(page).locator("tbody tr:visible .name").all_text_contents()


def test_the_first_click_on_a_column_puts_the_best_first(address, new_page):
    page = new_page(address, offline=True)
    ranked = names(page)
    ranking(page).get_by_role("button", name="10 shots").click()
    assert names(page)[:2] == ["auto with intermediate training", "RoBERTa-Large PT"]
    assert names(page)[-1] == "LiST"  # LiST has no 10-shot score
    ranking(page).get_by_role("button", name="10 shots").click()
    assert names(page)[0] == "empty"
    assert names(page)[-1] == "LiST"
    ranking(page).get_by_role("button", name="#").click()
    assert names(page) == ranked
    assert ranked[0] == "LiST"
    ranking(page).get_by_role("button", name="#").click()
    assert names(page) == ranked[::-1]


def test_filters_find_words_and_live_in_the_address(address, new_page):
    page = new_page(address, offline=True)
    everyone = names(page)
    page.select_option("#task", "sst2")
    assert set(page.locator("main figure:visible figcaption").all_text_contents()) == {"sst2"}
    page.select_option("#source", "published")
    page.locator("#name").press_sequentially("large roberta")
    assert set(names(page)) == {"RoBERTa-Large PT", "RoBERTa-Large FT", "Humans", "Floor"}
    ranking(page).get_by_role("button", name="System").click()
    found = names(page)

    page.goto("about:blank")
    page.go_back()
    assert [page.input_value(f"#{one}") for one in ("task", "source", "name")] == ["sst2", "published", "large roberta"]
    assert names(page) == found == sorted(found)
    for _ in range(3):  # the sort, the search and the source
        page.go_back()
    expect(page.locator("#source")).to_have_value("")
    assert page.input_value("#task") == "sst2"
    assert page.input_value("#name") == ""
    assert names(page) == everyone
    page.fill("#name", "no such system")
    expect(page.locator("#no-match")).to_be_visible()


def test_the_bars_links_take_the_focus_to_headings_that_clear_it(address, new_page):
    page = new_page(address + "#cost", offline=True, viewport={"width": 700, "height": 600})
    for section in ("cost", "curves", "tables"):
        if section != "cost":
            page.click(f".links a[href$={section}]")
            expect(page.locator(f"#{section}")).to_be_focused()
        bar, heading = page.locator("nav").bounding_box(), page.locator(f"#{section} h2").first.bounding_box()
        assert bar["y"] == 0 < bar["height"] <= heading["y"] < bar["height"] + 80


def test_a_phone_shows_the_ranking_column_without_scrolling_sideways(address, new_page):
    page = new_page(address, offline=True, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(page.locator("th", has_text="30 shots").evaluate_all(edges)) <= 360
    ranking(page).get_by_role("button", name="30 shots").tap()
    assert names(page)[0] == "LiST"


def test_every_measured_system_has_its_own_colour_or_is_named_as_left_out(address, new_page):
    page = new_page(address, offline=True)
    keys = page.locator("#curves .legend [data-system]")
    colours = keys.locator("b").evaluate_all("marks => marks.map(mark => mark.style.color)")
    assert len(set(colours)) == len(colours) == 12
    plotted = {re.sub(r"( \(not ranked\))?( [‡¶]+)?$", "", key[1:]) for key in keys.all_text_contents()}
    note = page.text_content("#curves .omitted")
    measured = set(page.locator("tr.measured .name").all_text_contents())
    assert {name for name in measured if f"“{name}”" in note} == measured - plotted
    assert "¶ a model may have seen" in note
    assert "not ranked" not in "".join(keys.all_text_contents())  # while ranked systems lack a colour


def test_names_stay_text_in_the_page_and_the_plots(official, tmp_path, new_page):
    cli("run", "majority", "--data", official, "--tasks", "sst2", "--out", tmp_path / "run")
    declared = ["--code", "https://example.org", "--writeup", "https://example.org", "--chosen-on", "nothing"]
    declared += ["--outside-labeled", "no", "--outside-unlabeled", "no", "--leaderboard", tmp_path / "board"]
    for name in AWKWARD:
        assert cli("submit", tmp_path / "run", "--name", name, *declared).code == 0
    outputs = ["--out", tmp_path / "board.html", "--plots", tmp_path]
    assert cli("leaderboard", "--leaderboard", tmp_path / "board", "--tasks", "sst2", *outputs).code == 0
    signatures = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
    for plot in ("curves", "splits", "cost"):
        assert all((tmp_path / f"{plot}.{form}").read_bytes().startswith(start) for form, start in signatures.items())

    page = new_page((tmp_path / "board.html").as_uri(), offline=True, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("[src], link:not([href^='data:'])").count() == 0
    page.select_option("#source", "measured")
    assert set(names(page)) == {*AWKWARD, "Humans", "Floor"}
    page.fill("#name", "A|")
    assert set(names(page)) == {"a|b", "Humans", "Floor"}
    drawn = page.locator("#splits g[id^=system]:not([style*=none]) > title").all_text_contents()
    assert set(drawn) == {"a|b"}
    page.fill("#name", "")
    for name in AWKWARD:
        ranking(page).get_by_role("link", name=name, exact=True).click()
        assert page.text_content("dialog[open] h2") == name
        page.keyboard.press("Escape")
        expect(page.locator("dialog[open]")).to_have_count(0)


def test_the_first_screen_says_who_leads_and_a_name_opens_its_entry(address, new_page):
    page = new_page(address, offline=True, viewport={"width": 1280, "height": 800})
    leader = page.locator("#tables tr.measured .name").first.text_content()
    assert page.text_content(".lead").startswith(f"{leader} leads")
    expect(page.locator("#overview")).to_be_in_viewport(ratio=1)
    assert all(term in ranking(page).text_content() for term in ("S1 is", "FT is", "PT is", "Outside data is"))

    page.locator("#overview").get_by_role("link", name=leader, exact=True).click()
    shared = new_page(page.url, offline=True)
    entry = shared.locator("dialog[open]")
    assert {"Models", "Cost", "Settings chosen on", "Notes"} <= set(entry.locator(".label").all_text_contents())
    expect(entry.locator("pre")).to_contain_text("--rerun")
    page.go_back()
    expect(page.locator("dialog[open]")).to_have_count(0)


def test_a_filter_shows_the_table_that_was_asked_for_and_leaves_no_empty_plot(address, new_page):
    page = new_page(address, offline=True)
    page.locator("#tables section[data-task=squad2]").first.scroll_into_view_if_needed()
    page.select_option("#task", "mnli")
    expect(page.locator("#tables section:visible h2").first).to_have_text("mnli")
    expect(page.locator("#tables section:visible h2").first).to_be_in_viewport()
    page.select_option("#source", "published")
    expect(page.locator("#curves")).to_be_visible()
    for hidden in ("#splits", "#cost", ".links a[data-section=cost]"):
        expect(page.locator(hidden)).to_be_hidden()
    page.select_option("#source", "")
    page.fill("#name", "authors’ recipe")
    assert set(page.locator("tr.measured:visible .name").all_text_contents()) == {
        "classic-ft BERT-Base, authors' recipe"
    }
