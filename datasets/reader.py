"""Opening a data set."""

import tomllib
from functools import partial
from typing import TYPE_CHECKING

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.files import PathLike, check_input
from .cad_archive import unpack_file
from .format import FORMAT_VERSION
from .recipe import Recipe

if TYPE_CHECKING:
    import xarray


def open_dataset(path: PathLike) -> "xarray.Dataset":
    """Open a data set, which is then read on demand. Refuse a damaged or newer one."""
    import xarray

    source = check_input(path)
    try:
        data = xarray.open_dataset(source, engine="h5netcdf", phony_dims="sort")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{source} is not a whole HDF5 data set: {error}") from None
    version = data.attrs.get("format_version")
    if version is None or "total_anomaly" not in data:
        data.close()
        raise InputError(f"{source} is not a uxotwin data set: it lacks format_version or readings")
    if version != FORMAT_VERSION:
        data.close()
        raise InputError(
            f"{source} has format_version {version}, and this uxotwin reads {FORMAT_VERSION}; "
            "upgrade uxotwin"
        )
    return data


def recipe_of(data: "xarray.Dataset") -> Recipe:
    """Return the recipe that made a data set."""
    if "recipe" not in data.attrs:
        raise InputError("the data holds measured passes, and so has no recipe")
    archive = data["cad_archive"].values if "cad_archive" in data else None
    return stored_recipe(data.attrs["recipe"], archive)


def stored_recipe(text: str, cad_archive: Array | None) -> Recipe:
    """Return a recipe as a data set or a model stores it."""
    return Recipe.parse(tomllib.loads(text), partial(unpack_file, cad_archive))


def labels_of(data: "xarray.Dataset") -> str:
    """Return what label 1 means: "ordnance", or the benchmark's "size-class"."""
    return tomllib.loads(data.attrs.get("recipe", "")).get("labels", "ordnance")
