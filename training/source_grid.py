"""A fixed grid of source positions, and what a source at each would read.

Whatever the Earth's field, a compact source's anomaly is a sum of solid harmonics about it: five of
degree 2 for its dipole, and those of degrees 3 and 4 for its offset and its extent.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import lpmv, poch

from ..core.arrays import Array
from ..datasets.layout import Layout

#: How many harmonics there are up to degrees 2, 3 and 4.
DIPOLE_TERMS, OFFSET_TERMS, ALL_TERMS = 5, 12, 21
#: Cells to starboard and forward, in units of their distance below the array.
_ACROSS, _ALONG = np.linspace(-1.05, 1.05, 15), np.linspace(-0.3, 0.3, 5)
_LEVELS, _FINE_LEVELS = 14, 128
#: Damps the terms that a layout cannot tell apart, such as left from right with one sensor.
_RIDGE = 1e-6


class Grid(NamedTuple):
    """Cells of a coarse grid, and after them a fine column straight below the pass's middle."""

    #: (reading, mode): orthonormal, spanning all that the cells can read, without sensor offsets.
    modes: Array
    #: (cell, 3): starboard, forward and down from the array's centre, in metres.
    positions: Array
    #: (cell, term, mode): the harmonics, made orthonormal in order of degree.
    harmonics: Array
    #: (cell, 5, 3 × 3): the first five terms in nT, for each axis of the field and of 1 A·m².
    dipoles: Array


COARSE_CELLS = _LEVELS * len(_ACROSS) * len(_ALONG)


def mode_count(layout: Layout) -> int:
    sensors, samples = layout.shape
    return min(sensors * (samples - 1), 24 + 8 * sensors, 96)


@lru_cache(maxsize=2)
def source_grid(layout: Layout, lowest: float, highest: float) -> Grid:
    """Return the grid for passes at altitudes from `lowest` to `highest` metres."""
    sunk = -min(layout.sensor_rise)
    nearest, farthest = sunk + 0.8 * max(lowest - sunk, 0.05), highest + 1.5
    down, across, along = np.meshgrid(
        np.geomspace(nearest, farthest, _LEVELS), _ACROSS, _ALONG, indexing="ij"
    )
    # A wide array sees sources far to the side of its centre.
    width = np.maximum(down, 1.2 * np.abs(layout.sensor_offset).max())
    coarse = np.stack([across * width, along * down, down], -1).reshape(-1, 3)
    column = np.geomspace(nearest, farthest, _FINE_LEVELS)[:, None] * [0, 0, 1]
    positions = np.vstack([coarse, column])

    sample = [_terms(layout, position)[0] for position in coarse[::11]]
    modes = np.linalg.svd(np.vstack(sample), full_matrices=False)[2][: mode_count(layout)].T
    harmonics, dipoles = [], []
    for position in positions:
        terms, dipole = (each @ modes for each in _terms(layout, position))
        lower = np.linalg.cholesky(terms @ terms.T + _RIDGE * np.eye(ALL_TERMS))
        harmonics.append(np.linalg.solve(lower, terms))
        dipoles.append(harmonics[-1][:DIPOLE_TERMS] @ dipole.T)
    return Grid(modes, positions, np.array(harmonics), np.array(dipoles))


def _terms(layout: Layout, position: Array) -> tuple[Array, Array]:
    """Return the harmonics (term, reading), and the dipole's tensor (3 × 3, reading)."""
    east, north, up = np.broadcast_arrays(
        np.array(layout.sensor_offset)[:, None] - position[0],
        np.array(layout.along_track) - position[1],
        np.array(layout.sensor_rise)[:, None] + position[2],
    )
    distance, azimuth = np.sqrt(east**2 + north**2 + up**2), np.arctan2(north, east)
    harmonics = []
    for degree in (2, 3, 4):
        orders = np.arange(-degree, degree + 1)[:, None, None]
        waves = np.where(orders < 0, np.sin(-orders * azimuth), np.cos(orders * azimuth))
        schmidt = np.sqrt(poch(degree + abs(orders) + 1, -2 * abs(orders)) * (2 - (orders == 0)))
        terms = (
            schmidt * lpmv(abs(orders), degree, up / distance) * waves / distance ** (degree + 1)
        )
        harmonics.append(terms / np.sqrt((terms**2).sum() / len(terms)))
    unit = np.stack([east, north, up]) / distance
    tensor = 100 * (3 * unit[:, None] * unit - np.eye(3)[..., None, None]) / distance**3

    def levelled(fields: Array) -> Array:
        return (fields - fields.mean(-1, keepdims=True)).reshape(-1, layout.readings)

    return levelled(np.vstack(harmonics)), levelled(tensor)
