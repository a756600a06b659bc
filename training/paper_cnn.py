"""The residual CNN of "On the Development of a Neural Network Architecture for
Magnetometer-Based UXO Classification"."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .inputs import Inputs, Layout, Standardise, magnetic_heading

_HIDDEN, _META = 100, 4


class ElementwiseNorm(nn.Module):
    """Normalises each element over the batch, with one gain and one shift for them all."""

    def __init__(self, elements: int) -> None:
        super().__init__()
        self.statistics = nn.BatchNorm1d(elements, affine=False)
        self.gain, self.shift = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))

    def forward(self, image: Tensor) -> Tensor:
        # Channels lie last in memory, so these views copy nothing; and one pass does it all.
        last, kept = image.permute(0, 2, 3, 1), self.statistics
        normal = nn.functional.batch_norm(
            last.flatten(1),
            kept.running_mean,
            kept.running_var,
            self.gain.expand(kept.num_features).contiguous(),
            self.shift.expand(kept.num_features).contiguous(),
            self.training,
        )
        return normal.view_as(last).permute(0, 3, 1, 2)


class Block(nn.Module):
    """Two convolutions; if `residual`, each is normalised and a skip goes round both."""

    def __init__(self, before: int, after: int, readings: int, residual: bool) -> None:
        super().__init__()

        def norm() -> nn.Module:
            return ElementwiseNorm(after * readings) if residual else nn.Identity()

        self.path = nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1),
            norm(),
            nn.ReLU(inplace=True),
            nn.Conv2d(after, after, 3, padding=1),
            norm(),
        )
        self.skip = nn.Conv2d(before, after, 1, bias=False) if residual else None

    def forward(self, image: Tensor) -> Tensor:
        result = self.path(image)
        return (result if self.skip is None else result.add_(self.skip(image))).relu_()


class PaperCnn(nn.Module):
    """`filters` are those of the first convolution, and then of each block."""

    def __init__(
        self, layout: Layout, filters: Sequence[int], meta: bool, residual: bool, vector: bool
    ) -> None:
        super().__init__()
        self.vector = vector
        self.convolutions = nn.Sequential(
            nn.Conv2d(4 if vector else 1, filters[0], 3, padding=1),
            nn.ReLU(inplace=True),
            *(Block(*pair, layout.readings, residual) for pair in pairwise(filters)),
            nn.AdaptiveMaxPool2d(1),
            nn.Flatten(),
            nn.Linear(filters[-1], _HIDDEN),
            nn.ReLU(),
        )
        self.meta = nn.Sequential(Standardise(2), nn.Linear(2, _META), nn.ReLU()) if meta else None
        self.classes = nn.Linear(_HIDDEN + _META * meta, 2)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, inputs: Inputs) -> Tensor:
        """Return the log-odds of UXO, (record,)."""
        image = inputs["total_anomaly"][:, None]
        if self.vector:
            image = torch.cat([inputs["vector_anomaly"], image], 1)
        hidden = self.convolutions(image)
        if self.meta is not None:
            meta = torch.stack([inputs["altitude"], magnetic_heading(inputs)], 1)
            hidden = torch.cat([hidden, self.meta(meta)], 1)
        clutter, uxo = self.classes(hidden).unbind(1)
        return uxo - clutter
