"""Whatever is written in a usual way reads back, and no input crashes a parser."""

import math
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from dietsense.errors import InputError
from dietsense.storage.files import safe_stems
from dietsense.tables.cells import clean_cell, number
from dietsense.tables.matching import FileIndex
from dietsense.tables.reading import read_table
from tests.helpers import TABLE_FORMS, save_table

# Accents come in real words: in Windows-1252, a lone "é ñ" has the bytes of two Russian ones.
WORDS = st.text("abcXYZ0123456789", min_size=1, max_size=6) | st.sampled_from(["café", "jalapeño", "Käse", "açaí"])
NAMES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)


@given(st.integers(-(10**9), 10**9), st.integers(1, 2), st.sampled_from([".", ",", ".,", ",.", ", ", ".'"]))
def test_a_number_reads_back_in_any_locale(units, places, marks):
    value = units / 10**places
    text = f"{value:_.{places}f}".replace(".", marks[0]).replace("_", marks[1:])
    assert number(text) == value


@given(st.text() | st.text("0123456789.,-+e %'"))
def test_any_cell_is_a_finite_number_or_none(text):
    value = number(text)
    assert value is None or math.isfinite(value)
    with suppress(ValueError):
        assert value in (None, float(text))


@given(st.text())
def test_a_clean_cell_is_one_trimmed_line(text):
    cell = clean_cell(text)
    assert cell == cell.strip()
    assert len(cell.splitlines()) <= 1


@given(
    st.lists(st.tuples(NAMES, st.lists(NAMES, min_size=1, max_size=2).map(", ".join)), min_size=1, max_size=6),
    st.sampled_from(sorted(TABLE_FORMS)),
)
def test_a_table_reads_back_however_it_is_saved(pairs, form):
    rows = [[f"{index}.jpg", *pair] for index, pair in enumerate(pairs)]
    with tempfile.TemporaryDirectory() as folder:
        table = read_table(save_table(Path(folder, "t"), [["file_name", "who", "foods"], *rows], form))
    assert [list(row.cells.values()) for row in table.rows] == rows


@given(
    st.binary(max_size=60) | st.text('file,;\t"\n\r a1', max_size=60).map(str.encode),
    st.sampled_from([".csv", ".xlsx"]),
)
def test_any_bytes_are_a_table_or_a_clear_error(data, suffix):
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        Path(folder, f"t{suffix}").write_bytes(data)
        table = read_table(Path(folder, f"t{suffix}"))
        assert all(list(row.cells) == table.columns for row in table.rows)


@given(
    st.lists(st.tuples(WORDS, NAMES), min_size=1, max_size=8, unique_by=lambda parts: parts[1].casefold().lstrip("0")),
    st.data(),
)
def test_a_file_is_found_by_any_spelling_of_its_name(parts, data):
    files = [f"{folder}/{stem}.wav" for folder, stem in parts]
    index = FileIndex(files, {".wav"})
    for file, (folder, stem) in zip(files, parts, strict=True):
        start = data.draw(st.sampled_from(["", f"{folder}/", f"./{folder}/", f"C:\\data\\{folder}\\"]))
        name = data.draw(st.sampled_from([str, str.upper, str.lower]))(
            start + stem + data.draw(st.sampled_from(["", ".wav"]))
        )
        assert index.find(name) == ([file], True)


@given(st.lists(st.text(), unique=True, max_size=8))
def test_any_names_get_distinct_harmless_stems(names):
    stems = safe_stems(names).values()
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(re.fullmatch(r"\w[\w.-]*", stem) for stem in stems)
