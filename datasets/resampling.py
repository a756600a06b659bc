"""Moving a sensor's readings onto other samples, without hiding their gaps or saturation."""

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from .layout import TOLERANCE

#: Readings further apart than this many of their usual steps have some missing between them.
_LONGEST_STEP = 3.5
#: A fault over fewer of the new samples' steps than this is too short to matter.
_SHORTEST_FAULT = 1.5


def resampled_trace(wanted: Array, along: Array | None, values: Array) -> Array:
    """Return `values`, read at rising metres `along`, at the metres `wanted`; NaN in a gap."""
    from scipy.interpolate import CubicSpline

    known = np.isfinite(values)
    if along is None and len(values) != len(wanted):
        raise InputError(
            f"the passes have {len(values)} samples, not {len(wanted)}; give along_track"
        )
    if along is None or (len(along) == len(wanted) and abs(along - wanted).max() <= TOLERANCE):
        return np.where(known, values, np.nan)
    if known.sum() < 4:
        return np.full(len(wanted), np.nan)
    along, values = along[known], values[known]
    steps, shortest = np.diff(along), _SHORTEST_FAULT * np.ptp(wanted) / max(len(wanted) - 1, 1)
    usual = np.median(steps)
    lacks_readings = (np.diff(np.flatnonzero(known)) > 1) | (steps > _LONGEST_STEP * usual)
    in_gap = (lacks_readings & (steps > shortest))[
        np.searchsorted(along, wanted).clip(1, len(steps)) - 1
    ]
    # Half a step past either end is still within the last reading's reach.
    outside = (wanted < along[0] - usual / 2) | (wanted > along[-1] + usual / 2)
    result = _with_flat_runs(CubicSpline(along, values)(wanted), wanted, along, values, shortest)
    return np.where(in_gap | outside, np.nan, result)


def _with_flat_runs(
    result: Array, wanted: Array, along: Array, values: Array, shortest: float
) -> Array:
    """Keep runs of equal readings equal, and as long: a spline would ripple over them."""
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lasts = np.append(firsts[1:], len(values)) - 1
    is_run = (lasts - firsts >= 2) & (along[lasts] - along[firsts] >= shortest)
    for first, last in zip(firsts[is_run], lasts[is_run], strict=True):
        start, stop = np.searchsorted(wanted, along[[first, last]])
        result[max(start - 1, 0) : stop + 1] = values[first]
    return result.clip(values.min(), values.max()) if is_run.any() else result
