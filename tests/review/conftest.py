import pytest

from dietsense.review import ReviewServer
from dietsense.review.table_writer import TableWriter
from tests.reviewing import Reviewer, write_diary


@pytest.fixture
def reviewer(monkeypatch):
    """The tables are written only when a test asks for them."""
    monkeypatch.setattr(TableWriter, "wake", lambda _: None)
    with ReviewServer(write_diary(), reviewer="Ann") as server:
        yield Reviewer(server.url)
