"""The page in Chromium, and its server's guards."""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import polars as pl
import pytest
from reviewed import chromium, links, saved, three_pairs, truly

import linkwright as lw
from linkwright.review.server import application, running

MARKUP = "<img src=x onerror=document.title='run'><script>document.title='run'</script>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture
def page(browser):
    """No page may fail, break its content policy or ask any other host for anything."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: urlsplit(request.url).hostname != "127.0.0.1" and faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def small(tmp_path):
    lw.link(*three_pairs(), id="rid").save(tmp_path / "run")
    return tmp_path / "run"


@contextmanager
def opened(page, run):
    review = lw.Review(run, "one")
    with running(review.desk, "one") as address:
        page.goto(address)
        settle(page)
        yield review


def settle(page):
    page.wait_for_selector("main[aria-busy=false]")


def press(page, key):
    page.keyboard.press(key)
    settle(page)


def click(page, selector):
    page.click(selector)
    settle(page)


def pair(page):
    return tuple(page.locator(".pair thead b").all_inner_texts())


def test_review_by_keyboard_with_a_note_and_undo(page, small):
    with opened(page, small) as review:
        first = pair(page)
        page.keyboard.type("/man and nun\n")
        assert review.log.is_empty()
        press(page, "m")
        assert review.log.select("reviewer", "id_a", "id_b", "verdict", "note").rows() == [
            ("one", *first, "match", "man and nun")
        ]
        assert pair(page) != first and page.inner_text(".done") == "1 of 3 done"
        press(page, "z")
        assert pair(page) == first and page.inner_text(".done") == "0 of 3 done"
        press(page, "n")
        unsure = pair(page)
        press(page, "u")
        press(page, "m")
        assert "Nothing is left" in page.inner_text("main")
        click(page, "[data-queue=disputes]")
        click(page, "text=Settle")
        assert pair(page) == unsure
        press(page, "m")
        click(page, "[data-queue=results]")
        assert len(links(small)) == 2 and first not in links(small)


def test_a_killed_server_loses_nothing_and_asks_nothing_twice(page, small):
    def serve():
        command = [sys.executable, "-m", "linkwright", "review", small, "--no-browser"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    seen = []
    with serve() as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            settle(page)
            for key in "nm":
                seen.append(pair(page))
                press(page, key)
        finally:
            server.kill()
    third = pair(page)
    press(page, "m")
    assert "does not answer" in page.inner_text("#error") and pair(page) == third
    with serve() as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            settle(page)
            assert pair(page) == third and third not in seen and page.inner_text(".done") == "2 of 3 done"
            press(page, "m")
            assert "Nothing is left" in page.inner_text("main")
        finally:
            server.terminate()
        assert "Review decisions" in server.communicate()[0] and server.returncode == 0
    assert links(small) == {seen[1], third}


def test_a_group_decision_and_a_blind_audit(page, tmp_path):
    run = saved(tmp_path / "run", 0.0005)
    before = len(links(run))
    with opened(page, run) as review:
        group, size = review.groups.sort("pairs").select("group", "pairs").row(-1)
        click(page, "[data-queue=groups]")
        click(page, f"tbody tr:nth-child({group}) button")
        rejected = 0
        for _ in range(20):
            rejected += (verdict := truly(*pair(page))) == "non-match"
            press(page, verdict[0])
        assert f"{20 - rejected} of the 20 pairs" in page.inner_text("main")
        press(page, "m")
        assert "false links" in page.inner_text(f"tbody tr:nth-child({group})")
        assert review.apply().links.height == before + size - rejected
        click(page, "[data-queue=audit]")
        assert pair(page) and not any(word in page.inner_text("section") for word in ("bits", "probability", "linked"))
        press(page, truly(*pair(page))[0])
        click(page, "[data-queue=results]")
        assert "95% interval" in page.inner_text("main")


def test_markup_is_shown_as_text(page, tmp_path):
    a, b = (
        each.with_columns(surname=pl.lit(MARKUP) + pl.col("surname"), rid="<b>" + pl.col("rid"))
        for each in three_pairs()
    )
    lw.link(*(each.with_columns(pl.lit("x").alias(MARKUP)) for each in (a, b)), id="rid").save(tmp_path / "<i>")
    with opened(page, tmp_path / "<i>"):
        assert page.inner_text("main").count(MARKUP) == 3 and pair(page)[0].startswith("<b>a")
        page.fill("#note", MARKUP)
        click(page, "[data-key=u]")
        click(page, "[data-queue=disputes]")
        assert MARKUP in page.inner_text("main") and page.title() == "Review of <i>"
        assert not page.locator("main img, main script").count()


def test_a_request_without_the_token_is_refused(page, small):
    with running(lw.Review(small).desk, "one") as address:
        assert address.startswith("http://127.0.0.1:")
        assert page.goto(address.partition("?")[0]).status == 403 and "token" in page.inner_text("body")
        page.goto(address)
        assert page.evaluate("fetch('/next', {method: 'POST', body: '{}'}).then((answer) => answer.status)") == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"X-Token": "wrong"}, 403),
        ({"Host": "elsewhere.test"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://localhost:9001"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(small, headers, status):
    review = lw.Review(small)
    client, body = (
        application(review.desk, "one", "key").test_client(),
        {"reviewer": "one", "pair": [0, 0], "verdict": "match"},
    )
    assert client.post("/decide", json=body, headers={"X-Token": "key"} | headers).status_code == status
    assert review.log.height == (status == 200)


@pytest.mark.parametrize(
    "fault", [{"pair": [0, 99]}, {"verdict": "maybe"}, {"reviewer": " "}, {"queue": "x"}, {"pair": "a"}]
)
def test_a_faulty_request_gets_a_message_and_records_nothing(small, fault):
    review, body = lw.Review(small), {"reviewer": "one", "pair": [0, 0], "verdict": "match"}
    answer = (
        application(review.desk, "one", "key")
        .test_client()
        .post("/decide", json=body | fault, headers={"X-Token": "key"})
    )
    assert answer.status_code == 400 and answer.json["error"] and review.log.is_empty()
