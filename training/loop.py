"""Training a network, with checkpoints from which it resumes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..core.errors import InputError
from ..core.progress import Progress
from .archive import load_weights, read_archive, weights_of, write_archive
from .feed import Feed
from .inputs import as_inputs, best_device
from .schedules import Schedule

SECONDS_BETWEEN_CHECKPOINTS = 15

#: For each epoch: its `loss`, the `seconds` so far and, at a checkpoint, `balanced_accuracy`.
History = list[dict[str, float]]


@dataclass(frozen=True)
class Checkpoint:
    """A file that only a training with the same `signature` continues from."""

    path: Path
    signature: str

    def save(self, network: nn.Module, optimiser: torch.optim.Optimizer, history: History) -> None:
        arrays = weights_of(network)
        for number, state in optimiser.state_dict()["state"].items():
            arrays |= {f"optimiser/{number}/{k}": v.cpu().numpy() for k, v in state.items()}
        write_archive(self.path, {"signature": self.signature, "history": history}, arrays, True)

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> History:
        card, arrays = read_archive(self.path, "checkpoint")
        if card.get("signature") != self.signature:
            raise InputError(
                f"{self.path} is from other data or settings; repeat those, or pass --force "
                "without --resume to start again"
            )
        load_weights(network, arrays)
        state: dict[int, dict[str, Any]] = {}
        for name, values in arrays.items():
            if name.startswith("optimiser/"):
                _, number, key = name.split("/")
                state.setdefault(int(number), {})[key] = torch.from_numpy(values)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return card["history"]


def fit_network(
    network: nn.Module,
    feed: Feed,
    schedule: Schedule,
    held_out_accuracy: Callable[[], float],
    checkpoint: Checkpoint | None = None,
    resume: bool = False,
    progress: Progress | None = None,
) -> History:
    """Train in place. `held_out_accuracy` is only recorded: nothing here depends on it."""
    device = best_device()
    optimiser = schedule.optimiser(network.to(device).parameters())
    history = checkpoint.restore(network, optimiser) if checkpoint and resume else []
    total = sum(map(feed.size, range(schedule.epochs)))
    done = sum(map(feed.size, range(len(history))))
    saved_at = seconds = history[-1]["seconds"] if history else 0.0
    while not schedule.is_finished(losses := [epoch["loss"] for epoch in history]):
        start, summed = time.perf_counter(), torch.zeros((), device=device)
        network.train()
        for piece in feed.pieces(len(history)):
            inputs = as_inputs(piece, feed.settings.vector, device)
            labels = torch.as_tensor(piece["label"], dtype=torch.float32, device=device)
            # Batches of even size, since a tiny last one would upset the normalisation.
            batches = max(1, round(len(labels) / schedule.batch))
            for label, *columns in zip(
                *(each.tensor_split(batches) for each in (labels, *inputs.values())), strict=True
            ):
                optimiser.param_groups[0]["lr"] = schedule.rate(losses, done / total)
                odds = network(dict(zip(inputs, columns, strict=True)))
                loss = nn.functional.binary_cross_entropy_with_logits(odds, label)
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                optimiser.step()
                summed += loss.detach() * len(label)
                done += len(label)
                if progress:
                    progress(done, total)
        network.eval()
        if not math.isfinite(mean := float(summed) / feed.size(len(history))):
            raise InputError(
                f"the loss was not finite in epoch {len(history) + 1}; check the units"
            )
        seconds += time.perf_counter() - start
        history.append({"loss": mean, "seconds": seconds})
        if seconds - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            saved_at, history[-1]["balanced_accuracy"] = seconds, held_out_accuracy()
            if checkpoint:
                checkpoint.save(network, optimiser, history)
    network.eval()
    return history
