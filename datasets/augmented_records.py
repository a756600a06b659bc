"""Augmenting a data set.

Noise that is scaled by subgroup would give a signature's label away. So simulated records get it in
their physical parameters and are simulated again, and measured ones get one level for all.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..core import limits
from ..core.arrays import Array
from ..core.errors import InputError, suggestion
from ..core.streams import Draws
from ..geometry import rotation
from ..geometry.proximity import reach
from ..geometry.shapes import DIMENSIONS
from ..twin.passes import turned
from .format import VARIABLES
from .reader import recipe_of
from .rebuilding import refuse_custom_parts, simulate_again, truth_of
from .recipe import Recipe
from .sampling import too_near
from .subgroups import Augmentation, subgroups_of
from .truth import Truth, ideal_track, members_of

if TYPE_CHECKING:
    import xarray

_PARAMETERS = (
    *(*DIMENSIONS, "scale", "permeability", "remanence", "azimuth", "dip", "roll", "depth"),
    *("altitude", "heading", "lateral_offset"),
)
_ATTEMPTS = 10


def augment_records(data: "xarray.Dataset", how: Augmentation, seed: int) -> "xarray.Dataset":
    """Return `data` and then its new records, which keep `object_id` and name their `parent`."""
    import xarray

    how = how.with_names(str.lower, ())
    keys = [str(name) for name, variable in data.items() if variable.dims == ("record",)]
    for name in (*how.by, "label"):
        if name not in keys:
            raise InputError(f"the data has no key '{name}'; {suggestion(name, keys)}")
    # Families differ in which dimensions they have, so no subgroup spans two.
    subgroups = subgroups_of([data[name].values for name in ("label", "family", *how.by)])
    parents = how.draw_parents(subgroups, seed)
    if data.nbytes * (1 + len(parents) / len(subgroups)) > limits.MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"{len(subgroups) + len(parents):,} records need more than the limit of "
            f"{limits.MAX_BYTES_IN_MEMORY / 1e9:g} GB of memory; lower count or ratio"
        )
    data = data.compute()
    if "parent" not in data:
        data = data.assign(parent=("record", data["record"].values, VARIABLES["parent"].attributes))
    numbers = int(data["record"].max()) + 1 + np.arange(len(parents))
    copies = data.isel(record=parents).assign_coords(
        record=data["record"][parents].copy(data=numbers)
    )
    draws = Draws(seed, numbers, "augmentation")
    if "recipe" in data.attrs:
        changes = _simulated(data, copies, how, subgroups, parents, draws)
    else:
        if how.columns or how.bounds:
            raise InputError("measured passes have no parameters for columns or bounds to name")
        changes = _with_noise(data, copies, how.strength, draws)
    copies = copies.assign({k: copies[k].copy(data=v) for k, v in changes.items()})
    return xarray.concat([data, copies], "record", "minimal", "minimal", "override", join="exact")


def _with_noise(
    data: "xarray.Dataset", copies: "xarray.Dataset", strength: float, draws: Draws
) -> Truth:
    # Scaled to the weak records, which a level fit for the strong ones would drown.
    level = strength * np.nanquantile(data["total_anomaly"].std(("sensor", "sample")), 0.1)
    return {
        name: copies[name].values + draws.named(name).normal(*copies[name].shape[1:], scale=level)
        for name in ("total_anomaly", "vector_anomaly")
        if name in data
    }


def _simulated(
    data: "xarray.Dataset",
    copies: "xarray.Dataset",
    how: Augmentation,
    subgroups: Array,
    parents: Array,
    draws: Draws,
) -> Truth:
    refuse_custom_parts(data)
    recipe = recipe_of(data)
    whole, truth = truth_of(data, recipe), truth_of(copies, recipe)
    possible = [name for name in _PARAMETERS if name in data]
    names = how.chosen_columns(possible, possible)
    changed = [name for name in (*possible, "true_track", "reported_track") if name in truth]
    truth |= {name: truth[name].copy() for name in changed}
    waiting = np.arange(len(parents))
    ends = [_by_family(extreme, whole, names) for extreme in (np.fmin, np.fmax)]
    # A copy that never comes out possible keeps its parent's parameters, with new noise.
    for attempt in range(_ATTEMPTS):
        own = draws.take(waiting).named(str(attempt))
        before = {name: column[waiting] for name, column in truth.items()}
        trial = before | {
            name: how.jittered(name, whole[name], subgroups, parents[waiting], own)
            for name in names
        }
        # Bounds can narrow a family's range but not widen it: the recipe vouches for no more.
        for name in names:
            trial[name] = np.clip(trial[name], *(end[name][trial["family"]] for end in ends))
        _move_tracks(recipe, before, trial)
        good = _is_possible(recipe, trial)
        for name in changed:
            truth[name][waiting[good]] = trial[name][good]
        if not len(waiting := waiting[~good]):
            break
    del truth["remanent_moment"]  # it follows from the new size and remanence
    return {name: truth[name] for name in changed} | simulate_again(data, recipe, truth, {})


def _by_family(extreme: np.ufunc, truth: Truth, names: list[str]) -> Truth:
    """Return each parameter's least or greatest value, by the family's number."""
    found = {name: np.full(truth["family"].max() + 1, np.nan) for name in names}
    for name in names:
        extreme.at(found[name], truth["family"], truth[name])
    return found


def _move_tracks(recipe: Recipe, before: Truth, after: Truth) -> None:
    """Carry the errors of each track over to its new altitude, offset and heading."""
    along = recipe.track.along_track
    for name in before.keys() & {"true_track", "reported_track"}:
        errors = turned(before[name], -before["heading"]) - ideal_track(along, before)
        after[name] = turned(errors + ideal_track(along, after), after["heading"])


def _is_possible(recipe: Recipe, truth: Truth) -> Array:
    """Mark the shapes that can exist, lie as buried as their recipe says, and clear the sensors."""
    good = np.ones(len(truth["family"]), bool)
    for number, shape, placement in members_of(recipe, truth):
        family, rows = list(recipe.families.values())[number], placement.rows
        if family.file:  # its box follows from its scale
            for name, size in zip(("length", "width", "thickness"), shape.extent.T, strict=True):
                truth[name][rows] = size
        if family.wall_ratio:
            ratio = truth["wall"][rows] / np.nan_to_num(truth["diameter"][rows], nan=1)
            scale = recipe.object_keys(family)["wall_scale"]
            good[rows] &= ratio <= family.wall_ratio.high * scale.high * (1 + 1e-9)
            good[rows] &= ratio >= family.wall_ratio.low * scale.low * (1 - 1e-9)
        if cover := recipe.object_keys(family).get("cover"):
            top = reach(shape, rotation(0.0, truth["dip"][rows], truth["roll"][rows])[:, 2])
            truth["depth"][rows] = np.clip(truth["depth"][rows], top + cover.low, top + cover.high)
    good[good] = ~too_near(recipe, {name: column[good] for name, column in truth.items()})
    return good
