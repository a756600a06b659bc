"""Generating a data set: to a file of any size, or into memory."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import limits
from ..core.errors import InputError
from ..core.files import PathLike, check_output, free_bytes, safe_output
from ..core.parallel import ordered_map, spans
from ..core.progress import Progress
from ..core.streams import check_seed
from ..solvers.getdp import announce_solves
from ..solvers.responses import UNCOMPRESSED
from .format import as_dataset, file_attributes, fixed_coordinates, stored_columns
from .reader import open_dataset
from .readings import simulate
from .recipe import Recipe
from .recipe_file import RecipeLike, load_recipe
from .sampling import draw_truth
from .truth import Parts, Truth, check_parts
from .writer import open_writer

if TYPE_CHECKING:
    import xarray

#: Large enough to hide Python's overhead, and small enough to keep memory low.
_READINGS_PER_CHUNK = 3000000
_MAX_RECORDS_PER_CHUNK = 20_000


@dataclass(frozen=True)
class Job:
    """Everything that decides a data set's records."""

    recipe: Recipe
    seed: int
    parts: Parts

    @classmethod
    def of(
        cls,
        recipe: RecipeLike = "seabed",
        records: int | None = None,
        seed: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        solver: str | None = None,
        parts: Parts | None = None,
    ) -> "Job":
        """Validate a job; the arguments are those of `generate`."""
        top = {"records": records, "solver": solver}
        changes = {**(overrides or {}), **{k: v for k, v in top.items() if v is not None}}
        seed = check_seed(seed)
        check_parts(parts or {})
        return cls(load_recipe(recipe, changes), seed, parts or {})

    def chunk(self, records: range) -> Truth:
        """Compute these records, as the file stores them."""
        truth = draw_truth(self.recipe, self.seed, records, self.parts)
        return stored_columns(self.recipe, simulate(self.recipe, self.seed, truth, self.parts))

    def chunks(self, threads: int | None = None) -> Generator[Truth, None, None]:
        """Yield all records, in order, a chunk at a time."""
        if threads is not None:
            limits.Span(1, 1024).check("threads", threads)
        size = chunk_size(self.recipe)
        if self.recipe.solver == "getdp":
            announce_solves(-(-self.recipe.records // self.recipe.track.passes), threads)
        return ordered_map(self.chunk, spans(self.recipe.records, size), threads)

    def size_in_bytes(self) -> int:
        """Return the size of the records, without solving any."""
        truth = draw_truth(self.recipe, self.seed, range(1), self.parts)
        array = self.recipe.array
        readings = len(array) * self.recipe.track.samples * (4 if array.vector else 1)
        stored = sum(column.nbytes for column in stored_columns(self.recipe, truth).values())
        solved = 4 * readings + 3 * 8 + 4  # with the remanent moment and the peak-to-peak
        text = 2 * 32 + max(len(name.encode()) for name in self.recipe.families) + 24
        return self.recipe.records * (stored + solved + text) + sum(
            map(len, self.recipe.files.values())
        )

    def redraws_in(self, columns: Truth) -> int:
        """Count a chunk's redraws, once for each object."""
        return int(columns["redraws"][columns["record"] % self.recipe.track.passes == 0].sum())


def chunk_size(recipe: Recipe) -> int:
    """Return how many records to compute at a time."""
    if recipe.solver in UNCOMPRESSED:
        return recipe.track.passes  # one solve at a time, so that all threads share the work
    readings = (len(recipe.array) * recipe.array.channels) * recipe.track.samples
    return min(_MAX_RECORDS_PER_CHUNK, _READINGS_PER_CHUNK // readings)


def write_dataset(
    job: Job,
    output: PathLike,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Stream a job to an HDF5 file, and return its counts."""
    check_output(output, force)
    total, needed, free = job.recipe.records, job.size_in_bytes() + 2**17, free_bytes(output)
    if needed > free:
        raise InputError(
            f"records = {total:,} needs {needed / 1e6:,.1f} MB, "
            f"but the disk of {output} has {free / 1e6:,.1f} MB free"
        )
    done = uxo = redraws = 0
    with (
        safe_output(output, force) as scratch,
        open_writer(scratch, total) as writer,
        closing(job.chunks(threads)) as chunks,
    ):
        writer.write(fixed_coordinates(job.recipe))
        for columns in chunks:
            writer.write(columns, done)
            done += len(columns["record"])
            uxo += int(columns["label"].sum())
            redraws += job.redraws_in(columns)
            if progress:
                progress(done, total)
        writer.finish(file_attributes(job.recipe, job.seed, redraws, job.parts))
    return {
        "output": str(output),
        "records": done,
        "uxo": uxo,
        "redraws": redraws,
        "seed": job.seed,
    }


def generate(
    recipe: RecipeLike = "seabed",
    records: int | None = None,
    seed: int | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    solver: str | None = None,
    parts: Parts | None = None,
    output: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "xarray.Dataset":
    """Return a data set from a preset's name, a TOML file, a mapping or a `Recipe`.

    `overrides` maps keys such as "noise.white" to values, and `parts` adds or replaces track
    errors, soil and noise. Without `seed` a fresh one is drawn and stored. With `output` the
    records stream to that file, and the result reads from it on demand.
    """
    job = Job.of(recipe, records, seed, overrides, solver, parts)
    if output is not None:
        write_dataset(job, output, force, threads, progress)
        return open_dataset(output)
    return in_memory(job, threads, progress)


def in_memory(
    job: Job, threads: int | None = None, progress: Progress | None = None
) -> "xarray.Dataset":
    """Return a job's records, as they would be read from its file."""
    total = job.recipe.records
    if (needed := job.size_in_bytes()) > limits.MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"records = {total:,} needs {needed / 1e9:,.1f} GB of memory; pass output= to stream it"
        )
    arrays: Truth = {}
    with closing(job.chunks(threads)) as chunks:
        for columns in chunks:
            start, stop = columns["record"][0], int(columns["record"][-1]) + 1
            for name, values in columns.items():
                if name not in arrays:
                    arrays[name] = np.empty((total, *values.shape[1:]), values.dtype)
                arrays[name][start:stop] = values
            if progress:
                progress(stop, total)
    attributes = file_attributes(job.recipe, job.seed, job.redraws_in(arrays), job.parts)
    return as_dataset(fixed_coordinates(job.recipe) | arrays, attributes)
