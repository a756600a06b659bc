"""A scene as a TOML file."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from ..core import limits
from ..core.files import PathLike
from ..core.settings import Section, keys_under, read_toml, within
from ..geometry import Shape
from ..geometry.body_section import BodySection, body_keys, files_beside
from ..geometry.shapes import DIMENSIONS
from .earth import Earth
from .scene import Scene, Target

#: Ranges are checked by the objects that these sections describe.
Number = Annotated[float, within(limits.Span(-1e300, 1e300))]


class _Earth(Section):
    intensity: Number | None = None
    inclination: Number | None = None
    declination: Number | None = None
    latitude: Number | None = None
    longitude: Number | None = None
    date: datetime.date | None = None
    elevation: Number | None = None


class _Body(BodySection):
    length: Number | None = None
    diameter: Number | None = None
    width: Number | None = None
    thickness: Number | None = None
    wall: Number | None = None
    nose_fraction: Number | None = None
    tail_fraction: Number | None = None
    scale: Annotated[float, within(limits.SCALE)] = 1.0

    def as_shape(self) -> Shape:
        sizes = {key: value for key, value in self.given().items() if key in DIMENSIONS}
        return self.make_shape(sizes, self.scale)


class _Target(_Body):
    permeability: Number
    position: list[Number]
    azimuth: Number = 0.0
    dip: Number = 0.0
    roll: Number = 0.0
    remanent_moment: list[Number] | None = None


class _Scene(Section):
    earth: _Earth
    target: list[_Target] = Field(min_length=1)

    @field_validator("target", mode="before")
    @classmethod
    def _accept_one_table(cls, value: Any) -> Any:
        return [value] if isinstance(value, dict) else value


def load_scene(path: PathLike) -> Scene:
    """Read a scene: an `[earth]` table, and a `[[target]]` table for each object."""
    written = _Scene.parse(read_toml(path), files_beside(Path(path).parent))
    with keys_under("earth"):
        earth = Earth.from_keys(**written.earth.given())
    targets = []
    for number, target in enumerate(written.target, 1):
        keys = {k: v for k, v in target.given().items() if k not in _Body.model_fields}
        with keys_under(f"target[{number}]"):
            targets.append(Target(target.as_shape(), **keys))
    return Scene(earth, targets)


def load_shape(name: PathLike, keys: Mapping[str, Any] | None = None) -> Shape:
    """Return a catalogue item, a CAD file or a built-in shape, with `keys` as in a scene."""
    return _Body.parse(body_keys(name) | dict(keys or {})).as_shape()
