"""Data sets as training and scoring need them, and the reasons to refuse one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from xarray import Dataset

from ..core import limits
from ..core.errors import InputError, suggestion
from ..core.files import PathLike
from ..datasets import open_dataset
from .identity import objects_of
from .inputs import input_names

#: A data set's path, or the data set itself, or any selection of its records.
Data: TypeAlias = Dataset | PathLike

#: Of each label, to fill both a training part and a held-out part.
MIN_OBJECTS = 10


@contextmanager
def opened(data: Data, vector: bool = False, labelled: bool = True) -> Iterator[Dataset]:
    """Yield a data set that has all that a model reads. A file is read on demand."""
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    try:
        if "record" not in dataset.dims:
            dataset = dataset.expand_dims("record")
        if not dataset.sizes["record"]:
            raise InputError("the data has no records")
        check_inputs(dataset, vector, "object_id", *["label", "family"] * labelled)
        if labelled and not np.isin(labels := dataset["label"].values, (0, 1)).all():
            raise InputError(f"label must be 0 or 1, not {labels[~np.isin(labels, (0, 1))][0]}")
        yield dataset
    except OSError as error:
        if isinstance(data, Dataset):
            raise
        raise InputError(f"{data} cannot be read: {error}") from None
    finally:
        if not isinstance(data, Dataset):
            dataset.close()


def check_inputs(data: Dataset, vector: bool, *others: str) -> None:
    if vector and "vector_anomaly" not in data:
        raise InputError("the data has no vector_anomaly; generate it with --vector")
    for name in (*input_names(vector), *others):
        if name not in data:
            raise InputError(f"the data has no {name}")


def loaded(data: Data, vector: bool = False) -> Dataset:
    """Return labelled records in memory, none of which has a gap."""
    with opened(data, vector) as dataset:
        if dataset.nbytes > limits.MAX_BYTES_IN_MEMORY:
            raise InputError(
                f"the data takes {dataset.nbytes / 1e9:,.1f} GB, and training holds at most "
                f"{limits.MAX_BYTES_IN_MEMORY / 1e9:g} GB; train on fewer records"
            )
        dataset = dataset.compute()
    for name in input_names(vector):
        finite = np.isfinite(dataset[name].values).reshape(dataset.sizes["record"], -1).all(axis=1)
        if len(bad := dataset["record"].values[~finite]):
            raise InputError(
                f"{name} has NaN or infinity in {len(bad):,} records, first in record {bad[0]}; "
                "remove those records"
            )
    return dataset


def without_families(data: Dataset, families: tuple[str, ...] | list[str]) -> Dataset:
    present = sorted(set(data["family"].values))
    for name in families:
        if name not in present:
            raise InputError(f"the data has no family '{name}'; {suggestion(name, present)}")
    return data.isel(record=~np.isin(data["family"], families)) if families else data


def check_classes(data: Dataset, least: int = MIN_OBJECTS) -> None:
    """Refuse data with one class, or with fewer than `least` objects in either."""
    labels = data["label"].values
    if len(kinds := np.unique(labels)) < 2:
        have = f"every record has label {kinds[0]}" if len(kinds) else "no record is left"
        raise InputError(f"the data needs two classes, but {have}")
    objects = objects_of(data)
    for label, name in enumerate(("clutter", "UXO")):
        if (count := len(np.unique(objects[labels == label]))) < least:
            raise InputError(
                f"too few records: the data has {count} different {name} objects, "
                f"and needs at least {least} of each class"
            )
