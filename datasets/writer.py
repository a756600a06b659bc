"""Streaming records to an HDF5 file that is also netCDF-4."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py

from ..core.arrays import Array
from ..core.files import PathLike, safe_output
from .format import VARIABLES

if TYPE_CHECKING:
    import xarray


class _PatientFile(io.FileIO):
    """Holds a failure back until HDF5 has returned: one that it sees at closing crashes it."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while len(rest) and not self.failure:
            rest = rest[self._attempt(super().write, rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        return self._attempt(super().truncate, size)

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure

    def _attempt(self, action: Callable[[Any], int], argument: Any) -> int:
        try:
            return action(argument)
        except BaseException as failure:  # Ctrl-C as well as a full disk
            self.failure = self.failure or failure
            return 0


class Writer:
    """Fills a file's variables, in any order of records."""

    def __init__(self, file: Any, disk: _PatientFile, records: int) -> None:
        self._file, self._disk, self._records = file, disk, records
        self._variables: dict[str, Any] = {}

    def write(self, columns: Mapping[str, Array], start: int = 0) -> None:
        """Store consecutive records from `start`, or whole coordinates. Dimensions come first."""
        for name, values in columns.items():
            if name not in self._variables:
                self._variables[name] = self._create(name, values)
            self._variables[name][start : start + len(values)] = values
            self._disk.raise_failure()

    def finish(self, attributes: Mapping[str, Any]) -> None:
        """Store the file's attributes."""
        self._file.attrs.update(attributes)

    def _create(self, name: str, values: Array) -> Any:
        description = VARIABLES[name]
        rows = self._records if description.dimensions[0] == "record" else len(values)
        stored = h5py.string_dtype() if values.dtype == object else values.dtype
        variable = self._file.create_dataset(name, (rows, *values.shape[1:]), stored)
        variable.attrs.update(description.attributes)
        if description.dimensions == (name,):
            variable.make_scale(name)
            return variable
        for axis, dimension in zip(variable.dims, description.dimensions, strict=True):
            if dimension not in self._variables:
                self._variables[dimension] = self._bare_dimension(dimension, len(values))
            axis.attach_scale(self._variables[dimension])
        if "sensor" in description.dimensions and "sample" in description.dimensions:
            variable.attrs["coordinates"] = "along_track sensor_offset sensor_rise"
        return variable

    def _bare_dimension(self, name: str, size: int) -> Any:
        """Create a dimension without values, in the way that netCDF-4 marks one."""
        scale = self._file.create_dataset(name, (size,), ">f4")
        scale.make_scale(f"This is a netCDF dimension but not a netCDF variable.{size:10}")
        return scale


@contextmanager
def open_writer(path: Path, records: int) -> Iterator[Writer]:
    """Create a file with room for `records` records."""
    with _PatientFile(path, "w+") as disk:
        try:
            with h5py.File(disk, "w", track_order=True) as file:
                yield Writer(file, disk, records)
        finally:
            disk.raise_failure()


def save_dataset(data: "xarray.Dataset", path: PathLike, force: bool = False) -> None:
    """Write a data set that is in memory, with any variables that a user has added."""
    with safe_output(path, force) as scratch, _PatientFile(scratch, "w+") as disk:
        try:
            data.drop_encoding().to_netcdf(disk, engine="h5netcdf")
        finally:
            disk.raise_failure()
