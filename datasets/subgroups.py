"""Gaussian subgroup augmentation: resample rows within each subgroup, add noise, and clip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core import limits
from ..core.arrays import Array
from ..core.errors import InputError, suggestion
from ..core.limits import Span
from ..core.streams import Draws


@dataclass(frozen=True)
class Augmentation:
    """`by` names the keys of a subgroup, and `columns` the numbers that get noise.

    Each subgroup gains `count` rows, 50 by default, or else `ratio` times its size. The noise is
    `strength` times its standard deviation. A column without `bounds` keeps to its own range.
    """

    by: Sequence[str] = ()
    columns: Sequence[str] = ()
    strength: float = 0.1
    count: int | None = None
    ratio: float | None = None
    bounds: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in ("by", "columns"):
            names = getattr(self, key)
            vars(self)[key] = (names,) if isinstance(names, str) else tuple(names)
        if self.count is not None and self.ratio is not None:
            raise InputError("count cannot stand beside ratio; give one of the two")
        Span(0, 10).check("strength", self.strength)
        if self.count is not None:
            Span(1, limits.MAX_AUGMENTED_ROWS).check("count", self.count)
        if self.ratio is not None:
            Span(1e-3, 1e4).check("ratio", self.ratio)
        for name, ends in self.bounds.items():
            if len(ends) != 2 or not ends[0] <= ends[1]:
                raise InputError(f"bounds of {name} need a low end and then a high one, not {ends}")
        # An open end becomes the largest number, which JSON can hold.
        vars(self)["bounds"] = {k: np.nan_to_num(v).tolist() for k, v in self.bounds.items()}

    def with_names(self, spelling: Callable[[str], str], usual_by: Sequence[str]) -> "Augmentation":
        """Return the same with each name in one spelling, and with keys if it had none."""
        return replace(
            self,
            by=[spelling(name) for name in self.by or usual_by],
            columns=[spelling(name) for name in self.columns],
            bounds={spelling(name): ends for name, ends in self.bounds.items()},
        )

    def draw_parents(self, subgroups: Array, seed: int) -> Array:
        """Return the row that each new row copies, given each row's subgroup from 0 up."""
        sizes = np.bincount(subgroups)
        wanted = (
            np.ceil(sizes * self.ratio) if self.ratio else np.full(len(sizes), self.count or 50)
        )
        if (total := int(wanted.sum())) > limits.MAX_AUGMENTED_ROWS:
            raise InputError(
                f"{len(sizes):,} subgroups would gain {total:,} rows; "
                f"the limit is {limits.MAX_AUGMENTED_ROWS:,}"
            )
        owners = np.repeat(np.arange(len(sizes)), wanted.astype(int))
        within = (Draws(seed, np.arange(total), "parents").uniform() * sizes[owners]).astype(int)
        return np.argsort(subgroups, kind="stable")[(np.cumsum(sizes) - sizes)[owners] + within]

    def jittered(
        self, name: str, values: Array, subgroups: Array, parents: Array, draws: Draws
    ) -> Array:
        """Return the parents' values with noise. A missing value stays missing."""
        import pandas

        column = pandas.Series(values)
        spread = column.groupby(subgroups).transform("std").fillna(0).to_numpy()[parents]
        low, high = self.bounds.get(name) or (column.min(), column.max())
        noise = self.strength * spread * draws.named(name).normal()
        return np.clip(values[parents] + noise, low, high)

    def chosen_columns(self, possible: Sequence[str], usual: Sequence[str]) -> list[str]:
        """Return the columns that get noise, and refuse names that cannot."""
        chosen = [name for name in self.columns or usual if name not in self.by]
        for name in (*self.columns, *self.bounds):
            if name not in possible or name not in chosen:
                advice = suggestion(name, [each for each in possible if each not in self.by])
                raise InputError(f"'{name}' is not among the numbers that get noise; {advice}")
        return chosen


def subgroups_of(keys: Sequence[Array]) -> Array:
    """Number the combinations of keys from 0 up."""
    from pandas import DataFrame

    table = DataFrame(dict(enumerate(keys)))
    return table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
