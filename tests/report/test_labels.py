"""Users' labels stay text, and the page stands alone in a real browser."""

import csv
import itertools
import json
import os
import shutil
import subprocess
import threading

import pytest

import anysampler

LABELS = ["<script>alert(1)</script>", "=1+1", "$x_$", "_hidden"]
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    table = {
        "$y_$": [it for it in LABELS for _ in LABELS],
        "group": LABELS * 4,
        "successes": [3, 9, 5, 12] * 4,
        "trials": [20] * 16,
    }
    out = tmp_path_factory.mktemp("labels")
    return anysampler.fit(
        "beta-binomial", table, by="$y_$", seed=1, out=out, report=True, progress=False, workers=1
    )


def test_labels_stay_text_in_the_page(result, read_page):
    page = read_page(result.folder / "report.html")
    assert "script" not in page.tags
    assert {row[0] for row in page.rows} >= {*LABELS, "$y_$"}
    assert page.figures == result.plot_names()


def test_labels_stay_text_in_the_tables(result):
    with (result.folder / "groups.csv").open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row[:2]}
    assert cells >= {LABELS[0], "'=1+1", "$x_$"}
    assert not any(cell.startswith("=") for cell in cells)
    assert set(result.table("groups")["group"]) == set(LABELS)


@pytest.mark.parametrize("name", ["estimates", "corner"])
def test_labels_stay_text_in_the_figures(result, texts, name):
    assert texts(result.plot(name)) >= {*LABELS, "$y_$"}


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_character_that_no_font_has_is_noted_in_the_caption(tmp_path, read_page):
    table = {"group": ["a", "\U000f0000"], "successes": [1, 2], "trials": [5, 5]}
    result = anysampler.fit("beta-binomial", table, fixed={"q": 0.3, "kappa": 9}, draws=20, progress=False)
    page = read_page(result.report(tmp_path))
    assert page.figures == ["entries", "predictive", "shrinkage"]
    assert page.text.count("show as boxes") == 3


def visit(page, profile):
    """Load a page over Chromium's debugging pipe. Returns its requests, its errors and its images' widths."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    # Chromium reads commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", chromium, *FLAGS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    events, numbers = [], itertools.count(1)
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as browser:

        def receive():
            text = b"".join(iter(lambda: browser.stdout.read(1) or b"\0", b"\0"))
            events.append(json.loads(text))
            return events[-1]

        def call(method, session=None, **params):
            message = {"id": next(numbers), "method": method, "params": params}
            browser.stdin.write(
                json.dumps(message | ({"sessionId": session} if session else {})).encode() + b"\0"
            )
            browser.stdin.flush()
            return next(it for it in iter(receive, None) if it.get("id") == message["id"])["result"]

        watchdog = threading.Timer(90, browser.kill)
        watchdog.start()
        try:
            target = call("Target.createTarget", url="about:blank")["targetId"]
            session = call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
            for domain in ("Page", "Network", "Log", "Runtime"):
                call(f"{domain}.enable", session)
            events.clear()
            call("Page.navigate", session, url=page.as_uri())
            while not any(it.get("method") == "Page.loadEventFired" for it in events):
                receive()
            script = "[...document.images].map(it => it.naturalWidth)"
            widths = call("Runtime.evaluate", session, expression=script, returnByValue=True)["result"][
                "value"
            ]
        finally:
            watchdog.cancel()
            browser.terminate()
    urls = [
        it["params"]["request"]["url"] for it in events if it.get("method") == "Network.requestWillBeSent"
    ]
    errors = [it for it in events if it.get("method") in ("Log.entryAdded", "Runtime.exceptionThrown")]
    return [url for url in urls if not url.startswith("data:")], errors, widths


def test_the_page_loads_alone_with_no_errors_and_no_requests(result, tmp_path):
    page = tmp_path / "report.html"
    shutil.copy(result.folder / "report.html", page)
    requests, errors, widths = visit(page, tmp_path / "profile")
    assert requests == [page.as_uri()]
    assert errors == []
    assert len(widths) == len(result.plot_names())
    assert min(widths) > 300


def test_the_browser_would_notice_a_request_or_an_error(tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text('<!DOCTYPE html><img src="absent.png"><script>undefined()</script>')
    requests, errors, widths = visit(page, tmp_path / "profile")
    assert (tmp_path / "absent.png").as_uri() in requests
    assert {it["method"] for it in errors} == {"Log.entryAdded", "Runtime.exceptionThrown"}
    assert widths == [0]
