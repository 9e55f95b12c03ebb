"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import images, write_images, write_onnx

from pinprick.cli import app, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What a command names, if it needs no download, server or data of the reader's.
AT_HAND = re.compile(r"pinprick (attacks|(run|assess) model\.onnx images/|(verify|report) runs/)")
pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_examples_run(page, tmp_path, monkeypatch):
    # An assessment then leaves out the public surrogates, which it would have to download.
    monkeypatch.setattr("pinprick.core.space.Space.is_one_picture", False)
    write_onnx("model.onnx")
    write_images(tmp_path / "images", images(12))  # Enough to hold every class.
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, namespace)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            if found := re.search(r"(?:^|\s)(pinprick .*)", line):
                words = shlex.split(found[1], comments=True)[1:]
                app.parse_args(words, exit_on_error=False)
                if AT_HAND.match(found[1]):
                    words += ["--budget", "3"] * (words[0] == "assess")  # The usual one is slow.
                    # The toy model is easy to fool, so a gate must fail, and all else succeed.
                    assert main(words) == ("--fail-above" in words), line


def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
