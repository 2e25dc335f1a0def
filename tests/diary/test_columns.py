"""One declaration gives a column its heading, its cells and its line in the codebook."""

from dietsense.diary import assemble
from dietsense.diary.outputs import tables
from dietsense.diary.outputs.columns import Column
from tests.helpers import read_csv
from tests.studies import Shot, column, observed


def test_a_new_column_reaches_its_table_and_the_codebook(monkeypatch):
    photos = Column(
        "photos", "count", "The day's photos", lambda row: sum(len(intake.meal.photos) for intake in row.day.meals)
    )
    monkeypatch.setattr(tables, "DAY_COLUMNS", [*tables.DAY_COLUMNS, photos])
    shots = [Shot(time, {"rice": 0.3}) for time in ("02 08:00", "02 19:00", "03 12:00")]
    folder = assemble(observed(shots)).save("diary")

    days = read_csv(folder / "days.csv")
    assert column(days, "date", "photos") == [("2026-03-02", "2"), ("2026-03-03", "1")]
    described = [row for row in read_csv(folder / "codebook.csv") if row["table"] == "days.csv"]
    assert column(described, "column") == list(days[0])
    assert described[-1] == {"table": "days.csv", "column": "photos", "unit": "count", "meaning": "The day's photos"}
