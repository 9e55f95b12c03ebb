import numpy as np
import pytest
from helpers import write_images

import pinprick
from pinprick.data.labels import names_from, resolve

ANIMALS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "kiwi"]
NAMES = [
    ["tench, Tinca tinca", "n01440764"],
    ["great white shark", "n01484850"],
    ["crane"],
    ["crane"],
]


def shade(batch):
    return np.eye(11)[batch[:, 0, 0, 0] // 20]


def class_folders(root, classes):
    pictures = [np.full((4, 4, 3), 20 * index + 10, np.uint8) for index in classes.values()]
    return write_images(root / "data", pictures, [f"{name}/a.png" for name in classes])


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ({"0": 0, "1": 1, "10": 10, "2": 2}, None),
        ({"bee": 1, "Fox": 5, "kiwi": 10}, ANIMALS),
        ({name: index for index, name in enumerate(ANIMALS)}, None),
    ],
)
def test_class_folders(folders, classes, tmp_path):
    run = pinprick.run(shade, class_folders(tmp_path, folders), budget=0, classes=classes)
    assert {s.id: s.label for s in run.samples if s.attacked} == {
        f"{k}/a.png": v for k, v in folders.items()
    }


def test_a_subset_of_unnamed_classes_is_not_guessed(tmp_path):
    with pytest.raises(pinprick.InputError, match="--classes"):
        pinprick.run(shade, class_folders(tmp_path, {"ant": 0, "cat": 2}))


def test_indices_names_and_wordnet_ids():
    labels = ["Tinca tinca", "n01484850", "great_white_shark", "TENCH", "1.0", 3]
    assert list(resolve(labels, NAMES, 4, False).values()) == [0, 1, 1, 0, 1, 3]


def test_classes_that_are_named_by_numbers():
    assert resolve(["1", "10", "2"], [["1"], ["10"], ["2"]], 3, False) == {"1": 0, "10": 1, "2": 2}


@pytest.mark.parametrize(
    ("label", "message"),
    [("crane", "fits classes"), ("emu", "none of"), (4, "count from 1"), (-1, "outside")],
)
def test_labels_that_fit_no_single_class(label, message):
    with pytest.raises(pinprick.InputError, match=message):
        resolve([label], NAMES, 4, False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "n01440764 tench, Tinca tinca\r\nn01484850 great white shark\r\n"),
        (
            "classes.csv",
            'index,synset,name\n1,n01484850,great white shark\n0,n01440764,"tench, Tinca tinca"\n',
        ),
        ("classes.csv", "n01440764;tench, Tinca tinca\nn01484850;great white shark\n"),
    ],
)
def test_files_of_class_names(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert names_from(tmp_path / name) == NAMES[:2]
