"""A toy detector whose right answers are known: it finds three places while they are bright."""

import numpy as np

HEIGHT, WIDTH = 48, 64
CORNERS = np.array([[4, 4, 20, 20], [40, 6, 60, 22], [8, 28, 30, 44]], float)
CLASSES = np.array([0, 1, 0])
NAMES = ["cat", "dog"]


def pictures(count=4, levels=(131, 131, 200)):
    """Each object is found while its mean level is at least 128."""
    batch = np.random.default_rng(0).integers(40, 80, (count, HEIGHT, WIDTH, 3), dtype=np.uint8)
    for (left, top, right, bottom), level in zip(CORNERS.astype(int), levels, strict=True):
        batch[:, top:bottom, left:right] = level
    return batch


def scores_of(picture):
    boxes = CORNERS.astype(int)
    means = np.array([picture[top:low, left:right].mean() for left, top, right, low in boxes])
    return 1 / (1 + np.exp((128 - means) / 16))


def detector(batch):
    """As torchvision answers."""
    return [{"boxes": CORNERS, "labels": CLASSES, "scores": scores_of(x)} for x in batch]


def written_as(write):
    """The same detector, with `write(corners, classes, scores)` for the boxes that it finds."""

    def model(batch):
        return [
            write(CORNERS[s >= 0.5], CLASSES[s >= 0.5], s[s >= 0.5]) for s in map(scores_of, batch)
        ]

    return model


def darken(target):
    """An attack that hides whatever can be hidden."""
    yield target.ball.fill(-np.ones_like(target.x))
