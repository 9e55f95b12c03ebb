import numpy as np
import pytest
from helpers import images, write_images

import pinprick
from pinprick.core.labels import Classes
from pinprick.data.class_names import names_from

ANIMALS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "kiwi"]
NAMES = [
    ["tench, Tinca tinca", "n01440764"],
    ["great white shark", "n01484850"],
    ["crane"],
    ["crane"],
]


def resolve(labels, names, count, answers_text):
    classes = Classes.of(labels, names, count, answers_text)
    return {label: classes.find(label) for label in labels}


def shade(batch):
    return np.eye(11)[np.minimum(batch[:, 0, 0, 0] // 20, 10)]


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
        (
            "classes.json",
            '{"1": ["n01484850", "great white shark"], "0": ["n01440764", "tench, Tinca tinca"]}',
        ),
    ],
)
def test_files_of_class_names_with_wordnet_ids(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert names_from(tmp_path / name) == NAMES[:2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "name,index\nant,2\nbee,1\ncat,0\n"),
        ("c.csv", "ant,2\nbee,1\ncat,0\n"),
        ("c.csv", "My classes,\n\nindex,name\n0,cat\n1,bee\n2,ant\n"),
        ("c.csv", "My classes\n0,cat\n1,bee\n2,ant\n"),
        ("c.csv", "sep=;\nindex;name\n0;cat\n1;bee\n2;ant\n"),
        ("c.csv", "count,Class ID,Class Name,note\n7,1,bee,\n5,0,cat,checked\n9,2,ant,\n"),
        ("c.csv", "Label\ncat\nbee\nant\n"),
        ("c.txt", "2: ant\n0: cat\n1: bee\n"),
        ("c.txt", "{0: 'cat',\n 1: \"bee\",\n 2: 'ant'}"),
        ("c.txt", '[\n  "cat",\n  "bee",\n  "ant"\n]'),
        ("data.yaml", "path: pets\nnames:\n  0: cat\n  2: ant\n  1: bee\n"),
        ("data.yml", "# Pets\nnc: 3\nnames: [cat, 'bee', ant]\n"),
        ("c.json", '["cat", "bee", "ant"]'),
        ("c.json", '{"ant": 2, "bee": 1, "cat": 0}'),
        ("c.json", '{"model_type": "vit", "id2label": {"0": "cat", "1": "bee", "2": "ant"}}'),
    ],
)
def test_a_class_file_as_people_save_it_gives_the_clean_order(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert names_from(tmp_path / name) == [["cat"], ["bee"], ["ant"]]


def test_names_that_look_like_other_things_stay_names(tmp_path):
    (tmp_path / "c.yaml").write_text("names: [no, on, 007]")
    (tmp_path / "c.txt").write_text("0 km\n50 km")
    assert names_from("c.yaml") == [["no"], ["on"], ["007"]]
    assert names_from("c.txt") == [["0 km"], ["50 km"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "index,name\n1,cat\n2,bee\n"),
        ("c.csv", "0,1,cat\n1,0,bee\n"),
        ("c.csv", "id,name\n0,\n1,a\n"),
        ("c.txt", "0 cat\n1 bee\n3 ant\n"),
        ("c.pbtxt", "item {\n  id: 1\n  name: 'cat'\n}\n"),
        ("c.yaml", "path: pets\nval: images\n"),
        ("c.yaml", "names: [cat"),
    ],
)
def test_a_class_file_whose_order_is_unclear_is_refused(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(pinprick.InputError, match=name):
        names_from(tmp_path / name)


def test_a_guessed_order_is_stated_and_names_are_shown(tmp_path):
    folder = class_folders(tmp_path, {name: index for index, name in enumerate(ANIMALS)})
    run = pinprick.run(shade, folder, eps="30/255")
    assert "guessed to be in sorted order (ant, bee, cat," in run.summary["reading"]
    assert [s.label_name for s in run.samples] == list(run.summary["by_class"]) == ANIMALS


def test_a_wrong_guess_at_the_order_is_inconclusive(tmp_path):
    shades = dict(zip(ANIMALS, [1, 0, *range(2, 11)], strict=True))
    names = [f"{name}/{n}.png" for name in ANIMALS for n in range(6)]
    pictures = [
        np.full((4, 4, 3), 20 * shades[name.split("/")[0]] + 10, np.uint8) for name in names
    ]
    run = pinprick.run(shade, write_images(tmp_path / "data", pictures, names), budget=2)
    assert "another order (--classes)" in run.summary["inconclusive"]


def test_splits_are_not_classes(tmp_path):
    names = [f"{split}/{name}/a.png" for split in ("train", "val") for name in ("cat", "dog")]
    write_images(tmp_path / "ds", images(4), names)
    with pytest.raises(pinprick.InputError, match=r"splits.* ds/val$"):
        pinprick.run(shade, "ds")


def test_a_class_folder_may_hold_a_file_named_run_db(tmp_path):
    folder = class_folders(tmp_path, {"0": 0, "1": 1})
    (folder / "1/run.db").touch()
    assert pinprick.run(shade, folder, budget=0).summary["inputs"] == 2


@pytest.mark.parametrize(
    ("name", "text"), [("c.txt", "\n"), ("c.json", '["cat", null]'), ("c.csv", "id,name\n0,\n1,")]
)
def test_a_class_without_a_name_is_refused(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(pinprick.InputError, match=r"no (name|classes)"):
        names_from(tmp_path / name)
