"""Commands that add to what there is to learn from: augmented rows, and measured passes."""

import zipfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.files import check_distinct
from . import training_options as options
from .object_options import earth_from
from .options import Force, Json, Output
from .output import report


def augment(
    data: Annotated[Path, Argument(metavar="DATA", help="A data set, or a delimited table.")],
    output: Output,
    by: options.By = None,
    columns: options.Columns = None,
    strength: options.Strength = None,
    count: options.Count = None,
    ratio: options.Ratio = None,
    bounds: options.Bounds = None,
    seed: options.Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Add rows by Gaussian noise within subgroups. Each names its parent.

    Example: uxotwin augment mines.csv -o more.csv --by S,M --bounds V=0,1
    """
    check_distinct(output, data)
    from .. import datasets

    how = options.augmentation_from(by, columns, strength, count, ratio, bounds)
    made = datasets.augment(data, seed=seed, output=output, force=force, **how)
    result = {"output": str(output), "records": len(made["parent"]), "seed": seed}
    result |= {key: made.attrs[key] for key in ("by", "columns") if key in made.attrs}
    text = "Wrote {records:,} rows to {output}".format(**result)
    if "by" in result:
        by_and_columns = (", ".join(made.attrs[key]) for key in ("by", "columns"))
        text += ", by subgroups of {}, with noise in {}".format(*by_and_columns)
    report(result, text, as_json)


def import_passes(
    source: Annotated[Path, Argument(metavar="FILE", help="Your passes, as NPZ or CSV.")],
    output: Output,
    like: Annotated[
        str | None,
        Option(metavar="NAME", help="Resample to the layout of a model, data set or recipe."),
    ] = None,
    earth: Annotated[
        str | None, Option(metavar="NT,INC,DEC", help="The site's field, unless the file has it.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Turn measured passes into a data set, to predict, evaluate or fine-tune on.

    Example: uxotwin import-passes passes.csv -o real.h5 --like site.model --earth 50300,69,4
    """
    check_distinct(output, source, like)
    import h5py

    from .. import datasets

    layout: Any = like
    if like and zipfile.is_zipfile(like) and not h5py.is_hdf5(like):
        from ..training import load_model

        layout = load_model(like).layout
    field = earth_from(earth) if earth else None
    data = datasets.import_passes(source, earth=field, like=layout, output=output, force=force)
    result = {
        "output": str(output),
        **{f"{name}s": data.sizes[name] for name in ("record", "sensor", "sample")},
        "uxo": int(data["label"].sum()) if "label" in data else None,
        "with_gaps": int(data["total_anomaly"].isnull().any(("sensor", "sample")).sum()),
    }
    text = "Wrote {records:,} passes of {sensors} × {samples} readings to {output}"
    text += "; {with_gaps:,} have gaps, and will be dug" * bool(result["with_gaps"])
    report(result, text.format(**result), as_json)
