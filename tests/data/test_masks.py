"""Masks as data sets name and colour them."""

from pathlib import Path

import numpy as np
import pytest
from helpers import images, write_images

import pinprick
from pinprick.core.errors import InputError
from pinprick.data.palettes import palette_from

DATA = images(2)
COLOURS = np.array([(0, 0, 0), (128, 64, 128), (192, 0, 7)], np.uint8)
NAMES = ["sky", "road", "parked car"]


def segment(batch):
    return (batch[..., 0] // 86).astype(np.uint8)


def clean_scores(*arguments, **options):
    run = pinprick.run(segment, *arguments, budget=0, task="segmentation", **options)
    return [sample.score_clean for sample in run.samples]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.png", "masks/{}_mask.png"),
        ("images/img_{}.png", "masks/mask_{}.png"),
        ("images/city/{}_leftImg8bit.png", "masks/city/{}_gtFine_labelIds.png"),
        ("images/{}.png", "images/{}_mask.png"),
        ("images/{}_sat.png", "images/{}_mask.png"),
        ("images/{}.jpg", "images/{}.png"),
    ],
)
def test_masks_are_paired(image, mask):
    write_images(".", DATA, [image.format(n) for n in ("1", "11")])
    write_images(".", segment(DATA), [mask.format(n) for n in ("1", "11")])
    assert clean_scores("images", masks=Path(mask).parts[0]) == [1, 1]
    Path("list.csv").write_text(f"image,mask\n{image.format(11)},{mask.format(11)}")
    assert clean_scores("list.csv") == [1]


def test_masks_beside_the_inputs_are_never_attacked_as_inputs():
    write_images("images", DATA, ["a.png", "a_mask.png"])
    with pytest.raises(InputError, match="--masks images"):
        pinprick.run(segment, "images")


def test_colour_masks_are_read_with_a_palette():
    write_images("images", DATA)
    write_images("masks", COLOURS[segment(DATA)])
    Path("all.csv").write_text("name,r,g,b\nsky,0,0,0\nroad,128,64,128\ncar,192,0,7")
    Path("few.csv").write_text("name,r,g,b\nsky,0,0,0\nroad,128,64,128")
    assert clean_scores("images", masks="masks", palette="all.csv") == [1, 1]
    for palette, message in [(None, "with --palette"), ("few.csv", r"colour \(192, 0, 7\)")]:
        with pytest.raises(InputError, match=message):
            clean_scores("images", masks="masks", palette=palette)
    with pytest.raises(InputError, match="--palette has no effect"):
        clean_scores("images", palette="all.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Colours\nB;G;R;Class ID\n7;0;192;2\n0;0;0;0\n128;64;128;1"),
        ("a.csv", 'name,color\nroad,"(128, 64, 128)"\nsky,#000000\nParked_Car,#C00007'),
        ("a.txt", "0 0 0\tsky\n192 0 7\tparked car\n128 64 128\troad"),
        (
            "a.txt",
            "# label:color_rgb:parts:actions\nsky:0,0,0::\nroad:128,64,128::\nparked car:192,0,7::",
        ),
        ("a.txt", "#000000\n#804080\n#c00007"),
        ("a.csv", "2,192,0,7\n1,128,64,128\n0,0,0,0"),
        ("a.json", '{"road": [128, 64, 128], "sky": "#000000", "parked car": [192, 0, 7]}'),
    ],
)
def test_palettes_as_tools_write_them(name, text):
    Path(name).write_text(text)
    found = dict(palette_from(name, [[name] for name in NAMES]))
    assert found == {tuple(colour): index for index, colour in enumerate(COLOURS.tolist())}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sky,0,0,0\nroad,0,0,0", "to two classes"),
        ("sky,0,0,0\nroad,1,2", "line 2: a colour is three numbers"),
        ("sky,0,0,0\nraod,1,2,3", "'raod' is none of the model's classes"),
        ("sky,0,0,0,255\nroad,1,2,3,255", "opacity"),
    ],
)
def test_an_unclear_palette_is_refused(text, message):
    Path("a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        palette_from("a.txt", [[name] for name in NAMES])
