import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import images, linear, write_images
from playwright.sync_api import sync_playwright

import pinprick
from pinprick.cli import main

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_opens_offline_fits_the_screen_and_keeps_text_as_text(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    data = write_images(tmp_path / "data", images(2), [f"{MARKUP}.png", "b.png"])
    classes = [f"{MARKUP}{n}" for n in range(3)]
    found = pinprick.assess(linear, data, classes=classes, eps=0.3, access="scores", budget=9)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((found.path / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert MARKUP in page.inner_text("body")
        assert page.inner_text("h1").rstrip(".") in found.verdict
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        pictures = page.locator(".sizes").first.locator("img").all()
        (top,) = {picture.bounding_box()["y"] for picture in pictures}
        assert top < 800


def test_the_page_shows_results_while_the_work_goes_on():
    seen = set()

    def watching(batch):
        if Path("a/assessment.json").exists():
            partial = pinprick.Assessment("a")
            seen.add((partial.summary["complete"], partial.results[0]["change"]))
        return linear(batch)

    pinprick.assess(watching, images(2), access="labels", budget=2, out="a")
    assert seen == {(False, "blur")}


def test_the_pages_command_repeats_it_and_a_step_can_be_verified():
    Path("m.py").write_text("from helpers import linear")
    np.save("x.npy", images(3))
    options = {"eps": ["20/255", "60/255"], "access": "labels", "budget": 5, "seed": 2}
    first = pinprick.assess("m.py:linear", "x.npy", out="a", **options)
    command = Path("a/report.html").read_text().split('<pre class="panel">')[1].split("<")[0]
    assert main([*shlex.split(command)[1:], "--out", "b"]) == 0
    assert pinprick.Assessment("b").results == first.results
    step = "a/steps/linf-60-255-labels"
    assert (main(["report", step]), main(["verify", step])) == (0, 0)
    assert pinprick.Run(step).summary["fooled"] > 0


def test_the_weights_find_what_a_few_blind_tries_do_not():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(576, 3))
    stranger = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(576, 3))
    found = pinprick.assess(network, images(4), eps="8/255", budget=3, surrogate=stranger).figures
    rates = {cell.access: cell.fooling_rate for cell in found.at_reference}
    assert list(rates) == ["labels", "scores", "surrogates", "weights"]
    assert rates["weights"] > rates["surrogates"]
    assert [effect.access for effect in found.mitigations[0].attacked_afresh] == [
        "labels",
        "weights",
    ]
