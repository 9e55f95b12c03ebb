import html
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import brightness_map, constant, images, linear, linear_labels, read_csv, write_images
from playwright.sync_api import sync_playwright
from scipy.stats import binomtest

import pinprick
from pinprick.cli import main

MARKUP = "<img src=x onerror=alert(1)>"
FORMULAS = ["=cmd|' calc'!A0.png", "+1.png", "-1.png", "@SUM(1).png"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


def hostile_run(tmp_path):
    data = write_images(tmp_path / "data", images(5), [f"{MARKUP}.png", *FORMULAS])
    classes = [f"={MARKUP}{n}" for n in range(3)]
    return pinprick.run(
        linear, data, classes=classes, attack="lsdat", eps=0.2, minimize=True, out="run"
    )


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["classification", "segmentation", "comparison"])
def test_a_page_opens_offline_and_fits_the_screen(browser, width, kind, tmp_path):
    if kind == "classification":
        content = hostile_run(tmp_path).html
    elif kind == "segmentation":
        content = pinprick.run(brightness_map, images(), task="segmentation", budget=9).html
    else:
        content = pinprick.compare(
            *(pinprick.run(linear, images(), attack=name) for name in ("auto", "noise"))
        ).html
    (tmp_path / "page.html").write_text(content, encoding="utf-8")
    page, requests, problems = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.goto((tmp_path / "page.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert not problems
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("svg polyline").count() >= 2
    assert (MARKUP in page.inner_text("body")) == (kind == "classification")
    if kind != "comparison":
        assert page.locator(".reading").bounding_box()["y"] < 800
    page.close()


def test_no_cell_of_the_table_is_a_formula(tmp_path):
    run = hostile_run(tmp_path)
    rows = read_csv(run.path / "samples.csv")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert {row["id"] for row in rows} == {f"{MARKUP}.png", *(f"'{name}" for name in FORMULAS)}


def test_no_id_writes_outside_the_folder_or_over_another(tmp_path):
    names = ["a.png", "A.png", "sub/a.png", "sub/a.jpg", "猫.png", "犬.png"]
    write_images(tmp_path / "data", images(), names)
    (tmp_path / "lists").mkdir()
    Path("lists/list.csv").write_text(
        "\n".join(["file", *(f"../data/{name}" for name in names)]), encoding="utf-8"
    )
    run = pinprick.run(linear, "lists/list.csv", eps=0.3, out="run")
    assert {(run.path / s.example).resolve().parent for s in run.samples} == {
        tmp_path / "run/examples"
    }
    assert len({s.example.lower() for s in run.samples}) == 6


def test_the_first_screen_gives_the_verdict():
    data = images(20)
    labels = linear_labels(data)
    labels[:4] = (labels[:4] + 1) % 3
    run = pinprick.run(linear, data, labels, eps="3/255", budget=7)
    fooled = sum(s.status == "fooled" for s in run.samples)
    assert f"{fooled} of 16 correctly classified inputs" in run.html
    assert run.summary["accuracy_under_attack_at_most"] == (16 - fooled) / 20
    assert (
        "labels only; patterns learned on other networks; no surrogates; what it learned"
        in run.html
    )


def test_a_run_suits_notebooks_and_pandas():
    run = pinprick.run(linear, images())
    assert pd.DataFrame(run.samples).query("status == 'fooled'").shape[0] == run.summary["fooled"]
    assert run._repr_html_().startswith("<iframe sandbox srcdoc=")


def test_a_comparison_is_paired_and_tested(capsys):
    weak = pinprick.run(linear, images(30), eps=0.1, out="weak")
    pinprick.run(lambda batch: batch.mean(axis=(1, 2, 3)) > 200, images(30), limit=12, out="firm")
    (difference,) = pinprick.compare("weak", "firm").differences
    shared = {s.id for s in pinprick.Run("firm").samples}
    fooled = sum(s.status == "fooled" for s in weak.samples if s.id in shared)
    assert (difference.only_first, difference.only_second, difference.beyond_chance) == (
        fooled,
        0,
        True,
    )
    assert difference.p_value == pytest.approx(binomtest(0, fooled).pvalue)
    assert not pinprick.compare(weak, weak).differences[0].beyond_chance
    assert main(["report", "weak", "firm"]) == 0
    assert "beyond chance" in capsys.readouterr().out
    assert "beyond chance" in Path("comparison.html").read_text(encoding="utf-8")


def test_runs_on_other_data_are_not_paired_by_their_row_numbers():
    runs = [pinprick.run(linear, np.roll(images(), shift, 0), budget=1) for shift in (0, 1)]
    with pytest.raises(pinprick.InputError, match="no input in common"):
        pinprick.compare(*runs)


@pytest.mark.parametrize("options", [{}, {"param": {"tiles": False}}, {"attack": "lsdat"}])
def test_every_best_entry_is_drawn_with_its_parts(options):
    pinprick.run(linear, images(), eps=0.2, budget=10, out="run", **options)
    page = Path("run/report.html").read_text()
    assert page.count(">Low-rank part<") == page.count("of successes</p>") > 0


def test_users_text_stays_text_in_every_page(tmp_path):
    run = hostile_run(tmp_path)
    shutil.copytree(run.path, tmp_path / MARKUP)
    for page in (run.html, pinprick.compare(run, tmp_path / MARKUP).html):
        assert MARKUP not in page
        assert html.escape(MARKUP) in page


def test_a_constant_model_does_not_win_a_comparison(capsys):
    data = images(30)
    labels = linear_labels(data)
    pinprick.run(linear, data, labels, eps=0.1, classes=["ant", "bee", "cat"], out="real")
    pinprick.run(constant, data, labels, eps=0.1, classes=["ant", "bee", "cat"], out="constant")
    assert not pinprick.compare("real", "constant").differences[0].beyond_chance
    assert main(["report", "real", "constant"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "cannot be ranked, because constant is inconclusive" in shown
    assert f"clean accuracy {np.mean(labels == 0):.0%}" in shown
    assert "Recall of bee 100%, 0%" in shown
