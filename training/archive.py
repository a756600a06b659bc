"""Arrays and a JSON card in one file, with checksums and without pickle: NumPy's `.npz`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.files import PathLike, safe_output
from ..core.npz import read_npz


def as_json(facts: Any) -> bytes:
    """Encode plain values, and any NumPy numbers among them."""
    return json.dumps(facts, default=lambda number: number.tolist()).encode()


def write_archive(
    path: PathLike, card: Mapping[str, Any], arrays: Mapping[str, Array], force: bool
) -> None:
    content: dict[str, Any] = {"card": np.frombuffer(as_json(card), np.uint8), **arrays}
    with safe_output(path, force) as scratch, scratch.open("wb") as file:
        np.savez(file, **content)


def read_archive(path: PathLike, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the card and the arrays. `what` names the kind of file in an error."""
    arrays = read_npz(path, f"uxotwin {what}")
    try:
        return dict(json.loads(arrays.pop("card").tobytes())), arrays
    except (KeyError, ValueError, TypeError):
        raise InputError(f"{path} is damaged, or is no uxotwin {what}: it has no card") from None


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in _tensors(module).items()}


def load_weights(module: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Fill a module from what `weights_of` gave. Its empty buffers take the saved sizes."""
    for name, tensor in _tensors(module).items():
        saved = torch.from_numpy(arrays[name])
        if not tensor.numel():
            tensor.resize_(saved.shape)
        if tensor.shape != saved.shape:
            raise RuntimeError(f"{name} has the shape {tuple(saved.shape)}")
        tensor.detach().copy_(saved)


def _tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """Return the module's state, with what two of its parts share only once."""
    kept, named = module.state_dict(), [*module.named_parameters(), *module.named_buffers()]
    return {f"weights/{name}": tensor for name, tensor in named if name in kept}
