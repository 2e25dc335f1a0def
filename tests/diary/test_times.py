import os
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from dietsense.demo.study import save_with_time
from dietsense.diary.days import clock
from dietsense.diary.study.stamps import name_stamp
from dietsense.diary.study.study import read_study
from dietsense.diary.study.typed_times import read_offset, read_times, read_zone
from dietsense.errors import InputError
from tests.helpers import TABLE_FORMS, encode_audio, save_table

BERLIN = ZoneInfo("Europe/Berlin")


def photo(name, time=None):
    path, image = Path("study", name), Image.new("RGB", (8, 8))
    path.parent.mkdir(parents=True, exist_ok=True)
    save_with_time(image, path, datetime.fromisoformat(time)) if time else image.save(path)


def m4a(name, created=None, seconds=1):
    Path("study", name).parent.mkdir(parents=True, exist_ok=True)
    encode_audio(Path("study", name), np.zeros(8000 * seconds), 8000, "aac", created and {"creation_time": created})


def times(zone=None):
    return {file.name: clock(file.moment) for file in read_study("study", zone=zone).files}


@pytest.mark.parametrize(
    ("stem", "expected"),
    [("IMG_20260302_123005", "2026-03-02T12:30:05"), ("2026-03-02 12.30", "2026-03-02T12:30:00"),
     ("PXL_20260302_113005123", "2026-03-02T11:30:05+00:00"), ("rec_2026-03-02T12-30-05", "2026-03-02T12:30:05"),
     ("Image 2026-03-02 at 1.30.05 PM", "2026-03-02T13:30:05"), ("20260302T123005+0100", "2026-03-02T12:30:05+01:00"),
     ("20260302123005", "2026-03-02T12:30:05"), ("IMG-20260302-WA0001", None), ("IMG_20260302_0001", None),
     ("IMG_20261302_123005", None), ("2026-03-02", None)],
)  # fmt: skip
def test_times_in_names(stem, expected):
    assert ((stamp := name_stamp(stem)) and stamp.time.isoformat()) == expected


@pytest.mark.parametrize(
    "texts",
    [["2026-03-02 14:30"], ["2026-03-02T14:30:00"], ["2026:03:02 14:30:00"], ["2026/03/02 14:30"], ["02.03.2026 14:30"],
     ["2 March 2026 2:30 pm"], ["02/03/2026 14:30", "13/03/2026 09:00"], ["3/2/26 2:30 PM", "3/13/26 9:00 AM"]],
)  # fmt: skip
def test_typed_times(texts):
    assert read_times([(text, "line") for text in texts])[0] == datetime(2026, 3, 2, 14, 30)


@pytest.mark.parametrize("text", ["02/03/2026 14:30", "2026-03-02", "14:30", "46083", "2026-03-02 14:30 CST", "soon"])
def test_ambiguous_times_are_refused(text):
    with pytest.raises(InputError, match=r"line 7.*YYYY-MM-DD"):
        read_times([(text, "line 7")])


def test_offsets_and_zones():
    assert {read_offset(text, "") for text in ("-90", "-90 s", "−1,5 min", "-00:01:30", "-0.025 hours")} == {
        timedelta(seconds=-90)
    }
    assert {read_zone(text, "").utcoffset(datetime(2026, 7, 1)) for text in ("europe/berlin", "UTC+2", "+02:00")} == {
        timedelta(hours=2)
    }
    assert read_times([("2026-03-02 14:30 UTC+2", "")])[0].utcoffset() == timedelta(hours=2)
    with pytest.raises(InputError, match="not a clock offset"):
        read_offset("1:30", "")


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_the_table_gives_the_same_times(form):
    photo("01/déjà.jpg")
    photo("01/b.jpg", "2026-03-02 12:00")
    photo("02/b.jpg", "2026-03-02 12:00")
    m4a("02/r.m4a", "2026-03-02T11:00:00Z")
    rows = [
        ["participant", "file", "device", "time", "offset", "time_zone"],
        ["1", "déjà", "", "02.03.2026 08:15", "", ""],
        ["01", "", "", "", "-1,5 min", ""],
        ["02", "", "", "", "", "Asia/Tokyo"],
        ["02", "", "recordings", "", "30", ""],
    ]
    save_table("study/times", rows, form)
    assert times() == {
        "01/déjà.jpg": "2026-03-02 08:15:00",
        "01/b.jpg": "2026-03-02 11:58:30",
        "02/b.jpg": "2026-03-02 12:00:00",
        "02/r.m4a": "2026-03-02 20:00:30",
    }


def test_a_row_never_reaches_another_participant():
    photo("a/1.jpg", "2026-03-02 12:00")
    photo("b/2.jpg")
    save_table("study/times", [["file", "time"], ["b/1.jpg", "2026-01-01 01:00"]])
    assert times() == {"a/1.jpg": "2026-03-02 12:00:00"}
    assert set(read_study("study").left_out) == {"b/1.jpg (times.csv, line 2)", "b/2.jpg"}


def test_files_without_a_sure_time_are_listed():
    photo("a/none.jpg")
    os.utime("study/a/none.jpg", (1_772_450_000,) * 2)
    photo("a/twice.jpg", "2026-10-25 02:30")
    m4a("a/utc.m4a", "2026-07-01T10:00:00Z")
    assert times() == {"a/twice.jpg": "2026-10-25 02:30:00"}
    assert "--timezone" in read_study("study").left_out["a/utc.m4a"]
    assert times(BERLIN) == {"a/utc.m4a": "2026-07-01 12:00:00"}
    assert "clocks change" in read_study("study", zone=BERLIN).left_out["a/twice.jpg"]


def test_zones_come_from_the_participants_own_files():
    photo("a/winter.jpg", "2026-01-10 12:00+01:00")
    photo("a/summer.jpg", "2026-07-01 12:00+02:00")
    m4a("a/utc.m4a", "2026-07-01T10:00:00Z")
    m4a("b/20260701_060000.m4a", "2026-07-01T10:00:00Z")
    m4a("c/20260701_060000.m4a", "2026-07-01T10:00:20Z", seconds=20)  # stamped when it stopped
    found = times()
    assert found["a/utc.m4a"] == found["a/summer.jpg"] == "2026-07-01 12:00:00"
    assert found["b/20260701_060000.m4a"] == found["c/20260701_060000.m4a"] == "2026-07-01 06:00:00"


def test_a_lone_participants_table_may_name_them():
    photo("a.jpg", "2026-03-02 12:00")
    Path("study/b.dng").touch()
    save_table("study/times", [["participant", "offset"], ["Study", "60"]])
    assert times() == {"a.jpg": "2026-03-02 12:01:00"}
    assert read_study("study").left_out == {"b.dng": "is in a format that is not read"}


def test_a_spreadsheets_serial_date():
    assert read_times([("46095,5208333333", "line 2")]) == [datetime(2026, 3, 14, 12, 30)]


def test_folders_for_kinds_of_file_are_not_participants():
    photo("Photos/a.jpg", "2026-03-02 12:00")
    m4a("recordings/20260302_120000.m4a")
    assert read_study("study").participants == ["study"]
    photo("Photos/p02/a.jpg", "2026-03-02 12:00")
    with pytest.raises(InputError, match="not participants"):
        read_study("study")


def test_a_column_that_is_not_read_is_named():
    photo("p/a.jpg")
    save_table("study/times", [["file", "time", "correction"], ["a", "2026-03-02 08:00", "-90"]])
    assert list(read_study("study").left_out) == ["'correction' (times.csv)"]
