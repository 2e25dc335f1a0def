"""`dietsense cache`."""

import json

import typer

from dietsense.cli import options as o

app = o.group("Show the size of the cache of encoded files and checkpoints, or clear it.")


@app.callback(invoke_without_command=True, no_args_is_help=False)
def show(context: typer.Context, as_json: o.Json = False) -> None:
    if context.invoked_subcommand:
        return
    from dietsense.storage.cache import cache_folder, cache_sizes

    sizes = cache_sizes()
    if as_json:
        print(json.dumps({"folder": str(cache_folder()), "bytes": sizes}, indent=1))
        return
    print(cache_folder())
    with_total = sizes | {"total": sum(sizes.values())}
    for kind, size in with_total.items():
        print(f"{kind:<12}{size / 1e6:>10,.1f} MB")


@app.command()
def clear() -> None:
    """Empty the cache. Feature folders, models, results and pretrained weights stay."""
    from dietsense.storage.cache import cache_sizes, clear_cache

    size = sum(cache_sizes().values())
    clear_cache()
    print(f"Freed {size / 1e6:,.1f} MB.")
