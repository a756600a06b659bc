"""Giving a user's own classifier all that a trained model has."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ..core import limits
from ..core.errors import InputError
from ..core.files import PathLike, check_input, check_output
from .finishing import finished, set_thresholds, teach_guard
from .identity import fingerprints, originals, recognised
from .inputs import Layout
from .model import Model, new_judge
from .own_network import OnnxNetwork, OwnNetwork
from .records import Data, check_classes, check_inputs, loaded
from .settings import Settings


def adopt(
    classifier: Any,
    data: Data,
    *,
    trained_on: Data | None = None,
    recall: float = 0.99,
    output: PathLike | None = None,
    force: bool = False,
) -> Model:
    """Return a model that `evaluate`, `challenge` and the rest accept, with thresholds from `data`.

    `classifier` is an ONNX file; a scikit-learn classifier of a pass's readings as one row; a
    PyTorch module of `total_anomaly` (record, sensor, sample); or a function of a dictionary of
    arrays that are named as in a data set. It gives probabilities or log-odds of UXO.
    `data` must be new to it. Name the data that it was `trained_on`, and no score counts that.
    """
    if output is not None:
        check_output(output, force)
    network, dataset = _network_of(classifier), loaded(data)
    vector = "vector_anomaly" in getattr(network, "sources", dataset)
    taught = dataset if trained_on is None else loaded(trained_on, vector)
    check_inputs(dataset, vector)
    seen, layout = fingerprints(taught), Layout.of(taught)
    layout.check_same(Layout.of(dataset))
    is_new = originals(dataset) & (trained_on is None or ~recognised(dataset, seen))
    if not is_new.any():
        raise InputError(
            "the classifier was trained on all of the data; thresholds need new objects"
        )
    check_classes(held_out := dataset.isel(record=is_new))

    settings = Settings(recall=recall, vector=vector)
    judge = new_judge(settings, layout, network)
    judge.guard.fit.prepare(taught["altitude"].values)
    teach_guard(judge, taught)
    network.learn_kind(*judge.over(held_out, network.scores))
    facts = set_thresholds(judge, held_out, recall) | {"model": "own", "distorted": False}
    model = finished(judge, dataset, taught, settings, facts)
    model = replace(model, seen=np.union1d(model.seen, seen))
    if output is not None:
        model.save(output, force)
    return model


def _network_of(classifier: Any) -> OwnNetwork:
    if isinstance(classifier, str | os.PathLike):
        return OnnxNetwork(np.fromfile(check_input(classifier, limits.MAX_ONNX_BYTES), np.uint8))
    if hasattr(classifier, "predict_proba"):
        return OwnNetwork(
            lambda x: classifier.predict_proba(x["total_anomaly"].reshape(len(x["altitude"]), -1))
        )
    if isinstance(classifier, nn.Module):
        like = next(classifier.parameters(), torch.zeros(()))
        return OwnNetwork(lambda x: classifier.eval()(torch.tensor(x["total_anomaly"]).to(like)))
    if callable(classifier):
        return OwnNetwork(classifier)
    raise InputError(
        f"a {type(classifier).__name__} is no ONNX file, classifier, module or function"
    )
