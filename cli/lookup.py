"""`dietsense nutrition lookup`."""

import json
from typing import Annotated

import typer
from typer import Argument

from dietsense.cli import options as o
from dietsense.cli.console import print_grid, say
from dietsense.tables.writing import OutputTable


def lookup(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Foods or codes. Quote a name of several words.")],
    composition: o.Composition = None,
    links: o.Links = None,
    as_json: o.Json = False,
) -> None:
    """Find foods in a composition table, with their energy and nutrients per 100 g."""
    from dietsense.nutrition.lookup import look_up

    found = look_up(names, composition, links=links)
    if as_json:
        print(json.dumps(found.record(), indent=1))
    elif found.foods:
        rows = [[f"{cell:g}" if isinstance(cell, float) else cell for cell in row] for row in found.summary.rows]
        print_grid(OutputTable(found.summary.columns, rows))
    for note in found.notes:
        say(f"Note: {note}")
    for name in found.not_found:
        say(f"{'Note' if found.foods else 'Error'}: No food of {found.composition} matches '{name}'.")
    if not found.foods:
        raise typer.Exit(1)
