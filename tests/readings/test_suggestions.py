"""What is said of a reply that cannot be read."""

import shlex

import jmespath
import pytest

from pinprick.readings.suggestions import outline, suggestion

SCORES = {"cat": 0.9, "dog": 0.1}


@pytest.mark.parametrize(
    ("reply", "part"),
    [
        ({"id": "r1", "data": {"took": 0.1, "scores": SCORES}}, SCORES),
        ({"meta": {"ms": 3}, "outputs": [{"top-label": "cat", "file": "a"}]}, "cat"),
        ({"version": "2", "logits": [[1.5, -2.0]]}, [[1.5, -2.0]]),
        (
            {"predictions": [{"tagId": "7", "tagName": "cat", "p": 0.9}]},
            [{"label": "cat", "score": 0.9}],
        ),
    ],
)
def test_the_first_suggestion_picks_out_the_answer(reply, part):
    assert jmespath.search(shlex.split(suggestion(reply).rstrip("."))[2], reply) == part


def test_an_outline_shows_keys_that_follow_a_long_value():
    reply = {"image": "x" * 999, "embedding": [0.5] * 512, "label": "cat"}
    assert outline(reply).endswith("'embedding': [0.5, 0.5, and 510 more], 'label': 'cat'}")
    assert len(outline(reply)) < 120
