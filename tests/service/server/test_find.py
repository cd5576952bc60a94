"""The first matches of a pattern, over HTTP and on a page."""

import io
import json
import re

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import syntope
from syntope.server import first_matches
from syntope_core.finding.typed import as_pattern
from syntope_core.store.runs import RunStore
from tests.service.server.serving import TOKEN, application, read_only_application, serving

MARKUP = "<img/src=x/onerror=alert(1)>"


@pytest.fixture
def tagged(write):
    lines = [f"the w{n} & {MARKUP} sleeps\n" for n in range(60)]
    classes = write("classes.tsv", "the\t0\nsleeps\t1\n&\t2\n")
    return syntope.tag(
        write("a.txt", "".join(lines)), partition=classes, tokenize="spaces", name="tagged"
    )


@pytest.fixture
def http():
    return TestClient(read_only_application(), "http://127.0.0.1")


def test_the_route_gives_the_first_rows_of_what_a_job_finds(tagged, http):
    def get(**options):
        return http.get("/v1/runs/tagged/find", params={"pattern": '"the" []'} | options).json()

    first, last = get(), get(offset=55, limit=5)
    assert len(syntope.Store().runs()) == 1
    rows = syntope.find(tagged, '"the" []').table("matches").to_dicts()
    assert first == {"matches": rows[:20], "truncated": True, "warnings": []}
    assert last == {"matches": rows[55:], "truncated": False, "warnings": []}
    assert "no token has the class '7'" in get(pattern='[class="7"]')["warnings"][0]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("tagged/find?pattern=[]]", 400, "at character 3"),
        ('tagged/find?pattern=[lemma="a"]', 400, "no lemma"),
        ("tagged/find", 422, "pattern"),
        ("missing/find?pattern=[]", 404, "no run"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(tagged, http, path, status, cause):
    response = http.get(f"/v1/runs/{path}")
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_search_that_runs_out_of_time_gives_what_it_has_and_says_so(tagged, write):
    store, out = RunStore("syntope-store"), io.BytesIO()
    later = write("b.txt", "the w7 sleeps\n")
    both = store.find(
        syntope.tag(later, partition="classes.tsv", tokenize="spaces", after=tagged).id
    )
    first_matches.write(first_matches.Search(store.uri, both, '"w7"', 0, 0, 20), 0, out)
    answer = json.loads(out.getvalue())
    assert (len(answer["matches"]), answer["truncated"]) == (1, True)
    assert "time for only 300 tokens" in answer["warnings"][0]


def test_a_run_leads_to_a_concordance_whose_address_keeps_the_pattern(tagged, page):
    pattern = f'"&" "{MARKUP}"%l'
    with serving(application(TOKEN)) as url:
        page.goto(f"{url}/runs/tagged")
        page.locator("#pattern").fill(pattern[:-5])
        page.locator("#pattern").press("Enter")
        expect(page.locator(".error")).to_contain_text("at character 5")
        expect(page.locator("#pattern")).to_have_value(pattern[:-5])
        page.locator("#pattern").fill(pattern)
        page.locator("#pattern").press("Enter")
        expect(page.locator(".concordance li")).to_have_count(50)
        page.locator("text=Later matches").click()
        page.reload()
        expect(page.locator("#concordance h2")).to_have_text("Matches 51 to 60 of 60")
        expect(page.locator("#pattern")).to_have_value(pattern)
        line = page.locator(".concordance li").first
        expect(line.locator(".left, mark, .right")).to_have_text(
            ["the w50", f"& {MARKUP}", "sleeps"]
        )
        assert page.locator("img").count() == 0
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.locator("text=Count all matches").click()
        expect(page.locator("#metrics")).to_contain_text("60")


def test_a_search_box_takes_plain_words_and_curly_quotes(write, http):
    text = "İzmir isn’t ( C++ )\n'yan izmir 1984 isn't \"\nIsland 2001 * \\ [\n"
    text += "l' eau peut - être\nL’eau peut-être\ndo n't va -t-il\n我 喜欢 猫\nw . x . y . z\n"
    options = {"tokenize": "spaces", "language": "tr", "digits": "fold"}
    classes = write("classes.tsv", "izmir\tN+GEN\n(\tMARK\n")
    run = syntope.tag(write("a.txt", text), partition=classes, **options)

    def found(typed):
        reply = http.get(f"/v1/runs/{run.id}/find", params={"pattern": as_pattern(typed)})
        return [row["match"] for row in reply.raise_for_status().json()["matches"]]

    assert found("izmir") == ["İzmir", "izmir"]
    assert found(" isn't ") == ["isn’t", "isn't"]
    assert found("is*") == ["isn’t", "isn't", "Island"]
    assert found("“izmir” []") == found("'izmir' []") == ["İzmir isn’t", "izmir 1984"]
    assert (
        found("l'eau peut-être")
        == found("l'e* *-être")
        == ["l' eau peut - être", "L’eau peut-être"]
    )
    assert found("don't va-t-il") == ["do n't va -t-il"]
    assert (found("喜欢猫"), found("w.x.y.z")) == (["喜欢 猫"], ["w . x . y . z"])
    for word in ["( C++ )", "'yan", "1984", '"', "*", "\\", "["]:
        assert found(word) == [word]
    page = http.get(f"/runs/{run.id}/find", params={"pattern": '[class="N+GEN"]'})
    assert "put %l after the closing quote" in page.text


def test_a_page_offers_searches_from_a_treebanks_own_words_and_lemmas(write, http):
    rows = ["1\tCats\tcat\tNOUN\t_\tNumber=Plur", "2\tran\trun\tVERB\t_\t_"]
    treebank = write("a.conllu", "".join(f"{row}\t0\troot\t_\t_\n" for row in rows))
    run = syntope.tag(treebank, partition="gold:upos")
    examples = re.findall(r'<li><a href="(\?pattern=.*?)"', http.get(f"/runs/{run.id}/find").text)
    assert len(examples) == 8
    for example in examples[-2:]:
        assert "<mark>Cats</mark>" in http.get(f"/runs/{run.id}/find{example}").text
