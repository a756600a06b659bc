"""Where a pass's readings lie."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import InputError
from .format import fixed_coordinates
from .recipe import Recipe

#: Positions that agree to a millimetre are the same.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Layout:
    """A data set's coordinates of these names, in metres."""

    along_track: tuple[float, ...]
    sensor_offset: tuple[float, ...]
    sensor_rise: tuple[float, ...]

    @classmethod
    def of(cls, source: Mapping[Any, Any] | Recipe) -> "Layout":
        """Return the layout of a data set or a recipe."""
        found = fixed_coordinates(source) if isinstance(source, Recipe) else source
        return cls(*(tuple(np.ravel(found[name]).tolist()) for name in cls.__annotations__))

    @property
    def shape(self) -> tuple[int, int]:
        """Sensors and samples."""
        return len(self.sensor_offset), len(self.along_track)

    @property
    def readings(self) -> int:
        return self.shape[0] * self.shape[1]

    def matches(self, other: "Layout") -> bool:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return self.shape == other.shape and all(np.allclose(*p, 0, TOLERANCE) for p in pairs)

    def check_same(self, other: "Layout") -> None:
        """Refuse data whose layout is `other`, for a model of this one."""
        if not self.matches(other):
            raise InputError(
                f"the data has another sensor layout: {other}; the model was trained on {self}"
            )

    def __str__(self) -> str:
        places = zip(self.sensor_offset, self.sensor_rise, strict=True)
        return (
            f"{self.shape[1]} samples from {self.along_track[0]:g} to {self.along_track[-1]:g} m, "
            f"with sensors at {', '.join(f'({x:g}, {z:g})' for x, z in places)} m"
        )
