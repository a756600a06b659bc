"""Noticing a record that is unlike the training data, of which a model's opinion is worthless."""

import torch
from torch import Tensor, nn

from .inputs import Inputs, field_direction
from .source_fit import TINY, SourceFit, length
from .source_grid import OFFSET_TERMS

#: By their codes. The first that applies is given.
REASONS = (
    "",
    "gaps",
    "saturated",
    "altitude out of range",
    "heading or Earth's field out of range",
    "amplitude out of range",
    "poorly fitted",
)
#: What is measured of a record: the reason's code, and the margins below and above its range in
#: training. Runs count samples, the field is in nT (2,500 is about 3°), and the rest are logs.
_MEASURES = {
    "flat run": (1, torch.inf, 1),
    "run at an extreme": (2, torch.inf, 0),
    "altitude": (3, 0.05, 0.05),
    "field to starboard": (4, 2500, 2500),
    "field forward": (4, 2500, 2500),
    "field up": (4, 2500, 2500),
    "amplitude": (5, 0.3, 0.1),
    "moment": (5, torch.inf, 0.1),
    "offset": (5, torch.inf, 0.4),
    "misfit": (6, torch.inf, 0.1),
}
_OFFSET, _MISFIT = (list(_MEASURES).index(name) for name in ("offset", "misfit"))
#: The misfit of a good record is its noise, and this share of its anomaly.
_MODEL_ERROR = 0.02
#: One wild training record must not open the gate to all poor fits.
_MISFIT_QUANTILE = 0.999


class Guard(nn.Module):
    low: Tensor
    high: Tensor
    noise: Tensor
    codes: Tensor

    def __init__(self, fit: SourceFit) -> None:
        super().__init__()
        self.fit = fit
        self.register_buffer("low", torch.full((len(_MEASURES),), torch.inf))
        self.register_buffer("high", torch.full((len(_MEASURES),), -torch.inf))
        self.register_buffer("noise", torch.zeros(()))
        codes = torch.tensor([code for code, *_ in _MEASURES.values()])
        self.register_buffer("codes", codes, persistent=False)

    def learn(self, measured: Tensor, ignores_offsets: bool) -> None:
        """Widen the ranges to take in these records, as `measure` gave them."""
        if not self.noise:
            self.noise = measured[:, _MISFIT].quantile(0.1) + TINY
        values = self._scaled(measured)
        low, high = values.aminmax(dim=0)
        high[_MISFIT] = values[:, _MISFIT].quantile(_MISFIT_QUANTILE, interpolation="higher")
        if ignores_offsets:
            high[_OFFSET] = torch.inf
        _, below, above = values.new_tensor(list(_MEASURES.values())).T
        self.low, self.high = self.low.minimum(low - below), self.high.maximum(high + above)

    def forward(self, inputs: Inputs) -> Tensor:
        """Return each record's code in `REASONS`."""
        values = self._scaled(self.measure(inputs))
        inside = (values >= self.low) & (values <= self.high)
        return torch.where(inside, len(REASONS), self.codes).amin(1) % len(REASONS)

    def measure(self, inputs: Inputs) -> Tensor:
        """Return the measures, with the misfit in nT, and after them the anomaly's norm in nT."""
        readings, seen = inputs["total_anomaly"], self.fit.canonical(inputs)
        source = self.fit.source(seen, self.fit.best_cells(seen)[:, 0])
        norm = length(seen.readings.flatten(1)) + TINY
        explained = length(source.terms[:, 0, :OFFSET_TERMS]) * seen.amplitude
        flat = readings[..., 1:] == readings[..., :-1]
        highest, lowest = readings.amax(2, keepdim=True), readings.amin(2, keepdim=True)
        extreme = (readings == highest) | (readings == lowest)
        # A sensor that reads one value throughout is dead, not saturated.
        clipped = flat & extreme[..., 1:] & (highest > lowest) & (readings[..., 1:] != 0)
        columns = [
            _most_of_a_sensor(flat & ~clipped),
            _most_of_a_sensor(clipped),
            inputs["altitude"][:, None].log(),
            field_direction(inputs) * inputs["earth_intensity"][:, None],
            norm.log(),
            (length(source.moment) + TINY).log(),
            (length(readings.mean(2)) / norm + TINY).log(),
            (norm.square() - explained.square()).relu().sqrt(),
            norm,
        ]
        return torch.cat(columns, 1)

    def _scaled(self, measured: Tensor) -> Tensor:
        others, misfit, norm = torch.split(measured, [_MISFIT, 1, 1], 1)
        return torch.cat([others, (misfit / (self.noise + _MODEL_ERROR * norm) + TINY).log()], 1)


def _most_of_a_sensor(repeats: Tensor) -> Tensor:
    """Count the repeats that follow another, as chance gives single ones in rounded readings."""
    return (repeats[..., 1:] & repeats[..., :-1]).float().sum(2).amax(1, keepdim=True)
