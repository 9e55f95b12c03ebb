"""Three frames of a clip, through a network that sees one frame at a time.

uv run --extra torch --with av python examples/video.py CLIP.mp4
"""

import itertools
import sys

import av
import numpy as np
import timm
import torch

import pinprick

network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
frames = itertools.islice(av.open(sys.argv[1]).decode(video=0), 70, 79, 3)
clip = np.stack([frame.to_ndarray(format="rgb24", width=224, height=128) for frame in frames])


def features(clips):
    """N x T x H x W x 3 bytes in, a feature map for each frame out."""
    x = ((torch.from_numpy(clips) / 255 - mean) / std).flatten(0, 1).permute(0, 3, 1, 2)
    with torch.no_grad():
        return network.forward_features(x).unflatten(0, clips.shape[:2]).transpose(1, 2)


for attack in ("noise", "penetrative", "auto"):
    run = pinprick.run(features, clip[None], task="signal", attack=attack, eps="2/255", budget=30)
    print(f"{attack}: the features change by {1 - run.summary['mean_score']:.1%}")
