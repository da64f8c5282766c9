"""The built book, in Chromium with no network, at desktop and phone width."""

import shutil
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
HTML = ROOT / "_build" / "html"
PAGES = [
    path.relative_to(ROOT).with_suffix(".html").as_posix()
    for pattern in ("book/*.md", "notebooks/*.ipynb")
    for path in sorted(ROOT.glob(pattern))
]
FAULTS = """() => {
  const all = selector => [...document.querySelectorAll("article " + selector)];
  const scrolls = e => e && (/auto|scroll/.test(getComputedStyle(e).overflowX)
    ? e.getBoundingClientRect().right <= innerWidth + 1 : scrolls(e.parentElement));
  const cutOff = e => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth + 1
    && !e.closest("mjx-assistive-mml") && !scrolls(e.parentElement);
  const faults = {
    // The menu counts too: it shows every title, even on pages that load no MathJax.
    "maths not drawn": [...document.querySelectorAll(".math")]
      .filter(e => !e.querySelector("mjx-container svg")),
    "bad maths": all("[data-mjx-error], mjx-container [fill=red]"),
    "broken image": all("img").filter(e => !e.naturalWidth),
    "no alt text": all("img").filter(e => !e.alt || e.alt.endsWith(".png")),
    "cut off": all("*").filter(cutOff),
    // On a phone a wide table may scroll, but on a desktop it must be seen whole.
    "table too wide": all("table").filter(e => innerWidth > 1000
      && e.scrollWidth > e.closest("article").firstElementChild.clientWidth + 1),
    "markup as text": all("p").filter(e => /\\$|\\{(doc|glue|ref|cite)|\\bnan\\b/.test(
      [...e.childNodes].filter(n => n.nodeName != "CODE").map(n => n.textContent).join())),
  };
  return Object.entries(faults).flatMap(
    ([name, found]) => found.map(e => name + ": " + e.outerHTML.slice(0, 150)));
}"""


@pytest.fixture(scope="module")
def built():
    if not HTML.is_dir():
        pytest.skip("The book is not built. Run: make book")


@pytest.fixture(scope="module")
def tab(built):
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_whole_at_both_widths(tab, page):
    faults = []

    def note(request):
        faults.append(f"could not load {request.url}")

    tab.on("requestfailed", note)
    tab.goto((HTML / page).as_uri())
    tab.evaluate("() => window.MathJax?.startup?.promise")
    for width in (1280, 375):
        tab.set_viewport_size({"width": width, "height": 900})
        faults += [f"at {width}px, {fault}" for fault in tab.evaluate(FAULTS)]
    tab.remove_listener("requestfailed", note)
    assert not faults


def test_the_check_sees_each_kind_of_fault(tab):
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.set_content(
        '<article><p>$x$</p><span class="math">x</span><i data-mjx-error="x"></i><img src="data:,">'
        '<table style="width: 9999px"><td>x</table></article>'
    )
    assert len({fault.partition(":")[0] for fault in tab.evaluate(FAULTS)}) == 7


@cache
def parsed(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.mark.parametrize("page", PAGES)
def test_links_within_the_book_lead_somewhere(built, page):
    path = HTML / page
    for link in parsed(path).select("article a[href]"):
        address = urlparse(link["href"])
        if not address.scheme:
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file(), link
            assert not address.fragment or parsed(target).find(id=unquote(address.fragment)), link


def test_the_ledger_downloads(tab):
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.goto((HTML / "notebooks" / "ledger.html").as_uri())
    for kind, start in (("CSV", "anchor,claim"), ("LaTeX", r"\begin{tabular}")):
        with tab.expect_download() as download:
            tab.get_by_role("link", name=kind, exact=True).first.click()
        text = download.value.path().read_text("utf-8")
        assert text.startswith(start) and "Ailerons, NKC3" in text
