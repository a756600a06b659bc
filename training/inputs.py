"""What a model reads: the sensor layout, and a batch of passes as tensors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ..core.arrays import Array
from ..datasets.format import SURVEYED
from ..datasets.layout import Layout as Layout

#: float32 tensors with one row for each record, named and in units as in a data set.
Inputs: TypeAlias = Mapping[str, Tensor]


def input_names(vector: bool) -> tuple[str, ...]:
    return ("total_anomaly", *["vector_anomaly"] * vector, *SURVEYED)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_inputs(
    columns: Mapping[str, Array], vector: bool, device: torch.device | None = None
) -> dict[str, Tensor]:
    return {
        name: torch.as_tensor(np.require(columns[name], np.float32, ["C", "W"]), device=device)
        for name in input_names(vector)
    }


def magnetic_heading(inputs: Inputs) -> Tensor:
    """Return degrees clockwise from magnetic north, from 0 to 360."""
    angle = inputs["heading"] - inputs["earth_declination"]
    return angle - 360 * torch.floor(angle / 360)


def field_direction(inputs: Inputs) -> Tensor:
    """Return the Earth's field as a unit vector (record, 3): starboard, forward, up."""
    heading = magnetic_heading(inputs) * (np.pi / 180)
    dip = inputs["earth_inclination"] * (np.pi / 180)
    return torch.stack([-heading.sin() * dip.cos(), heading.cos() * dip.cos(), -dip.sin()], 1)


class Standardise(nn.Module):
    """Gives each column a mean of 0 and a deviation of 1, as learned under `learning_scales`."""

    centre: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.learning = False
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def forward(self, values: Tensor) -> Tensor:
        if self.learning:
            spread, self.centre = torch.std_mean(values, 0)
            # A column that never varies must not magnify its rounding.
            self.spread = torch.where(spread > 1e-4, spread, 1)
        return (values - self.centre) / self.spread


@contextmanager
def learning_scales(network: nn.Module) -> Iterator[None]:
    """Let each `Standardise` learn from the batch that passes through it."""
    scales = [module for module in network.modules() if isinstance(module, Standardise)]
    for scale in scales:
        scale.learning = True
    with torch.no_grad():
        yield
    for scale in scales:
        scale.learning = False


def readings_of(columns: Mapping[str, Array]) -> Array:
    """Return (record, channel, sensor, sample): the total anomaly, then any vector's components."""
    total = columns["total_anomaly"][:, None]
    return np.hstack([total, columns["vector_anomaly"]]) if "vector_anomaly" in columns else total


def with_readings(columns: Mapping[str, Array], readings: Array) -> dict[str, Array]:
    """Put what `readings_of` gave back into its columns."""
    vector = {"vector_anomaly": readings[:, 1:]} if "vector_anomaly" in columns else {}
    return {**columns, "total_anomaly": readings[:, 0], **vector}
