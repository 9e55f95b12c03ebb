import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import Recorder, brightness_map, constant, images, linear, read_csv, write_images
from PIL import Image

import pinprick
from pinprick.core.errors import SampleError
from pinprick.core.framing import Framing
from pinprick.data.images import decode

(PICTURE,) = images(1)
DEEP = np.random.default_rng(0).integers(0, 65536, (12, 16, 3), dtype=np.uint16)


def as_tiff(pixels):
    tifffile.imwrite(buffer := io.BytesIO(), pixels)
    return buffer.getvalue()


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("tag", "turn"),
    [
        (1, None),
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_exif_orientation(kind, tag, turn):
    image, exif = Image.fromarray(PICTURE), Image.Exif()
    exif[0x112] = tag
    stored = image.transpose(Image.Transpose[turn]) if turn else image
    assert np.array_equal(decode(saved(stored, kind, exif=exif, lossless=True)), PICTURE)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "PNG"),
        ("P", "PNG"),
        ("1", "PNG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("CMYK", "TIFF"),
        ("RGB", "BMP"),
        ("P", "GIF"),
    ],
)
def test_colour_modes(mode, kind):
    image = Image.fromarray(PICTURE).convert(mode)
    assert np.array_equal(
        Framing(channels=3).apply(decode(saved(image, kind))), image.convert("RGB")
    )


def test_what_is_transparent_shows_as_white():
    pixels = np.array([[[200, 0, 0, 255], [200, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    assert decode(saved(Image.fromarray(pixels), "PNG")).tolist() == [
        [[200, 0, 0], [255] * 3, [204] * 3]
    ]


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, as_tiff])
@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0].copy()], ids=["colour", "grey"])
def test_sixteen_bits_are_kept(encode, pixels):
    assert np.array_equal(decode(encode(pixels)), np.atleast_3d(pixels))


def test_a_sixteen_bit_run_stays_sixteen_bit(tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(DEEP))
    recorder = Recorder(lambda batch: linear(batch // 257))
    run = pinprick.run(recorder, tmp_path / "deep.png", eps=0.2, input_type="uint16")
    assert np.array_equal(recorder.rows[0], DEEP)
    assert np.array_equal(run.example(run.samples[0]), recorder.rows[-1])
    assert run.samples[0].distance == pytest.approx(0.2, abs=1e-4)


def test_a_function_gets_eight_bits_unless_it_asks_and_the_run_says_so(tmp_path):
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(PICTURE.astype(np.uint16) * 257))
    recorder = Recorder()
    assert "had 16 bits" in pinprick.run(recorder, tmp_path / "deep.png").html
    assert np.array_equal(recorder.rows[0], PICTURE)


def test_a_huge_picture_is_refused_from_its_header():
    content = bytearray(saved(Image.fromarray(PICTURE), "PNG"))
    content[16:24] = struct.pack(">II", 13_000, 13_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(SampleError, match="over the limit"):
        decode(bytes(content))


def test_several_pages_are_refused():
    first, second = map(Image.fromarray, images(2))
    with pytest.raises(SampleError, match="several frames"):
        decode(saved(first, "TIFF", save_all=True, append_images=[second]))


@pytest.mark.parametrize("mode", ["center", "squash"])
@pytest.mark.parametrize("shape", [(75, 101, 3), (90, 61, 3)])
def test_framing_matches_timm(mode, shape):
    import timm

    (picture,) = images(1, shape)
    transform = timm.data.create_transform(
        32, interpolation="bicubic", crop_pct=0.875, crop_mode=mode, normalize=False
    )
    framing = Framing((32, 32), 3, 0.875, mode, Image.Resampling.BICUBIC)
    assert np.array_equal(
        framing.apply(picture), transform(Image.fromarray(picture)).permute(1, 2, 0)
    )
    assert np.array_equal(framing.apply(picture[:32, :32]), picture[:32, :32])


def test_a_folder_as_people_have_it(tmp_path):
    names = ["a.PNG", "really-png.jpg", "ünï cödé 猫.png", "large.png"]
    folder = write_images(tmp_path / "data", [*images(3), *images(1, (30, 20, 3))], names)
    for litter in (
        ".DS_Store",
        "._a.PNG",
        "Thumbs.db",
        "notes.txt",
        "broken.png",
        "__MACOSX/a.png",
    ):
        (folder / litter).parent.mkdir(exist_ok=True)
        (folder / litter).write_bytes(b"\0\5\x16\7")
    run = pinprick.run(constant, folder, budget=2, out=folder / "run")
    statuses = dict.fromkeys(names, "survived") | {"broken.png": "error"}
    assert {row["id"]: row["status"] for row in read_csv(run.path / "samples.csv")} == statuses


def test_an_input_too_large_to_search_is_refused_before_its_attack(monkeypatch):
    monkeypatch.setattr("pinprick.core.sizes.MOST_SEARCHED", 2000)
    monkeypatch.setattr("pinprick.core.blocks.MOST_PIXELS_SEARCHED", 1000)
    monkeypatch.setattr("pinprick.core.blocks.USUAL_SIDE", 10)
    (large,), segmenter = images(1, (40, 40, 3)), Recorder(brightness_map)
    with pytest.raises(pinprick.InputError, match="40 x 40 x 3 is over the limit of 2,000 entries"):
        pinprick.run(segmenter, [large], task="segmentation")
    assert len(segmenter.rows) == 1
    run = pinprick.run(brightness_map, [*images(3), large], task="segmentation", budget=2)
    assert ["over the limit" in (s.error or "") for s in run.samples] == [False] * 3 + [True]
    in_blocks = pinprick.run(lambda batch: batch[:, 0, 0, 0] == large[0, 0, 0], [large], budget=5)
    assert in_blocks.fooling_rate == 1
