"""DICOM files. A grey scan is read in its modality's units, such as Hounsfield's."""

import copy
import io
import math
import warnings
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from pinprick.core import fingerprints
from pinprick.core.errors import SampleError
from pinprick.core.extras import require
from pinprick.core.scans import ShownScan
from pinprick.core.space import Array, Space, check_range, check_size

SUFFIXES = (".dcm", ".dicom", ".ima")
PREAMBLE, SIGNATURE = 128, b"DICM"
PIXEL_GROUP = 0x0028
KEPT_TAGS = (
    *("SOPClassUID", "Modality", "BodyPartExamined", "ViewPosition", "PresentationLUTShape"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PatientOrientation", "InstanceNumber"),
    *("SliceThickness", "SpacingBetweenSlices", "SliceLocation", "ImagerPixelSpacing", "FrameTime"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)
"""With the description of the pixels, all that a viewer needs. None of it names the patient."""


@dataclass(frozen=True)
class Dicom:
    header: Any
    slope: float
    intercept: float
    suffix = ".dcm"

    def encode(self, row: Array) -> bytes:
        """A derived image in a study of its own, so that no archive mistakes it for the scan."""
        pydicom = require("pydicom", "dicom")
        header = copy.deepcopy(self.header)
        stored = np.rint((row.astype(np.float64) - self.intercept) / self.slope)
        kind = f"<{'ui'[header.PixelRepresentation]}{math.ceil(header.BitsStored / 8)}"
        shade = header.PhotometricInterpretation if header.SamplesPerPixel == 1 else "RGB"
        header.set_pixel_data(stored.astype(kind), shade, header.BitsStored)
        digest = fingerprints.of_content(header.PixelData)
        for level in ("Study", "Series", "SOP"):
            uid = pydicom.uid.generate_uid(entropy_srcs=[level, digest])
            setattr(header, f"{level}InstanceUID", uid)
        header.PatientName, header.PatientID = "pinprick^example", "pinprick"
        header.ImageType = ["DERIVED", "SECONDARY"]
        header.SeriesDescription = "Changed to test a model; not for diagnosis"
        header.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        return buffer.getvalue()

    def rescaled(self, stored: Array, bounds: tuple[float, float] | None) -> tuple[Array, Space]:
        """The values, and a space whose levels are the steps that the file can store."""
        shift, unit = round(self.intercept / self.slope), 1 / self.slope
        origin, bits = self.intercept - shift * self.slope, self.header.BitsStored
        low, high = int(stored.min()) + shift, int(stored.max()) + shift
        if bounds:
            check_range(np.array([low, high]) * self.slope + origin, *bounds)
            least = shift - self.header.PixelRepresentation * 2 ** (bits - 1)
            low = min(low, max(least, math.ceil((bounds[0] - origin) * unit)))
            high = max(high, min(least + 2**bits - 1, math.floor((bounds[1] - origin) * unit)))
        space = Space(
            stored.shape,
            np.dtype(np.float32),
            low,
            high,
            unit,
            on_grid=True,
            range_is_guessed=not bounds,
            origin=origin,
        )
        return space.to_row(stored.astype(np.float32) + shift), space

    def shown(self, stored: Array, window: tuple[float, float] | None) -> tuple[Array, ShownScan]:
        """Through the given window, or the file's first, or else one that holds all its values.

        The header keeps that window, so a viewer shows an example as the model saw it.
        """
        row, space = self.rescaled(stored, None)
        header = self.header
        if window:
            _set_window(header, *window, "LINEAR")
        elif (_first(header, "WindowWidth") or 0) <= 0 or _first(header, "WindowCenter") is None:
            low, high = float(row.min()), float(row.max())
            _set_window(header, (low + high) / 2, high - low or 1, "LINEAR_EXACT")
        centre, width = (float(_first(header, key)) for key in ("WindowCenter", "WindowWidth"))
        # The standard's usual function counts whole values, and so ends one short of the width.
        is_exact = width <= 1 or _first(header, "VOILUTFunction") == "LINEAR_EXACT"
        black, white = centre - width / 2, centre + width / 2 - (not is_exact)
        if header.PhotometricInterpretation == "MONOCHROME1":
            black, white = white, black
        return row, ShownScan(**vars(space), black=black, white=white)


def is_dicom(name: str, start: bytes) -> bool:
    return start[PREAMBLE:].startswith(SIGNATURE) or name.lower().endswith(SUFFIXES)


def read(content: bytes) -> tuple[Array, Dicom]:
    """The stored values, with colour as RGB."""
    pydicom = require("pydicom", "dicom")
    # Scanners bend the standard in many small ways, and pydicom warns of each.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        scan = pydicom.dcmread(io.BytesIO(content), force=True)
        if "PixelData" not in scan or scan.BitsAllocated > 16:
            raise SampleError("holds no DICOM image of up to 16 bits")
        check_size((int(scan.get("NumberOfFrames") or 1), scan.Rows, scan.Columns), entry_bytes=4)
        if "TransferSyntaxUID" not in scan.file_meta:  # Old files; this is the standard's default.
            scan.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        stored, header = _pixels(scan), pydicom.Dataset()
        header.update(scan.group_dataset(PIXEL_GROUP))
        for tag in KEPT_TAGS:
            if tag in scan:
                header[tag] = scan[tag]
        if scan.PhotometricInterpretation == "PALETTE COLOR" or "ModalityLUTSequence" in scan:
            raise SampleError("maps its values through a table, which no example could be saved in")
        header.remove_private_tags()
        slope, intercept = (
            _rescale(header, "RescaleSlope", 1),
            _rescale(header, "RescaleIntercept", 0),
        )
    if slope <= 0:
        raise SampleError(f"has the RescaleSlope {slope:g}, which is not positive")
    return stored.astype(stored.dtype.newbyteorder("=")), Dicom(header, slope, intercept)


def _pixels(scan: Any) -> Array:
    pydicom, syntax = require("pydicom", "dicom"), scan.file_meta.TransferSyntaxUID
    try:
        if syntax != pydicom.uid.JPEGExtended12Bit or scan.BitsStored <= 8:
            return np.asarray(scan.pixel_array)
        # Of pydicom's own decoders, only one under the GPL reads lossy JPEG of 12 bits.
        count = int(scan.get("NumberOfFrames") or 1)
        encoded = pydicom.encaps.generate_frames(scan.PixelData, number_of_frames=count)
        frames = np.stack([imagecodecs.jpeg8_decode(frame) for frame in encoded])
    except RuntimeError as error:
        raise SampleError(
            f"its pixels, stored as {syntax.name}, cannot be decoded. If a viewer opens the file, "
            "save it uncompressed, as `gdcmconv --raw` does."
        ) from error
    if scan.PixelRepresentation:  # The sign is the top bit of those that are stored.
        spare = 16 - scan.BitsStored
        frames = (frames << spare).astype(np.int16) >> spare
    return frames if count > 1 else frames[0]


def _first(header: Any, keyword: str) -> Any:
    """A file may state several windows, and may nest them in its frames' own descriptions."""
    stated = (e for e in header.iterall() if e.keyword == keyword and not e.is_empty)
    return next((e.value[0] if e.VM > 1 else e.value for e in stated), None)


def _set_window(header: Any, centre: float, width: float, function: str) -> None:
    header.WindowCenter, header.WindowWidth = f"{centre:.9g}", f"{width:.9g}"
    header.VOILUTFunction = function
    header.pop("WindowCenterWidthExplanation", None)


def _rescale(header: Any, keyword: str, default: float) -> float:
    """A file of several frames may state it for each."""
    found = {float(e.value) for e in header.iterall() if e.keyword == keyword and not e.is_empty}
    if len(found) > 1:
        raise SampleError(f"its frames differ in {keyword}; save them as files of their own")
    return found.pop() if found else default
