"""DICOM, TIFFs of measurements, and HEIC."""

import io
import shutil
from pathlib import Path

import numpy as np
import pillow_heif
import pydicom
import pytest
import tifffile
from helpers import Recorder, images, write_onnx
from PIL import Image

import pinprick
from pinprick.data import formats

# The scans that come inside pydicom. Its own function for finding them may download others.
SCANS = Path(pydicom.__file__).parent / "data/test_files"


def by_first_entry(clean):
    return Recorder(lambda batch: batch.reshape(len(batch), -1)[:, 0] != clean.flat[0])


@pytest.mark.parametrize(("slope", "intercept"), [(1, -1024), (0.37, -11.2), (2, 0.5)])
def test_a_scan_is_read_in_its_units_and_saved_on_its_grid(slope, intercept):
    scan = pydicom.dcmread(SCANS / "CT_small.dcm")
    scan.RescaleSlope, scan.RescaleIntercept = slope, intercept
    Path("series").mkdir()
    scan.save_as("series/IM0001")
    clean = scan.pixel_array * slope + intercept
    model = Recorder(lambda batch: np.abs(batch - clean).max(axis=(1, 2)) > 1)
    run = pinprick.run(model, "series", eps=5, out="run")
    assert model.rows[0] == pytest.approx(clean, abs=1e-3)

    (sample,) = run.samples
    saved = pydicom.dcmread(run.path / sample.example)
    assert (saved.RescaleSlope, saved.RescaleIntercept) == (slope, intercept)
    assert (saved.PixelSpacing, saved.Modality) == (scan.PixelSpacing, "CT")
    assert saved.SOPInstanceUID != scan.SOPInstanceUID
    assert str(scan.PatientName).encode() not in (run.path / sample.example).read_bytes()
    change = np.abs(saved.pixel_array - scan.pixel_array).max()
    assert (change, sample.distance) == (5 // slope, pytest.approx(change * slope))
    assert run.example(sample).tobytes() in {row.tobytes() for row in model.rows}
    assert pinprick.verify(run, model).all_confirmed


@pytest.mark.parametrize(
    "name",
    [
        "MR_small_bigendian.dcm",
        "MR_small_jpeg_ls_lossless.dcm",
        "MR_small_jp2klossless.dcm",
        "SC_rgb_jpeg_gdcm.dcm",
        "SC_ybr_full_422_uncompressed.dcm",
        "SC_rgb_rle_2frame.dcm",
    ],
)
def test_each_encoding_of_a_scan_is_saved_without_loss(name):
    shutil.copy(SCANS / name, "scan.dcm")
    loaded = formats.load("scan.dcm", formats.Needs())
    assert np.array_equal(loaded.row, pydicom.dcmread("scan.dcm").pixel_array)
    assert np.array_equal(
        formats.read_example("x.dcm", loaded.format.encode(loaded.row)), loaded.row
    )


def test_lossy_jpeg_of_twelve_bits_is_decoded_and_a_damaged_one_is_named():
    row = formats.load(str(SCANS / "JPGExtended.dcm"), formats.Needs()).row
    assert (row.shape, row[420, 140], row[230, 120]) == ((1024, 256), 244, 95)  # As libjpeg's.
    scan = pydicom.dcmread(SCANS / "JPGExtended.dcm")
    scan.PixelData = pydicom.encaps.encapsulate([b"\xff\xd8 no JPEG"])
    scan.save_as("scan.dcm")
    with pytest.raises(
        pinprick.InputError, match=r"stored as JPEG Extended .* save it uncompressed"
    ):
        pinprick.run(np.sum, "scan.dcm", eps=1)


@pytest.mark.parametrize(
    ("tags", "window", "ends"),
    [
        ({"WindowCenter": [40, 300], "WindowWidth": [400, 1500]}, None, (-160, 239)),
        ({"WindowCenter": 40, "WindowWidth": 400}, (-600, 1500), (-1350, 149)),
        ({}, None, (-896, 1167)),
        ({"PhotometricInterpretation": "MONOCHROME1"}, None, (1167, -896)),
    ],
)
def test_a_colour_model_sees_a_scan_as_a_viewer_shows_it(tags, window, ends):
    scan = pydicom.dcmread(SCANS / "CT_small.dcm")
    scan.update(tags)
    scan.save_as("scan.dcm")

    def shown(file):
        units = pydicom.dcmread(file).pixel_array - 1024.0
        grey = np.rint(((units - ends[0]) / (ends[1] - ends[0])).clip(0, 1) * 255)
        picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
        return np.asarray(picture.resize((32, 32), Image.Resampling.BILINEAR), int)

    model = Recorder(lambda batch: np.abs(batch - shown("scan.dcm")).max(axis=(1, 2, 3)) > 1)
    options = {"input_shape": [3, 32, 32], "window": window}
    run = pinprick.run(model, "scan.dcm", eps=40, out="run", **options)
    assert np.abs(model.rows[0] - shown("scan.dcm")).max() <= 1
    assert f"{ends[0]} is black and {ends[1]} is white" in run.summary["reading"]
    example = run.path / run.samples[0].example
    assert np.abs(pydicom.dcmread(example).pixel_array - scan.pixel_array).max() == 40
    sent = {row.tobytes() for row in model.rows}
    assert pinprick.verify(run, model).all_confirmed
    assert model.rows[-1].tobytes() in sent
    assert np.abs(model.rows[-1] - shown(example)).max() <= 1


def test_a_scan_goes_into_a_colour_graph_with_no_option_but_its_size():
    shutil.copy(SCANS / "CT_small.dcm", "scan.dcm")
    write_onnx("model.onnx")
    ample = {"eps": 900, "sees": "scores", "budget": 500}  # The checks need an example.
    run = pinprick.run("model.onnx", "scan.dcm", range=(0, 255), out="run", **ample)
    assert run.samples[0].example.endswith(".dcm")
    assert pinprick.verify(run).confirmed == 1
    pinprick.run("model.onnx", "scan.dcm", through="jpeg:90", out="jpeg", **ample)
    assert [Image.open(file).size for file in Path("jpeg/sent").iterdir()] == [(128, 128)]
    with pytest.raises(pinprick.InputError, match="--window has no effect"):
        pinprick.run("model.onnx", images(), window=(40, 400))


def test_a_colour_models_gradients_reach_a_scan_through_its_window():
    shutil.copy(SCANS / "CT_small.dcm", "scan.dcm")
    write_onnx("model.onnx")
    options = {"range": (0, 255), "window": (40, 400), "minimize": True, "eps": 300, "budget": 12}
    guided, blind = (
        pinprick.run("model.onnx", "scan.dcm", **options, **more).samples[0]
        for more in ({"surrogate": "self"}, {"attack": "noise"})
    )
    assert guided.trace[0][0] == 1
    assert guided.distance < (blind.distance or np.inf)


BANDS = np.random.default_rng(0).integers(0, 9000, (12, 16, 13), dtype=np.uint16)
PLACE = (33550, "d", 3, (10.0, 10.0, 0.0), True)


@pytest.mark.parametrize(
    ("values", "stored", "options"),
    [
        (BANDS, BANDS, {"planarconfig": "contig", "compression": "lzw"}),
        (BANDS, np.moveaxis(BANDS, 2, 0), {"planarconfig": "separate"}),
        (BANDS[..., :4], BANDS[..., :4], {"photometric": "rgb", "extrasamples": [0]}),
        (np.moveaxis(BANDS, 2, 0), np.moveaxis(BANDS, 2, 0), {}),
        (BANDS, BANDS, {}),
        (BANDS[..., 0] / 7, BANDS[..., 0] / 7, {}),
    ],
    ids=["bands", "planes", "infrared", "pages", "rows as pages", "floats"],
)
def test_every_band_of_a_tiff_reaches_the_model(values, stored, options):
    tifffile.imwrite("a.tif", stored, extratags=[PLACE], **{"photometric": "minisblack"} | options)
    model = by_first_entry(values)
    run = pinprick.run(model, "a.tif", eps=20, out="run")
    assert np.array_equal(model.rows[0], values)
    with tifffile.TiffFile(run.path / run.samples[0].example) as saved:
        assert saved.asarray().tobytes() in {row.tobytes() for row in model.rows[1:]}
        assert saved.pages[0].tags[PLACE[0]].value == PLACE[3]
    assert pinprick.verify(run, model).all_confirmed


@pytest.mark.parametrize("shape", [("n", 13, 12, 16), ("n", 12, 16, 13)])
def test_a_graph_gets_the_bands_where_it_declares_them(shape):
    tifffile.imwrite("a.tif", BANDS, photometric="minisblack", planarconfig="contig")
    weights = write_onnx("model.onnx", shape)
    laid_out = BANDS if shape[3] == 13 else np.moveaxis(BANDS, 2, 0)
    (sample,) = pinprick.run("model.onnx", "a.tif", eps=1000).samples
    assert (sample.status, sample.label) == ("fooled", (laid_out.ravel() @ weights).argmax())


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic_is_read_upright(orientation):
    upright = Image.fromarray(images(1, (2, 3, 3))[0]).resize((96, 64))
    stored = upright.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else upright
    (exif := Image.Exif())[0x112] = orientation
    heif = pillow_heif.from_bytes("RGB", stored.size, stored.tobytes())
    heif.save(buffer := io.BytesIO(), quality=-1, chroma=444, exif=exif.tobytes())
    row = formats.read_example("a.heic", buffer.getvalue())
    assert np.abs(row.astype(int) - np.asarray(upright)).max() <= 3
