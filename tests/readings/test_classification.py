import collections

import numpy as np
import pytest
import torch
from helpers import images, linear, results
from scipy.special import expit, softmax

import pinprick

DATA = images(12)
WORDS = np.array(["no", "yes"])
Pair = collections.namedtuple("Pair", "features logits")


def two_columns(batch):
    return linear(batch)[:, :2]


def lead(scores):
    return scores[:, 1] - scores[:, 0]


def ranked(scores):
    return [
        [(str(WORDS[k]), float(row[k])) for k in np.argsort(-row)]
        for row in softmax(scores, axis=1)
    ]


FORMS = {
    "probabilities": lambda s: softmax(s, axis=1),
    "logit": lead,
    "logit column": lambda s: lead(s)[:, None],
    "sigmoid": lambda s: expit(lead(s)),
    "sigmoid column": lambda s: expit(lead(s))[:, None],
    "integers": lambda s: s.argmax(axis=1),
    "list of integers": lambda s: s.argmax(axis=1).tolist(),
    "tuple of integers": lambda s: tuple(s.argmax(axis=1)),
    "booleans": lambda s: lead(s) > 0,
    "float labels": lambda s: s.argmax(axis=1) * 1.0,
    "one-hot": lambda s: np.eye(2, dtype=int)[s.argmax(axis=1)],
    "pooled": lambda s: s[..., None, None],
    "tensor": lambda s: torch.tensor(s, requires_grad=True),
    "dict": lambda s: {"features": s * 0, "logits": s},
    "tuple": lambda s: (s, s * 0),
    "named tuple": lambda s: Pair(s * 0, s),
    "words": lambda s: WORDS[s.argmax(axis=1)].tolist(),
    "bytes": lambda s: WORDS[s.argmax(axis=1)].astype("S"),
    "ranked words": lambda s: WORDS[np.argsort(-s)].tolist(),
    "top-k pairs": ranked,
    "top-1 pair": lambda s: [row[0] for row in ranked(s)],
    "top-k records": lambda s: [[{"label": w, "score": p} for w, p in row] for row in ranked(s)],
    "top-k mapping": lambda s: [dict(reversed(row)) for row in ranked(s)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_output_agrees_with_two_columns(form):
    labels, options = (
        two_columns(DATA).argmax(axis=1),
        {"eps": "4/255", "budget": 20, "classes": list(WORDS), "attack": "noise"},
    )
    run = pinprick.run(lambda batch: FORMS[form](two_columns(batch)), DATA, labels, **options)
    assert results(run) == results(pinprick.run(two_columns, DATA, labels, **options))
    assert 0 < run.fooling_rate < 1


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        (FORMS["integers"], {"attack": "square"}, "square needs scores"),
        (FORMS["words"], {"sees": "scores"}, "labels only"),
        (FORMS["tuple"], {}, "--output: 0, 1"),
        (lambda s: {"a": s, "b": s}, {"output": "c"}, "--output: a, b"),
        (lambda s: np.tile([7, 3, 5], (len(s), 1)), {}, "ranked classes or scores"),
        (lambda s: s, {"attack": "dla", "sees": "labels"}, "dla needs scores"),
    ],
)
def test_what_cannot_be_read_is_named(form, options, message):
    with pytest.raises(pinprick.InputError, match=message):
        pinprick.run(lambda batch: form(two_columns(batch)), DATA, **options)


@pytest.mark.parametrize("extra", [-1, 1])
def test_a_wrong_row_count_is_no_verdict(extra):
    with pytest.raises(pinprick.IncompleteError, match=f"answered {1 + extra} rows when sent 1"):
        pinprick.run(lambda batch: np.zeros(len(batch) + extra), DATA)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_model_that_only_gives_nan_has_no_verdict(bad):
    run = pinprick.run(lambda batch: np.full((len(batch), 3), bad), DATA)
    assert (run.summary["errors"], run.fooling_rate) == (12, None)
