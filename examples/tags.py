"""A tagger: this ResNet was trained to judge each of ImageNet's classes by itself.

uv run --extra torch python examples/tags.py PHOTOGRAPHS
"""

import sys

import pinprick

# It returns logits, so a tag is on above 0.
run = pinprick.run(
    "timm:resnet50.a1_in1k", sys.argv[1], task="multilabel", threshold=0, ignore_labels=True,
    budget=10, limit=12, out="pinprick-runs/tags",
)  # fmt: skip
print(run, run.summary["reading"], sep="\n")
