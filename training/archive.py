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


def write_archive(
    path: PathLike, card: Mapping[str, Any], arrays: Mapping[str, Array], force: bool
) -> None:
    content: dict[str, Any] = {"card": np.frombuffer(json.dumps(card).encode(), np.uint8), **arrays}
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
    return {f"weights/{name}": each.cpu().numpy() for name, each in module.state_dict().items()}


def load_weights(module: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Fill a module from what `weights_of` gave. Its buffers take the saved sizes."""
    state = {name: torch.from_numpy(arrays[f"weights/{name}"]) for name in module.state_dict()}
    for name, buffer in module.named_buffers():
        if name in state:
            buffer.resize_(state[name].shape)
    module.load_state_dict(state)
