"""Distortions of finished readings, each in proportion to its record.

Noise, time warp and drift are those of "On the Development of a Neural Network Architecture for
Magnetometer-Based UXO Classification". Readings are float32 (record, channel, sensor, sample), and
the first channel sets the scale. A level is one number, or one for each record.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Values
from ..core.streams import Draws

_SEGMENTS = 3


def add_noise(readings: Array, level: Values, draws: Draws) -> Array:
    """Add white noise whose standard deviation is `level` times the peak-to-peak."""
    return readings + draws.normal(*readings.shape[1:], scale=level * _peak_to_peak(readings))


def add_drift(readings: Array, level: Values, draws: Draws) -> Array:
    """Add to each sensor a random walk that reaches `level` times the peak-to-peak."""
    walk = np.cumsum(draws.normal(*readings.shape[1:]), axis=-1)
    return readings + walk * (_size(readings, level) / np.abs(walk).max(axis=-1, keepdims=True))


def warp_time(readings: Array, ratio: Values, draws: Draws) -> Array:
    """Run each third of a pass at its own speed, the fastest `ratio` times the slowest."""
    from scipy.interpolate import PchipInterpolator

    records, samples = len(readings), readings.shape[-1]
    order = np.stack([draws.named(str(part)).uniform() for part in range(_SEGMENTS)])
    speeds = 1 + (np.asarray(ratio) - 1) * (order - order.min(0)) / np.ptp(order, axis=0)
    knots = np.vstack([np.zeros(records), np.cumsum(speeds, 0) / speeds.sum(0) * (samples - 1)])
    places = PchipInterpolator(np.linspace(0, samples - 1, len(knots)), knots)(range(samples)).T
    before = np.minimum(places.astype(np.intp), samples - 2)[:, None, :]
    share = (places[:, None] - before).astype(np.float32)
    rows = np.arange(0, readings.size, samples).reshape(records, -1, 1)
    flat, index = readings.reshape(-1), rows + before
    first, second = flat.take(index), flat[1:].take(index)
    return (first + share * (second - first)).reshape(readings.shape)


def add_ripple(readings: Array, level: Values, draws: Draws) -> Array:
    """Add to all sensors one sine wave, as from swell or a motor, of 2 to 20 cycles a pass.

    Its amplitude is `level` times the peak-to-peak.
    """
    cycles, phase = 2 * 10 ** draws.named("cycles").uniform(), draws.named("phase").uniform()
    turns = cycles[:, None] * np.linspace(0, 1, readings.shape[-1]) + phase[:, None]
    wave = np.sin(2 * np.pi * turns).astype(np.float32)[:, None, None]
    return readings + _size(readings, level) * wave


class Distortion(NamedTuple):
    apply: Callable[[Array, Values, Draws], Array]
    #: The level that changes nothing, and then those that are tested.
    levels: tuple[float, ...]
    #: False for the kind that is kept back, to test a model on what it never met.
    trained_on: bool = True


DISTORTIONS = {
    "noise": Distortion(add_noise, (0, 0.01, 0.05, 0.1, 0.2)),
    "time_warp": Distortion(warp_time, (1, 1.1, 1.25, 1.5)),
    "drift": Distortion(add_drift, (0, 0.01, 0.05, 0.1, 0.2)),
    "ripple": Distortion(add_ripple, (0, 0.01, 0.05, 0.1, 0.2), trained_on=False),
}

#: How often each kind strikes a training record. A record may get several.
_CHANCE = 0.2


def distort_at_random(readings: Array, draws: Draws) -> Array:
    """Return a copy in which about half of the records are distorted, mostly mildly."""
    result = readings.copy()
    for name, (apply, (least, *_, most), trained_on) in DISTORTIONS.items():
        share = draws.named(f"{name} level").uniform() / _CHANCE
        if trained_on and len(rows := np.flatnonzero(share < 1)):
            level = least + 1.2 * (most - least) * share[rows] ** 2
            result[rows] = apply(result[rows], level, draws.take(rows).named(name))
    return result


def _peak_to_peak(readings: Array) -> Array:
    return np.ptp(readings[:, 0], axis=(1, 2))


def _size(readings: Array, level: Values) -> Array:
    return (level * _peak_to_peak(readings)).astype(np.float32).reshape(-1, 1, 1, 1)
