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


def mismatch_sensors(readings: Array, level: Values, draws: Draws) -> Array:
    """Blend each sensor with its neighbours, much as when the array is tilted or off its line.

    `level` is the standard deviation of the shift, in sensor spacings.
    """
    sensors = readings.shape[2]
    change = draws.named("blend").normal(1, sensors, sensors, scale=0.26 / sensors**0.5) @ readings
    if sensors > 1:
        slope = np.gradient(readings, axis=2, edge_order=2 if sensors > 2 else 1)
        change += slope * draws.named("shift").normal(1, 1, 1)
    return readings + np.reshape(level, (-1, 1, 1, 1)).astype(np.float32) * change


class Distortion(NamedTuple):
    apply: Callable[[Array, Values, Draws], Array]
    #: The level that changes nothing, and then those that are tested.
    levels: tuple[float, ...]
    #: How often it strikes a training record. One kind never does, so that it can test a model.
    chance: float = 0.2


DISTORTIONS = {
    "noise": Distortion(add_noise, (0, 0.01, 0.05, 0.1, 0.2)),
    "time_warp": Distortion(warp_time, (1, 1.1, 1.25, 1.5)),
    "drift": Distortion(add_drift, (0, 0.01, 0.05, 0.1, 0.2)),
    "ripple": Distortion(add_ripple, (0, 0.01, 0.05, 0.1, 0.2), chance=0),
}
_IN_TRAINING = DISTORTIONS | {"mismatch": Distortion(mismatch_sensors, (0, 0.25), chance=0.1)}


def distort_at_random(readings: Array, draws: Draws) -> Array:
    """Return a copy in which about half of the records are distorted, mostly mildly."""
    result = readings.copy()
    for name, (apply, (least, *_, most), chance) in _IN_TRAINING.items():
        luck = draws.named(f"{name} level").uniform()
        if len(rows := np.flatnonzero(luck < chance)):
            level = least + 1.2 * (most - least) * (luck[rows] / chance) ** 2
            result[rows] = apply(result[rows], level, draws.take(rows).named(name))
    return result


def _peak_to_peak(readings: Array) -> Array:
    return np.ptp(readings[:, 0], axis=(1, 2))


def _size(readings: Array, level: Values) -> Array:
    return (level * _peak_to_peak(readings)).astype(np.float32).reshape(-1, 1, 1, 1)
