"""A user's own classifier, in the place of a network."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.arrays import Array
from ..core.errors import InputError, suggestion
from .inputs import Inputs, input_names

_ONNX_TYPES = {"tensor(double)": np.float64, "tensor(float16)": np.float16}


class OwnNetwork(nn.Module):
    """`score` takes the inputs as NumPy arrays by name, and returns probabilities or log-odds."""

    gives_probabilities: Tensor

    def __init__(self, score: Callable[[Mapping[str, Array]], Any]) -> None:
        super().__init__()
        self.score = score
        self.register_buffer("gives_probabilities", torch.tensor(False))

    def forward(self, inputs: Inputs) -> Tensor:
        scores = self.scores(inputs)
        if self.gives_probabilities:
            return scores[:, -1].clamp(0, 1).logit()
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores[:, 0]

    def learn_kind(self, scores: Array) -> None:
        """Settle once, from many records' `scores`, whether they are probabilities or log-odds."""
        sums_to_one = scores.shape[1] == 1 or np.allclose(scores.sum(axis=1), 1, atol=1e-2)
        self.gives_probabilities.fill_(bool(sums_to_one and (abs(scores - 0.5) < 0.501).all()))

    def scores(self, inputs: Inputs) -> Tensor:
        """Return (record, 1) scores of UXO, or (record, 2) of clutter and UXO."""
        like = inputs["altitude"]
        found = self.score({name: values.cpu().numpy() for name, values in inputs.items()})
        scores = torch.as_tensor(found).to(like)
        if scores.shape not in ((len(like),), (len(like), 1), (len(like), 2)):
            raise InputError(
                f"the model returned the shape {tuple(scores.shape)} for {len(like)} records; "
                "it must give each one score, or two for clutter and UXO"
            )
        return scores.reshape(len(like), -1)


class OnnxNetwork(OwnNetwork):
    """An ONNX graph. Its inputs have a data set's names; a lone one is the total anomaly."""

    def __init__(self, graph: Array) -> None:
        import onnxruntime

        super().__init__(self._run)
        self.register_buffer("graph", torch.tensor(graph))
        try:
            self.session = onnxruntime.InferenceSession(graph.tobytes())
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(f"the ONNX model cannot be loaded: {_line(error)}") from None
        self.slots, known = self.session.get_inputs(), input_names(vector=True)
        self.sources = [slot.name for slot in self.slots]
        if len(self.slots) == 1 and self.sources[0] not in known:
            self.sources = ["total_anomaly"]
        for name in set(self.sources) - set(known):
            raise InputError(
                f"the ONNX model's input '{name}' is unknown; {suggestion(name, known)}"
            )
        outputs = self.session.get_outputs()
        numbers = [each.name for each in outputs if each.type in ("tensor(float)", *_ONNX_TYPES)]
        if not numbers:
            raise InputError("the ONNX model has no tensor of scores; convert it without a ZipMap")
        self.output = "probability" if "probability" in numbers else numbers[0]

    def _run(self, columns: Mapping[str, Array]) -> Array:
        records = len(columns["altitude"])
        if records > 1 and self.slots[0].shape[0] == 1:  # exported for one record at a time
            singles = ({k: v[i : i + 1] for k, v in columns.items()} for i in range(records))
            return np.concatenate([self._run(single) for single in singles])
        try:
            feed = {}
            for slot, name in zip(self.slots, self.sources, strict=True):
                values = columns[name].astype(_ONNX_TYPES.get(slot.type, np.float32))
                is_fixed = all(isinstance(size, int) for size in slot.shape[1:])
                # Reshaping may flatten or add an axis, but would scramble swapped ones.
                sizes = [size for size in slot.shape[1:] if size != 1]
                if is_fixed and len(sizes) > 1 and sizes != [n for n in values.shape[1:] if n != 1]:
                    raise ValueError(f"{slot.name} is {slot.shape}, and {name} {values.shape}")
                feed[slot.name] = values.reshape(records, *slot.shape[1:]) if is_fixed else values
            return np.atleast_1d(self.session.run([self.output], feed)[0])
        except Exception as error:
            raise InputError(f"the ONNX model cannot read this data: {_line(error)}") from None


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
