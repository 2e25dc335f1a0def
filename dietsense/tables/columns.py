"""Columns by name, however a table spells them."""

import re
from collections.abc import Iterable

from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.tables.cells import name_key

#: The usual names of the column that names files, the likeliest first.
FILE_COLUMNS = (
    "file_name", "file", "file_path", "path", "photo", "image", "clip", "recording", "audio", "wav",
    "photo_name", "image_name", "audio_file", "name", "id",
)  # fmt: skip


def column_key(name: str) -> str:
    """A column's `name` without case, spaces or decoration: `Subject ID` and `subject_id*` are one."""
    return re.sub(r"[*#?!\[\]]|[:/](?!\d)", "", name_key(name)) or name


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The first of `names` that is among `columns`, as the table spells it. None if there is none."""
    spelled = {column_key(column): column for column in columns}
    return next((spelled[key] for key in map(column_key, names) if key in spelled), None)


def no_column(source: str, wanted: str, columns: Iterable[str], fix: str) -> InputError:
    """The error for a table named `source` that lacks the column `wanted`. It lists its `columns`, then the `fix`."""
    return InputError(f"{source} has no column '{wanted}'. Its columns: {listing(columns, 20) or 'none'}. {fix}")
