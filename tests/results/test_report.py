"""The HTML report."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier

import compstat_dist as cs
from tests.processes import compstat

NAME = "<img src=x onerror=document.title='taken'>"
MESSAGE = "<script>document.title='taken'</script> größer"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def simulator(theta, rng):
    if theta[NAME] > 0.8:
        raise ValueError(MESSAGE)
    return rng.normal(theta[NAME])


@pytest.fixture(scope="module")
def run():
    model = cs.Model({NAME: stats.uniform()}, simulator=simulator)
    options = {"seed": 123456789, "scheduler": "sync", "on_error": "record"}
    return cs.abc_rejection(model, 0.3, epsilon=0.5, draws=200, **options)


def assert_safe_and_whole(page):
    assert NAME in page.text and MESSAGE in page.text
    assert "script" not in dict(page.tags)
    links = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert len(links) > 1 and all(link.startswith("data:") for link in links)


def test_warnings_come_before_the_results_and_users_text_stays_text(run, tmp_path):
    page = Page(run.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert_safe_and_whole(page)
    sections = [own["id"] for tag, own in page.tags if tag == "section"]
    assert sections == ["methods", "warnings", "summary", "plots", "repeat"]
    assert all(fact in page.text for fact in ("123456789", "epsilon", "numpy"))


def test_captions_follow_what_is_drawn(tmp_path):
    def captions(run):
        html = run.report(tmp_path / "report.html").read_text(encoding="utf-8")
        return re.findall(r"(?s)<figcaption.*?</figcaption>", html)

    options, x = {"seed": 1, "scheduler": "sync"}, np.arange(20)
    (matrix,) = captions(cs.cross_validate(DummyClassifier(), x[:, None], x % 2, cv=2, **options))
    assert "by observed and predicted class" in matrix
    model = cs.Model({"mu": stats.norm()}, simulator=lambda theta, rng: rng.normal(theta["mu"]))
    grid = pd.DataFrame({"mu": np.linspace(0, 1, 20)})
    curve, _, _ = captions(cs.simulate(model, given=grid, draws=10, **options))
    assert "Means of the simulated outputs" in curve and "as a band" in curve


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser(run, tmp_path):
    flags = "headless disable-gpu no-first-run disable-background-networking disable-sync dump-dom"
    flags += " disable-component-update disable-quic" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    page = run.report(tmp_path / "report.html").as_uri()
    dom = subprocess.run([*command, page], capture_output=True, timeout=120, check=True).stdout
    assert_safe_and_whole(Page(dom.decode()))
    assert re.search(rb"<title>abc_rejection", dom)


def test_the_command_reports_a_partial_run(store):
    cs.bootstrap([1, 2, 3, 10], "mean", n_resamples=10**12, max_time=1e-9, store=store)
    finished = compstat("report", store, cwd=store.parent)
    assert (finished.returncode, finished.stdout) == (3, "run.html\n")
    assert "the same call carries on" in (store.parent / "run.html").read_text(encoding="utf-8")


def test_a_path_that_cannot_be_written(run, tmp_path):
    with pytest.raises(cs.InputError, match=r"Cannot write .*report.html: No such file"):
        run.report(tmp_path / "missing" / "report.html")


def test_labels_stay_text_and_numbers_are_typeset(tmp_path):
    names = ["<script>&amp;", "$x$ =1+1 -2\x1b[2J"]
    table = pd.DataFrame({"y": np.arange(80) * 1e-9, "<b>": np.repeat(names[::-1], 40)})
    options = {"n_resamples": 9999, "seed": 1, "scheduler": "sync"}
    test = cs.permutation_test(table, value="y", by="<b>", **options)
    page = Page(test.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "(“$x$ =1+1 -2\\x1b[2J” minus “<script>&amp;”)" in page.text
    assert "script" not in dict(page.tags) and "\x1b" not in page.text
    assert all(text in page.text for text in ("−4 × 10⁻⁸", "< 0.0002", "Figure 1.", "Began 20"))
    assert "null hypothesis" in dict(page.tags)["img"]["alt"]
