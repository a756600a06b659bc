"""A recipe: everything, but for the seed, that decides a data set."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import AfterValidator, Field, field_validator, model_validator

from ..core import limits
from ..core.distributions import Distribution
from ..core.errors import InputError
from ..core.limits import Span
from ..core.settings import ANY_CASE, HERE, Section, keys_under, within
from ..geometry import Shape, catalogue
from ..solvers.boundary import nearest_allowed
from ..solvers.lattice import constant_coordinates
from ..solvers.responses import UNCOMPRESSED, check_solver
from ..twin import SensorArray
from .sections import (
    EarthSection,
    Family,
    NoiseSection,
    ObjectsSection,
    SensorsSection,
    SoilSection,
    TrackSection,
)

_FAMILY_NAME = re.compile(r"[^\x00-\x1f]{1,64}")


class Recipe(Section):
    """A validated recipe. Make one with `load_recipe`."""

    description: str = ""
    records: Annotated[int, within(Span(1, limits.MAX_RECORDS))] = 10_000
    solver: Annotated[str, ANY_CASE, AfterValidator(check_solver)] = "dipole"
    labels: Annotated[Literal["ordnance", "size-class"], ANY_CASE] = "ordnance"
    uxo_share: str | None = None
    clearance: Annotated[float, within(Span(0, 1000, "m"))] = 0.2
    earth: EarthSection
    sensors: SensorsSection = Field(default_factory=dict)  # type: ignore[assignment]
    track: TrackSection
    objects: ObjectsSection = Field(default_factory=dict)  # type: ignore[assignment]
    noise: NoiseSection = Field(default_factory=dict)  # type: ignore[assignment]
    soil: SoilSection = Field(default_factory=dict)  # type: ignore[assignment]
    families: dict[str, Family] = Field(min_length=1, max_length=1000)

    @field_validator("uxo_share", mode="before")
    @classmethod
    def _as_fraction(cls, written: Any) -> str | None:
        if written is None:
            return None
        plain = re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}|[01](\.\d+)?", str(written))
        if not plain or Fraction(plain[0]) > 1:
            raise InputError(f'{HERE} must be from 0 to 1, as 0.3 or "399/1396", not {written!r}')
        return str(Fraction(plain[0]).limit_denominator(10**6))

    @model_validator(mode="after")
    def _check(self) -> Self:
        readings = len(self.array) * self.track.samples
        if readings > limits.MAX_READINGS_PER_RECORD:
            raise InputError(
                f"track.samples times the sensors is {readings:,} readings a record; "
                f"the limit is {limits.MAX_READINGS_PER_RECORD:,}"
            )
        if self.track.altitude.low + self.array.rises.min() <= 0:
            raise InputError(
                f"track.altitude of {self.track.altitude.low:g} m puts a sensor under the ground: "
                "it is the height of the array's centre"
            )
        for name, family in self.families.items():
            self._check_family(name, family)
        share = Fraction(self.uxo_share or 0)
        for label, needed in ((1, share > 0), (0, self.uxo_share and share < 1)):
            if needed and not any(f.weight for f in self.families.values() if f.label == label):
                raise InputError(f"uxo_share needs a family with label {label} and some weight")
        if not any(family.weight for family in self.families.values()):
            raise InputError("families all have a weight of 0")
        return self

    def _check_family(self, name: str, family: Family) -> None:
        if not _FAMILY_NAME.fullmatch(name):
            raise InputError(f"families.{name[:64]!r} needs a name of 1 to 64 printable characters")
        if not {"depth", "cover"} & self.object_keys(family).keys():
            raise InputError(
                f"objects.depth or objects.cover is missing, and families.{name} has none"
            )
        entry = catalogue().get(family.item or "")
        if entry and entry.label > family.label and self.labels == "ordnance":
            raise InputError(f"families.{name}.label must be 1, as {entry.name} is ordnance")
        with keys_under(f"families.{name}"):
            limit = np.max(nearest_allowed(self.spanning_shapes(family)))
        if self.clearance < limit:
            raise InputError(
                f"clearance must be at least {limit + 5e-4:.3f} m, the solver's limit for "
                f"families.{name}, not {self.clearance:g}"
            )

    @cached_property
    def array(self) -> SensorArray:
        return self.sensors.array()

    @property
    def quick_solver(self) -> str:
        """The recipe's solver, with dipoles in the place of one that solves every record."""
        return "dipole" if self.solver in UNCOMPRESSED else self.solver

    @cached_property
    def pinned(self) -> list[dict[str, float]]:
        """For each family, the ratios that never vary and so need no interpolation."""
        ranges = (self.object_keys(family)["permeability"] for family in self.families.values())
        return [
            constant_coordinates(self.spanning_shapes(family), np.array([mu.low, mu.high]))
            for family, mu in zip(self.families.values(), ranges, strict=True)
        ]

    def object_keys(self, family: Family) -> dict[str, Distribution]:
        """Return a family's material, pose and burial, with `objects` where it is silent."""
        own = {k: v for k, v in family.given().items() if k in ObjectsSection.model_fields}
        shared = self.objects.given()
        if {"depth", "cover"} & own.keys():
            shared = {key: value for key, value in shared.items() if key not in ("depth", "cover")}
        return shared | own

    def spanning_shapes(self, family: Family, shares: Sequence[float] = (0, 1)) -> Shape:
        """Return a batch on a grid over the sizes. If its corners are possible, every draw is."""
        keys = self.object_keys(family)
        sizes = family.sizes | {key: keys[key] for key in ("scale", "wall_scale")}
        lines = [np.unique(np.interp(shares, [0, 1], [n.low, n.high])) for n in sizes.values()]
        columns = dict(zip(sizes, np.array(list(product(*lines))).T, strict=True))
        return family.make_shape(family.dimensions(columns), columns["scale"])

    @property
    def files(self) -> dict[str, bytes]:
        """The CAD files' bytes, by their paths as the recipe writes them."""
        return {f.file.name: f.file.content for f in self.families.values() if f.file}

    def to_table(self) -> dict[str, Any]:
        """Return every key, defaults included, as a TOML file would hold it."""
        return self.model_dump(exclude_none=True)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_table())
