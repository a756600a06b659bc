"""The keys with which a scene or a recipe says what an object is."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PrivateAttr, ValidationInfo, model_validator

from ..core import limits
from ..core.arrays import Values
from ..core.errors import InputError, suggestion
from ..core.files import PathLike, check_input
from ..core.settings import ANY_CASE, HERE, Section, keys_under
from .cad import Cad, CadFile
from .catalogue_items import ITEMS, catalogue, catalogue_item
from .shapes import SHAPES, Shape, make_shape

#: Returns the bytes of the CAD file at a path, as a settings file writes it.
FileReader = Callable[[str], bytes]


def files_beside(folder: Path) -> FileReader:
    """Return a reader of paths that are relative to `folder`."""
    return lambda path: check_input(
        folder / Path(path).expanduser(), limits.MAX_CAD_BYTES
    ).read_bytes()


def body_keys(name: PathLike) -> dict[str, Any]:
    """Return the keys that mean a catalogue item, a CAD file or a built-in shape."""
    word = str(name).lower()
    if word in SHAPES or word in catalogue():
        return {"shape": word}
    if Path(name).exists() or Path(name).suffix:
        return {"shape": "cad", "path": str(name)}
    advice = suggestion(word, [*SHAPES, *catalogue()])
    raise InputError(f"'{name}' is no file, shape or catalogue item; {advice}")


class BodySection(Section):
    """A `shape` with its dimensions, or a catalogue `item`, whose keys may be overridden.

    Validation takes a `FileReader` as its context.
    """

    item: Annotated[str, ANY_CASE] | None = None
    shape: Annotated[str, ANY_CASE]
    path: str | None = None
    unit: Annotated[str, ANY_CASE] | None = None
    _file: CadFile | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_the_catalogue(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        if "item" not in table and str(table.get("shape")).lower() in catalogue():
            table = {"item" if key == "shape" else key: value for key, value in table.items()}
        # With a shape of its own the table is complete, as a data set's stored recipe is.
        if not isinstance(table.get("item"), str) or "shape" in table:
            return table
        with keys_under(HERE):
            item = catalogue_item(table["item"])
        given = item.geometry | ({"label": item.label} if "label" in cls.model_fields else {})
        return {k: v for k, v in given.items() if k != "wall" or "wall_ratio" not in table} | table

    @model_validator(mode="after")
    def _read_the_file(self, info: ValidationInfo) -> Self:
        if self.shape != "cad":
            if self.path or self.unit:
                raise InputError(f'{HERE}.{"path" if self.path else "unit"} needs shape = "cad"')
            return self
        if not self.path:
            raise InputError(f"{HERE}.path is missing: a cad shape needs it")
        entry = catalogue().get(self.item or "")
        is_ours = entry is not None and entry.geometry.get("path") == self.path
        try:
            content = (files_beside(ITEMS) if is_ours else info.context or files_beside(Path()))(
                self.path
            )
        except (InputError, OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{HERE}.path: {error}") from None
        with keys_under(HERE):
            self._file = CadFile(self.path, content, self.unit)
        return self

    @property
    def file(self) -> CadFile | None:
        return self._file

    def make_shape(self, dimensions: Mapping[str, Values], scale: Values = 1.0) -> Shape:
        """Return the checked shape with these dimensions, `scale` times as large."""
        if self._file is None:
            shape = make_shape(self.shape, dimensions).scaled(scale)
            return make_shape(self.shape, shape.dimensions)
        for key in dimensions:
            raise InputError(
                f"{key} does not apply to a cad shape, which takes path, unit and scale"
            )
        return Cad(self._file, scale)
