import numpy as np
import pytest
from helpers import brightness_map, images, write_images
from PIL import Image
from scipy.special import expit

import pinprick

# The model sees 0 in the left half, 1 in the third quarter and 2 in the last.
LEVELS = np.tile(np.repeat([0, 0, 1, 2], 2), (8, 1))
PICTURE = np.repeat((LEVELS * 100 + 20).astype(np.uint8)[None, ..., None], 3, axis=3)
# The truth has its borders at columns 2 and 6, and its top two rows are not scored.
MASK = np.tile(np.repeat([0, 1, 1, 2], 2), (8, 1)).astype(np.uint8)
MASK[:2] = 9
MIOU = (2 / 4 + 2 / 4 + 1) / 3


def labels(batch):
    return batch[..., 0] // 100


def scores(batch):
    return np.eye(3)[labels(batch)] * 4 - 1


def clean_score(model, mask, **options):
    return (
        pinprick.run(model, PICTURE, masks=mask[None], budget=0, **options).samples[0].score_clean
    )


@pytest.mark.parametrize(
    "model",
    [
        labels,
        scores,
        lambda b: scores(b).transpose(0, 3, 1, 2),
        lambda b: labels(b)[:, None, ::2, ::2],
        lambda b: scores(b)[:, ::2, ::2].transpose(0, 3, 1, 2),
    ],
)
def test_scores_match_a_calculation_by_hand(model):
    assert clean_score(model, MASK, ignore=9) == pytest.approx(MIOU)
    assert clean_score(model, np.where(MASK == 9, 255, MASK)) == pytest.approx(MIOU)
    assert clean_score(model, MASK, ignore=9, only_class=1) == pytest.approx(2 * 2 / (2 + 4))


@pytest.mark.parametrize(
    "form",
    [lambda m: m, lambda m: m * 255, lambda m: m * 0.9 + 0.05, lambda m: m[:, None] * 6.5 - 3],
)
@pytest.mark.parametrize("white", [1, 255])
def test_binary_maps_and_masks(form, white):
    mask = (LEVELS == 2).astype(np.uint8) * white
    assert clean_score(lambda batch: form(labels(batch) > 0), mask) == pytest.approx(
        2 * 2 / (2 + 4)
    )


def test_empty_masks():
    assert clean_score(lambda batch: labels(batch) > 5, MASK * 0) == 1
    run = pinprick.run(lambda batch: labels(batch) > 0, PICTURE, masks=MASK[None] * 0, budget=3)
    assert (run.samples[0].score_clean, run.samples[0].status) == (None, "skipped")


def test_a_mask_value_that_is_no_class_is_named():
    with pytest.raises(pinprick.InputError, match=r"value 9.*--ignore"):
        clean_score(scores, MASK)


@pytest.mark.parametrize("form", ["index", "palette", "npy"])
def test_mask_files_are_paired_by_stem_and_framed_with_their_images(form, tmp_path):
    write_images(tmp_path / "images", PICTURE.repeat(3, 1).repeat(3, 2), ["a.b.png"])
    mask, image = MASK.repeat(3, 0).repeat(3, 1), Image.fromarray(MASK.repeat(3, 0).repeat(3, 1))
    (tmp_path / "masks").mkdir()
    if form == "palette":
        image.putpalette(np.random.default_rng(0).bytes(768))
    np.save("masks/a.b.npy", mask) if form == "npy" else image.save("masks/a.b.png")
    run = pinprick.run(
        lambda b: (b[..., 0] + 30) // 100,
        "images",
        masks="masks",
        ignore=9,
        budget=0,
        input_shape=[3, 8, 8],
    )
    assert run.samples[0].score_clean == pytest.approx(MIOU)


def test_masks_kept_beside_the_inputs_are_not_inputs(tmp_path):
    write_images(tmp_path / "set/images", PICTURE)
    write_images(tmp_path / "set/masks", [MASK])
    run = pinprick.run(labels, "set", masks="set/masks", ignore=9, budget=0)
    assert [s.id for s in run.samples] == ["images/0.png"]


def test_an_input_without_a_mask_is_named(tmp_path):
    write_images(tmp_path / "images", images(2))
    write_images(tmp_path / "masks", [MASK])
    with pytest.raises(pinprick.InputError, match=r"no masks .* 1\.png"):
        pinprick.run(labels, "images", masks="masks")


def test_the_attack_goes_on_after_the_score_has_halved():
    data = np.random.default_rng(0).integers(122, 134, (1, 24, 24, 3), dtype=np.uint8)
    run = pinprick.run(lambda b: expit(brightness_map(b) * 50), data, attack="dla", budget=40)
    (sample,) = run.samples
    assert (run.summary["task"], sample.status, run.summary["queries_by_purpose"]["attack"]) == (
        "segmentation",
        "fooled",
        40,
    )
    assert sample.queries < sample.trace[-1][0]
    before, after = (brightness_map(x) > 0 for x in (data[0], run.example(sample)))
    assert sample.score == pytest.approx(2 * (before & after).sum() / (before.sum() + after.sum()))
    assert 0 < sample.ssim < 1


def test_a_signal_is_scored_by_its_relative_change():
    run = pinprick.run(
        lambda batch: batch * 3.0,
        np.full((1, 5, 6, 3), 100, np.uint8),
        task="signal",
        eps="10/255",
        budget=2,
    )
    assert (run.samples[0].score_clean, run.samples[0].score) == (1, pytest.approx(0.9))


def test_an_output_that_could_be_either_is_not_guessed():
    with pytest.raises(pinprick.InputError, match="--task segmentation or --task signal"):
        pinprick.run(lambda batch: batch / 255, images())
