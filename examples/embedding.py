"""An embedding: does a photograph still match itself, as a search for copies needs it to?

uv run --extra torch python examples/embedding.py PHOTOGRAPHS
"""

import sys

import torch
from transformers import AutoModel

import pinprick


class Embedder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = AutoModel.from_pretrained("facebook/dinov2-small")

    def forward(self, pictures):
        return self.network(pictures).pooler_output


run = pinprick.run(
    Embedder(), sys.argv[1], task="embedding", threshold=0.8, input_shape=(3, 224, 224),
    mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225),
    budget=10, limit=12, out="pinprick-runs/embedding",
)  # fmt: skip
print(run, run.summary["reading"], sep="\n")
