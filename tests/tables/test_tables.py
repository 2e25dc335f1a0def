from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest

from dietsense.errors import InputError
from dietsense.tables import reading as tables
from dietsense.tables.cells import check_thousands, number, usual_spellings
from dietsense.tables.matching import match_rows
from dietsense.tables.reading import read_table
from dietsense.tables.writing import OutputTable, write_csv
from tests.helpers import save_table


@pytest.mark.parametrize(
    ("text", "value"),
    [("12.5", 12.5), ("12,5", 12.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 234", 1234), ("1,234,567", 1234567),
     ("−3", -3), ("75 %", 75), ("1e-3", 0.001), (".5", 0.5), ("inf", None),
     ("1_0", None), ("1.2.3", None), ("1,2.3", None)],
)  # fmt: skip
def test_numbers(text, value):
    assert number(text) == value


def test_a_comma_that_may_be_a_thousands_mark_is_refused():
    with pytest.raises(InputError, match=r"line 3: '1,234' could be 1234 or 1\.234"):
        check_thousands([("900", "line 2"), ("1,234", "line 3")])
    check_thousands([("0,5", "line 2"), ("1,234", "line 3")])


def test_spellings_join_case_but_not_leading_zeros():
    spelled = usual_spellings(["Apple", "apple", "Apple", "1", "1.0", "01"])
    assert usual_spellings(["Apple", "Apple", "apple."])["apple."] == "Apple"
    assert spelled == {"Apple": "Apple", "apple": "Apple", "1": "1", "1.0": "1", "01": "01"}


def matched(names, files):
    table = read_table(save_table("t", [["file", "x"], *([name, "v"] for name in names)]))
    matches = match_rows(table, files, {".wav", ".flac"})
    return {rows[0].cells["file"]: file for file, rows in matches.rows.items()}


@pytest.mark.parametrize(
    "name", ["a b", "A B.WAV", "x/a b.wav", r"C:\study\x\a b.wav", "./x/a b", "'a b'", "old/a b.flac"]
)
def test_a_file_is_found_however_it_is_spelled(name):
    assert matched([name], ["x/a b.wav", "x/other.wav"]) == {name.strip("'"): "x/a b.wav"}


def test_folders_and_padding_tell_files_apart():
    assert matched(["x/a", "y/a", "7"], ["x/a.wav", "y/a.wav", "007.wav"]) == {
        "x/a": "x/a.wav",
        "y/a": "y/a.wav",
        "7": "007.wav",
    }
    assert matched(["x/a", "y/a"], ["x/a.wav"]) == {"x/a": "x/a.wav"}


def test_a_row_for_a_missing_file_takes_no_namesake():
    assert matched(["s1/a", "s1/b"], ["s1/a.wav", "s2/b.wav"]) == {"s1/a": "s1/a.wav"}


def test_a_name_for_two_files_names_both():
    with pytest.raises(InputError, match=r"x/a\.wav, y/a\.wav"):
        matched(["a"], ["x/a.wav", "y/a.wav"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"file,x\n", "no rows"),
        (b"file,x,X\na,1,2\n", "two columns"),
        (b"file,x\na,1\nb,1,5\n", "line 3 has 3 cells"),
        (b'file,x\na,"1\nb,2\nc,3\n', "quote"),
        (b"a.wav,1\nb.wav,2\n", "no header"),
        (bytes(range(256)), "not a text table"),
    ],
)
def test_bad_tables_name_the_cause(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        match_rows(read_table("t.csv"), ["a.wav", "b.wav"], {".wav"})


def test_a_table_past_the_limit_is_refused_unread():
    with Path("t.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        read_table("t.csv")


def test_workbook_numbers_read_as_shown():
    book = openpyxl.Workbook()
    for row in (["file", "speaker", "x"], ["a", 3, 2.0], ["b", 3, 2.5]):
        book.active.append(row)
    book.active["B2"].number_format = "00"
    book.save("t.xlsx")
    assert [list(row.cells.values()) for row in read_table("t.xlsx").rows] == [["a", "03", "2"], ["b", "3", "2.5"]]


def test_written_text_is_never_a_formula_and_reads_back():
    random = np.random.default_rng(0)
    texts = ["=1+1", "@x", "-a", "+b", *("".join(random.choice(list('=+-@é,;"ab'), 5)) + "z" for _ in range(200))]
    write_csv(Path("t.csv"), OutputTable(["file", "value"], [[text, -1.5] for text in texts]))
    frame = pandas.read_csv("t.csv")
    assert not frame["file"].str.match(r"[=+\-@]").any()
    assert (frame["value"] == -1.5).all()
    assert [row.cells["file"] for row in read_table("t.csv").rows] == texts


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(("utf-8", [name]) for name in ("açaí bowl", "é", "żurek", "寿司", "🍎")),
        *(
            ("cp1252", [name])
            for name in ("açaí bowl", "Crème", "Käse", "smørrebrød", "jalapeño", "café", "crêpe", "¼ cup")
        ),
        ("cp1250", ["żurek", "gołąbki", "pierogi z mięsem", "kiełbasa"]),
        ("cp1250", ["svíčková", "řízek", "šťáva", "těstoviny"]),
        ("cp1251", ["борщ", "пельмени", "каша", "хлеб"]),
        ("shift_jis", ["寿司", "ラーメン", "味噌汁", "ご飯"]),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 30])
def test_letters_come_back_as_they_were_typed(encoding, names, plain_rows):
    names = [*["rice", "egg", "bread"] * (plain_rows // 3), *names]
    Path("t.csv").write_bytes(
        "".join(f"{i}.jpg,{name}\n" if i else "file,food\n" for i, name in enumerate(["", *names])).encode(encoding)
    )
    assert [row.cells["food"] for row in read_table("t.csv").rows] == names


def test_utf8_is_judged_by_the_whole_file():
    Path("t.csv").write_bytes(("file,food\n" + "a.jpg,rice\n" * 30_000 + "b.jpg,açaí\n").encode())
    assert read_table("t.csv").rows[-1].cells["food"] == "açaí"


def test_a_point_that_may_be_a_thousands_mark_is_refused():
    with pytest.raises(InputError, match="could be 1200"):
        check_thousands([("950", "line 2"), ("1.200", "line 3")])
    check_thousands([("2.718", "line 2"), ("1.200", "line 3")])


def test_a_workbook_is_known_by_its_content():
    assert read_table(save_table("t", [["file", "x"], ["a", "1"]], "xlsx").rename("t.csv")).columns == ["file", "x"]


def test_an_old_binary_workbook(shared):
    (path,) = (shared / "data/composition").glob("*.xls")
    row = read_table(path).rows[1]
    assert (row.cells["alim_grp_code"], row.cells["alim_code"], row.place[-6:]) == ("01", "25601", "line 3")
