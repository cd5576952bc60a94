"""Every figure as a browser shows it, from a small phone to a desk, in light and in the dark."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import ImageColor
from playwright.sync_api import expect

import syntope
from syntope.figures import catalogue
from tests.service.figures import crowded
from tests.service.pictured import induction
from tests.service.server.serving import TOKEN, read_only_application, serving

FAULTS = (Path(__file__).parent / "legibility.js").read_text()
# With the widths at which a wider drawing has just taken over, and so is at its smallest.
WIDTHS = [320, 360, 390, 506, 756, 1024, 1280]
# The colours of all texts but outlines and the numbers on strongly shaded cells.
_COLOURS = """[...document.querySelectorAll('figure text:not([fill="#ffffff"])')]
    .map(text => getComputedStyle(text).fill)"""


def faults_at_each_width(page):
    found = {}
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        found[width] = page.evaluate(FAULTS)
    return {width: faults for width, faults in found.items() if faults}


def open_report(page, runs):
    syntope.report(runs, "report.html")
    page.goto(Path("report.html").absolute().as_uri())
    return page.eval_on_selector_all("section:has(figure)", "all => all.map(each => each.id)")


def contrast(*colours):
    """The ratio of two colours' luminances, as the Web Content Accessibility Guidelines have it."""
    linear = (
        (np.array([ImageColor.getrgb(each) for each in colours]) / 255 + 0.055) / 1.055
    ) ** 2.4
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722] + 0.05)
    return lighter / darker


def test_every_figure_is_legible_at_every_width_in_light_and_dark(page):
    seen = []
    for run in (crowded.of_classes(), crowded.of_vectors(4), crowded.of_phrases()):
        seen += open_report(page, run)
        assert faults_at_each_width(page) == {}
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            ground = page.evaluate("getComputedStyle(document.querySelector('section')).background")
            ground = ground.partition(" none")[0]
            assert (contrast(ground, "black") < 2) == (scheme == "dark")
            assert min(contrast(ground, ink) for ink in set(page.evaluate(_COLOURS))) >= 4.5
            assert page.locator("figure svg > rect").count() == 0  # no paper of its own
    assert sorted(seen) == sorted(catalogue.FIGURES)


def test_eight_runs_with_long_names_are_legible_and_told_apart(page):
    names = [f"pythia-70m-deduped-trained-on-the-pile-step{10**i}-of-all" for i in range(8)]
    tables = crowded.curves(2)
    tables["energies"] = tables["energies"].filter(
        pl.col("component").is_in(crowded.COMPONENTS[:4])
    )
    tables["additivity"] = tables["additivity"].select("layer", "^.*holdout_top1(_low|_high)?$")
    runs = [crowded.of_a_model(tables, 2, name=name) for name in names]
    assert {"holdout", "layers", "control", "shares"} <= set(open_report(page, runs))
    assert faults_at_each_width(page) == {}
    assert page.locator("#shares h3").all_inner_texts() == names
    for width in ("300", "740"):
        legend = page.locator(f"#holdout .for-{width} text", has_text="pythia").all_text_contents()
        assert len(set(legend)) == len(names)


def test_the_server_compares_two_runs_legibly_and_a_tap_shows_a_value(phone):
    first, second = (induction(100, 9).id for _ in range(2))
    with serving(read_only_application(TOKEN)) as url:
        phone.goto(f"{url}/compare?run={first}&run={second}")
    cell = phone.locator("#confusion svg:visible [aria-label]").last
    cell.scroll_into_view_if_needed()  # well before the tap, since scrolling hides the value
    cell.tap()
    expect(phone.locator("#tip")).to_be_visible()
    expect(phone.locator("#tip")).to_contain_text("100.00%")
    assert phone.locator("figure .drawings").count() == 6
    assert faults_at_each_width(phone) == {}


def test_small_overlapping_and_clipped_letters_would_be_noticed(page):
    open_report(page, induction(20, 2))
    page.evaluate("""() => {
        const [a, b, c] = document.querySelectorAll("#hierarchy .for-740 text:not([opacity='0'])");
        a.setAttribute("font-size", "7px");
        b.after(b.cloneNode(true));
        c.setAttribute("x", "-2000");
    }""")
    faults = " ".join(page.evaluate(FAULTS))
    assert all(fault in faults for fault in ("px high", "overlaps", "is clipped"))
