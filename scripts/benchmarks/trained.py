"""The data and models that the classifiers' benchmarks share.

Models take hours, so they are kept in out/benchmark-models. Delete that folder to train them anew.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from xarray import Dataset

import uxotwin
from uxotwin.training import Model, Result

FOLDER = Path(__file__).resolve().parents[2] / "out" / "benchmark-models"
#: No choice of design or settings was made on the fresh file. After one, take a new seed.
TRAINING_SEED, FRESH_SEED = 41, 45
#: The paper's best CNN takes days without a GPU.
BLOCKS = 2 if torch.cuda.is_available() else 1
CNN = f"cnn-{BLOCKS}"


@cache
def data(preset: str, seed: int, vector: bool = False) -> Dataset:
    return uxotwin.generate(
        preset, seed=seed, overrides={"sensors.kind": "vector"} if vector else {}
    )


def trained(name: str, preset: str = "seabed", file: int = TRAINING_SEED, **settings: Any) -> Model:
    if (path := FOLDER / f"{name}.model").exists():
        return uxotwin.load_model(path)
    source = data(preset, file, settings.get("vector", False))
    return uxotwin.train(source, output=path, resume=True, **settings)


def cnn() -> Model:
    return trained(CNN, model="cnn", blocks=BLOCKS)


def on_fresh(model: Model, preset: str = "seabed") -> Result:
    return uxotwin.evaluate(model, data(preset, FRESH_SEED, model.judge.vector))


def rejected_at(result: Result, recall: float) -> float:
    """Return the share of clutter under the best threshold for this recall on these records."""
    table = result.records[result.records.reason == ""]
    uxo, clutter = (table.probability[table.label == label] for label in (1, 0))
    return float((clutter < np.quantile(uxo, 1 - recall, method="lower")).mean())
