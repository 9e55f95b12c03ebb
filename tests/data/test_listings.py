import pytest

from pinprick.core.errors import InputError
from pinprick.data import listings, text


def read_listing(path):
    return [entry[:2] for entry in listings.read_listing(text.read_rows(path), path)]


CLEAN = "file,label\nimages/café.png,tabby\nimages/b.png,7\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Test set, March,\n,\n" + CLEAN + ",\n\n").encode(),
    "reordered": "Note, LABEL ,File Name\nx,tabby,images/café.png\n\n,7,./images/b.png".encode(),
    "no heading": CLEAN.partition("\n")[2].encode(),
    "index column": ",file,label\n0,images/café.png,tabby\n1,images/b.png,7\n".encode(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_as_spreadsheets_save_it(name, tmp_path):
    (tmp_path / "list.csv").write_bytes(VARIANTS[name])
    assert read_listing(tmp_path / "list.csv") == [
        ("images/café.png", "tabby"),
        ("images/b.png", "7"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,label\na.png,1\nb.png,\n", "line 3: no label"),
        ("file,label\na.png,1\na.png,2\n", "line 3: a.png is listed twice"),
        ("file,lable\na.png,1\n", "no column is headed `label`"),
        ("file,label,label\na.png,1,2\n", "two columns"),
        ("one,two\n1,2\n", "needs a heading"),
        ("", "needs a heading"),
    ],
)
def test_what_is_unclear_is_named(content, message, tmp_path):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_listing(tmp_path / "list.csv")


def test_a_name_from_a_mac_finds_its_file(tmp_path):
    (tmp_path / "caf\u00e9.png").touch()
    (listing := tmp_path / "list.csv").write_text("file\ncafe\u0301.png", encoding="utf-8")
    assert listings.contents(text.read_rows(listing), listing).rows == [f"{tmp_path}/caf\u00e9.png"]
