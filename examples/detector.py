"""A detector of your own, as a function that returns a list of boxes for each picture.

This one is FastestDet (github.com/dog-qiuqiu/FastestDet), whose raw output needs decoding:

    DETECTOR=fastestdet.onnx pinprick run examples/detector.py:detect photos/ --threshold 0.65

It resizes pictures for itself. Add `--input-shape 3 352 352` to attack them at its own size.
"""

import functools
import os

import numpy as np
import onnxruntime
from PIL import Image

SIDE, THRESHOLD, NMS_IOU = 352, 0.65, 0.45


def detect(batch):
    return [decode(network(picture), *picture.shape[:2]) for picture in batch]


def network(picture):
    resized = np.asarray(Image.fromarray(picture).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    blue_first = resized.transpose(2, 0, 1)[None, ::-1].astype(np.float32, order="C") / 255
    return session().run(None, {session().get_inputs()[0].name: blue_first})[0][0]


@functools.cache
def session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # It is too small to gain from more.
    return onnxruntime.InferenceSession(os.environ["DETECTOR"], options)


def decode(maps, height, width):
    """Each cell of the maps holds objectness, a centre, a size and class probabilities."""
    scores = maps[0] ** 0.6 * maps[5:].max(axis=0) ** 0.4
    rows, columns = np.nonzero(scores > THRESHOLD)
    cells = maps[:, rows, columns].T
    centres = (np.column_stack([columns, rows]) + np.tanh(cells[:, 1:3])) / maps.shape[:0:-1]
    sizes = 1 / (1 + np.exp(-cells[:, 3:5]))
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) * [width, height, width, height]
    labels, scores = cells[:, 5:].argmax(axis=1), scores[rows, columns]
    kept = []
    for index in np.argsort(-scores):
        if all(labels[k] != labels[index] or iou(boxes[k], boxes[index]) <= NMS_IOU for k in kept):
            kept.append(index)
    return {"boxes": boxes[kept], "labels": labels[kept], "scores": scores[kept]}


def iou(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)
