"""Data sets as torch, Hugging Face and Kaggle hand them out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from helpers import brightness_map, images, linear, linear_labels, results, write_images
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import pinprick
from pinprick.core import png

DATA = images(6)
LABELS = linear_labels(DATA)
PAIRS = TensorDataset(torch.from_numpy(DATA), torch.from_numpy(LABELS))
NAMES = ["zebra", "ant", "moth"]
OPTIONS = {"eps": "6/255", "budget": 10}


class Stream(IterableDataset):
    def __iter__(self):
        return iter(PAIRS)


def assert_as_from_arrays(run, **options):
    assert results(run) == results(pinprick.run(linear, DATA, LABELS, **OPTIONS | options))
    assert run.summary["clean_accuracy"] == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: PAIRS,
        lambda: list(PAIRS),
        lambda: DataLoader(PAIRS, batch_size=4, shuffle=True),
        lambda: DataLoader(PAIRS, batch_size=None),
        lambda: DataLoader(Stream(), batch_size=4),
        lambda: DataLoader([{"image": x, "label": y} for x, y in PAIRS], batch_size=4),
        lambda: zip(DATA, LABELS, strict=True),
    ],
    ids=["dataset", "list", "shuffled", "unbatched", "stream", "dicts", "iterator"],
)
def test_samples_give_the_results_of_arrays(make):
    assert_as_from_arrays(pinprick.run(linear, make(), **OPTIONS))


def test_a_set_with_some_of_the_models_classes_is_told_to_list_them_all():
    some = TensorDataset(torch.from_numpy(DATA[:1]), torch.tensor([0]))
    some.classes = [NAMES[LABELS[0]]]  # As an ImageFolder states them.
    with pytest.raises(pinprick.InputError, match=r"the model has 3\. List all .* --classes"):
        pinprick.run(linear, some, **OPTIONS)
    assert pinprick.run(linear, some, classes=NAMES, **OPTIONS).summary["clean_accuracy"] == 1


def test_bfloat16_is_read_exactly():
    values, seen = torch.from_numpy(DATA / 255).bfloat16(), []
    pinprick.run(lambda x: seen.append(x) or linear(x * 255), values[:1], eps=0.1, budget=0)
    assert np.array_equal(seen[0], values[:1].float())


def write_parquet(path, rows, names=NAMES, **columns):
    files = [{"bytes": png.encode(pixels), "path": None} for pixels in rows]
    features = {"image": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": files, **columns}, metadata=metadata), path, row_group_size=2)


@pytest.mark.parametrize("given", ["set", "set/data", "set/data/test-*.parquet"])
def test_the_shards_of_a_parquet_set(given):
    write_parquet("set/data/test-00000-of-00002.parquet", DATA[:4], label=LABELS[:4])
    write_parquet("set/data/test-00001-of-00002.parquet", DATA[4:], label=LABELS[4:])
    run = pinprick.run(linear, given, **OPTIONS)
    assert_as_from_arrays(run)
    assert {sample.label_name for sample in run.samples} <= set(NAMES)


def test_a_sets_own_numbers_give_way_to_the_models_names():
    write_parquet("a.parquet", DATA, NAMES[::-1], label=2 - LABELS)
    assert_as_from_arrays(pinprick.run(linear, "a.parquet", classes=NAMES, **OPTIONS))


def test_several_splits_are_not_mixed():
    for split in ("train", "test"):
        write_parquet(f"set/data/{split}-00000-of-00001.parquet", DATA, label=LABELS)
    with pytest.raises(pinprick.InputError, match=r"set/data/test-\*\.parquet"):
        pinprick.run(linear, "set")


def test_a_parquet_set_with_masks():
    masks = [{"bytes": png.encode(m.astype(np.uint8))} for m in brightness_map(DATA) > 0]
    write_parquet("a.parquet", DATA, annotation=masks)
    run = pinprick.run(lambda batch: brightness_map(batch + 1), "a.parquet", budget=0)
    assert all(0.9 < sample.score_clean < 1 for sample in run.samples)


def test_a_parquet_table():
    table = pd.DataFrame({"age": [20, 60, 45], "owner": [True, False, True], "label": [0, 1, 1]})
    table.iloc[::-1].to_parquet("a.parquet")
    runs = [pinprick.run(lambda x: x[:, 0] > 44, data) for data in ("a.parquet", table.iloc[::-1])]
    assert results(runs[0]) == results(runs[1])
    assert runs[0].summary["fooled"] == 1


@pytest.mark.parametrize(
    ("headings", "name"),
    [
        ("ImageId,Class", "train_images/{}.png"),
        ("ImageId,Class", "{}.png"),
        ("ImageId,Class", "{}"),
        ("id,label", "{}"),
        ("photo,label", "{}.png"),
    ],
)
def test_a_listing_as_kaggle_writes_it(headings, name):
    write_images("train_images", DATA)
    lines = [f"{name.format(number)},{label}" for number, label in enumerate(LABELS)]
    Path("train.csv").write_text("\n".join([headings, *lines]))
    summary = pinprick.run(linear, "train.csv", budget=1).summary
    assert (summary["correct"], summary["clean_accuracy"]) == (6, 1)


def test_a_listed_name_that_fits_two_files_is_refused():
    write_images(".", DATA[:2], ["train/1.png", "test/1.png"])
    Path("train.csv").write_text("id,label\n1,0")
    with pytest.raises(pinprick.InputError, match=r"1 could be test/1\.png or train/1\.png"):
        pinprick.run(linear, "train.csv")


def test_a_dataframe_may_list_files():
    frame = pd.DataFrame({"path": sorted(write_images("all", DATA).iterdir()), "label": LABELS})
    assert pinprick.run(linear, frame, budget=1).summary["clean_accuracy"] == 1
