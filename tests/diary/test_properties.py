"""Times read back from the ways that devices and people write them, and no text crashes a parser."""

from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from dietsense.diary.study.stamps import name_stamp
from dietsense.diary.study.typed_times import read_offset, read_times, read_zone
from dietsense.errors import InputError

TIMES = st.datetimes(datetime(2001, 1, 1), datetime(2049, 1, 1)).map(lambda time: time.replace(microsecond=0, fold=0))
TIMELIKE = st.text() | st.text("0123456789-:./_ TZ+apm", max_size=30)
IN_NAMES = ["IMG_%Y%m%d_%H%M%S", "%Y-%m-%d %H.%M.%S", "rec %Y-%m-%dT%H-%M-%S (2)", "Image %Y-%m-%d at %I.%M.%S %p"]
TYPED = ["%Y-%m-%d %H:%M:%S", "%Y:%m:%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%d %B %Y %I:%M:%S %p", "%Y/%m/%d %H:%M:%S"]


@given(TIMES, st.sampled_from(IN_NAMES))
def test_a_time_in_a_name_reads_back(time, form):
    assert name_stamp(time.strftime(form)).time == time


@given(st.lists(TIMES, min_size=1, max_size=4), st.sampled_from(TYPED))
def test_typed_times_read_back(times, form):
    assert read_times([(time.strftime(form), "") for time in times]) == times


@given(st.lists(TIMES, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"]))
def test_days_and_months_are_never_swapped(times, form):
    try:
        assert read_times([(time.strftime(form), "") for time in times]) == times
    except InputError:
        assert all(time.day <= 12 for time in times)


@given(st.integers(-86_400, 86_400))
def test_an_offset_reads_back(seconds):
    sign = "-" if seconds < 0 else ""
    clock = f"{sign}{abs(seconds) // 3600}:{abs(seconds) // 60 % 60:02}:{abs(seconds) % 60:02}"
    assert {read_offset(text, "") for text in (f"{seconds}", f"{seconds:+} s", clock)} == {timedelta(seconds=seconds)}


@given(TIMELIKE)
def test_any_text_is_a_time_or_a_clear_error(text):
    stamp = name_stamp(text)
    assert stamp is None or stamp.time.year >= 2000
    for read in (read_offset, read_zone, lambda *cell: read_times([cell])):
        try:
            read(text, "line 7")
        except InputError as error:
            assert str(error).startswith("line 7: ")
