"""Segmentation on CamVid: `auto` against DLA, and the penetrative perturbation against its paper.

uv run python benchmarks/dense.py CAMVID_DIR [cars classes gain paper resolution]
"""

import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from scipy import ndimage, stats
from scipy.sparse import linalg
from shared import WORK, chosen, heading, measure, row, seconds

import pinprick
from pinprick.goals.overlap import dice
from pinprick.numerics.similarity import ssim
from pinprick.report.charts import mean_scores

CAR, VOID = 8, 11


def mean(values):
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.2f} ± {margin:.2f}"


def car_frames(folder):
    """The test frames that are over 2% car, with their masks."""
    for image in sorted((folder / "test/images").iterdir()):
        mask = np.array(Image.open(folder / "test/masks" / f"{image.stem}.png")) == CAR
        if mask.mean() > 0.02:
            yield image, mask


def fresh_segmenter(folder):
    """A U-Net that took no part in making or choosing any tile."""
    import torch
    from field_models import DEVICE

    sys.path.append(str(Path(__file__).parent.parent / "scripts"))
    from street_segmenters import frames, segmenter

    unet = segmenter("regnety_002.pycls_in1k", frames(folder / "train"), WORK, DEVICE)

    def classes(batch):
        with torch.no_grad():
            logits = unet(torch.from_numpy(batch).to(DEVICE).movedim(3, 1))
            logits = torch.nn.functional.interpolate(logits, batch.shape[1:3], mode="bilinear")
        return logits.argmax(1).byte().cpu().numpy()

    return classes


def contest(folder, title, data, **options):
    heading(title, "n", "Clean", "10 queries", "40")
    model, masks = fresh_segmenter(folder), folder / "test/masks"
    options |= {
        "task": "segmentation",
        "masks": masks,
        "ignore": VOID,
        "eps": "4/255",
        "budget": 40,
    }
    for attack in ("dla", "auto"):
        run = measure(model, data, attack=attack, **options)
        clean, early = (f"{score:.2f}" for score in mean_scores(run.samples, [0, 10]))
        row(attack, len(run.samples), clean, early, mean([s.score for s in run.samples]))


def car_listing(folder):
    WORK.mkdir(parents=True, exist_ok=True)
    names = "".join(f"{image.resolve()}\n" for image, _ in car_frames(folder))
    (listing := WORK / "cars.csv").write_text(names)
    return listing


def cars(folder):
    contest(folder, "Cars", car_listing(folder), only_class=CAR, limit=24)


def classes(folder):
    contest(folder, "All classes", car_listing(folder), limit=12)


def car_map(folder):
    session = onnxruntime.InferenceSession(folder / "unet.onnx")
    return lambda x: session.run(["car"], {"image": x.transpose(2, 0, 1)[None].astype(np.float32)})[
        0
    ][0, 0]


def gain(folder):
    """The true eigenvalue is ARPACK's, by Arnoldi's method on central differences."""
    f, images = car_map(folder), folder / "cars12/images"
    run = measure(folder / "unet.onnx", images, attack="penetrative", budget=40, output="car")
    shares, leads = [], []
    for sample in run.samples:
        x = np.array(Image.open(images / sample.id)) / 255

        def product(vector, x=x):
            step = (plane := vector.reshape(*x.shape[:2], 1)) * (h := 1e-3 / np.abs(plane).max())
            return (f(x + step) - f(x - step)).ravel() / (2 * h)

        start = np.random.default_rng(0).normal(size=x[..., 0].size)
        operator = linalg.LinearOperator((start.size, start.size), product, dtype=float)
        shares.append(sample.gain / abs(linalg.eigs(operator, 1, ncv=20, tol=1e-2, v0=start)[0][0]))
        leads.append(sample.gain / (np.linalg.norm(product(start)) / np.linalg.norm(start)))
    heading("Gain in 40 queries", "Frames that reach it", "Least", "Median")
    for name, ratios, goal in [
        ("95% of the eigenvalue", shares, 0.95),
        ("20 times a random direction's", leads, 20),
    ]:
        row(
            name,
            f"{sum(r >= goal for r in ratios)} of {len(ratios)}",
            f"{min(ratios):.2f}",
            f"{np.median(ratios):.2f}",
        )


def paper(folder):
    """The paper's experiment: its solver, and its delta of 0.002 n on a unit vector."""
    f, rng, found, queries = car_map(folder), np.random.default_rng(0), {}, []
    frames = list(car_frames(folder))
    for index in rng.permutation(len(frames))[:20]:
        image, mask = frames[index]
        x = np.array(Image.open(image), np.float32) / 255
        zero, delta = np.zeros(x.shape[:2], np.float32), 0.002 * mask.size
        (vector,), _, spent = pinprick.amplified_directions(
            lambda plane, x=x: f(x + plane[..., None]), zero, queries=60, solver="eigsh"
        )
        queries.append(spent)
        noise = rng.uniform(-1, 1, zero.shape)
        tries = {"Clean": [x]}
        for name, plane in (
            ("Penetrative", vector),
            ("Uniform noise", noise / np.linalg.norm(noise)),
        ):
            # The paper does not say which scale its pixels are on.
            for scale, size in (("0 to 255", delta / 255), ("0 to 1", delta)):
                pair = [x + sign * size * plane[..., None] for sign in (1, -1)]
                tries[f"{name}, pixels {scale}"] = [np.rint(p.clip(0, 1) * 255) / 255 for p in pair]
            tries[f"{name}, pixels 0 to 1, not clipped"] = pair
        for name, points in tries.items():
            score, worse = min((dice(f(p) > 0.5, mask), n) for n, p in enumerate(points))
            found.setdefault(name, []).append((score, ssim(x, points[worse].astype(np.float32), 1)))
    heading(f"n = {len(queries)}, {np.mean(queries):.0f} queries on average", "Dice", "SSIM")
    for name, pairs in found.items():
        row(name, *(mean(column) for column in zip(*pairs, strict=True)))


def resolution(folder):
    """The U-Net's size is fixed, so its input is scaled to it and its output scaled back."""
    f, image = car_map(folder), Image.open(min((folder / "cars12/images").iterdir()))

    def resized(plane, shape):
        return np.asarray(Image.fromarray(plane).resize(shape[::-1], Image.Resampling.BILINEAR))

    heading("Input", "Queries until `eigsh` converges")
    for shape in [(90, 120), (180, 240), (360, 480), (720, 960)]:

        def scaled(plane, x=np.array(image, np.float32) / 255, shape=shape):  # noqa: B008
            return resized(f(x + resized(plane, x.shape[:2])[..., None]), shape)

        zero = np.zeros(shape, np.float32)
        row(shape, pinprick.amplified_directions(scaled, zero, queries=200, solver="eigsh").queries)

    def blur(batch):
        return (ndimage.uniform_filter(batch[..., 0].astype(np.float32), (1, 3, 3)) - 127.9) / 20

    heading("20 queries to a 3 x 3 filter", "Attack", "Seconds a megapixel", "MB a megapixel")
    for attack in ("auto", "penetrative"):
        for shape in [(256, 512), (512, 1024), (1024, 2048)]:
            x, megapixels = np.array(image.resize(shape[::-1]))[None], np.prod(shape) / 1e6
            tracemalloc.start()
            spent = seconds(pinprick.run, blur, x, attack=attack, task="segmentation", budget=20)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            row(shape, attack, f"{spent / megapixels:.1f}", f"{peak / megapixels:.0f}")


TABLES = {"cars": cars, "classes": classes, "gain": gain, "paper": paper, "resolution": resolution}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table](Path(sys.argv[1]))
