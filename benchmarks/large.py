"""pinprick's own time and memory on large inputs, with models that cost almost nothing.

    python benchmarks/large.py [CASE ...]
    python benchmarks/large.py --blocks LISTING

Each case runs in a process of its own. Time is CPU time, as a multiple of the time of one float32
copy of the input. --blocks shows what searching in blocks costs in fooling rate,
on a CSV of pictures.
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image
from shared import fooled, heading, listed, rate, row
from skimage import data

import pinprick
from pinprick.core import blocks

BUDGET = 12
PHOTOGRAPHS = {"3mp": (2000, 1500), "12mp": (4000, 3000), "48mp": (8000, 6000)}
PHOTOGRAPHS["12mp-scout"] = PHOTOGRAPHS["12mp"]
VOLUMES = {"ct-75": (512, 512, 75), "ct-300": (512, 512, 300)}


def write_input(case: str, folder: Path) -> tuple[Path, int]:
    """A file, and how many entries it holds."""
    if size := PHOTOGRAPHS.get(case):
        Image.fromarray(data.astronaut()).resize(size).save(folder / "photo.jpg")
        return folder / "photo.jpg", 3 * size[0] * size[1]
    import nibabel

    values = data.camera().astype(np.int16)[..., None].repeat(VOLUMES[case][2], axis=2) * 8 - 1000
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), folder / "scan.nii")
    return folder / "scan.nii", values.size


def measure(case: str, path: Path, entries: int) -> None:
    """A classifier that the last query fools, or a segmenter, so that an example is saved."""
    calls, seen = [], []

    def classifier(batch):
        calls.append(time.process_time())
        if (key := batch[0, ::97, ::97].tobytes()) not in seen:
            seen.append(key)
        return [seen.index(key) >= BUDGET]

    def segmenter(batch):
        calls.append(time.process_time())
        return batch > 0

    model = classifier if case in PHOTOGRAPHS else segmenter
    options = {"param": {"scout": case.endswith("scout")}}
    options |= {} if case in PHOTOGRAPHS else {"eps": 20, "task": "segmentation"}
    run = pinprick.run(model, path, budget=BUDGET, out=path.parent / "run", **options)
    assert run.samples[0].example, run.samples[0]
    whole, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    query = np.median(np.diff(calls[-BUDGET:-2] if case in VOLUMES else calls[3 : BUDGET + 1]))
    floats = np.ones(entries, np.float32)
    copy = min(timeit.repeat(floats.copy, timer=time.process_time, number=1, repeat=5))
    row(case, f"{query / copy:.1f}", f"{whole:.1f}", f"{peak:.2f}")


def compare_blocks(listing: Path) -> None:
    """Pictures of 896 pixels stand in for large ones, with two blocks to a pixel that is seen."""
    files = [listing.parent / name for name, _ in listed(listing)[:150]]
    pictures = [np.asarray(Image.open(file).resize((896, 896))) for file in files]
    heading("Search", "Percent fooled in 10 queries")
    for name, most_pixels in (("Every pixel", 896**2), ("Blocks", 0)):
        blocks.MOST_PIXELS_SEARCHED, blocks.USUAL_SIDE = most_pixels, 448
        options = {"through": "resize:224", "budget": 10, "param": {"scout": False}}
        run = pinprick.run("timm:resnet18.a1_in1k", pictures, **options)
        row(name, rate(fooled(run, 10)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--blocks"]:
        compare_blocks(Path(sys.argv[2]))
        sys.exit()
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
        sys.exit()
    heading("Input", "One query, in copies", "The whole run, CPU seconds", "Peak memory, GiB")
    for case in sys.argv[1:] or [*PHOTOGRAPHS, *VOLUMES]:
        with tempfile.TemporaryDirectory() as folder:
            path, entries = write_input(case, Path(folder))
            command = [sys.executable, __file__, "--measure", case, str(path), str(entries)]
            subprocess.run(command, check=True)
