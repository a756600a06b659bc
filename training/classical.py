"""The paper's forest, kNN and MLP, each at its best settings there.

scikit-learn fits them. What it learned is then kept as plain tensors, so that these models save
without pickle, outlive its versions, and export like any other.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ..core.arrays import Array
from ..core.parallel import default_threads
from ..core.progress import Progress
from .inputs import Inputs, Standardise, as_inputs, learning_scales

TREES, NEIGHBOURS, HIDDEN = 300, 5, (100, 10)


class Classical(nn.Module, ABC):
    """Reads a pass's readings as one row."""

    def __init__(self, vector: bool, *buffers: tuple[str, torch.dtype]) -> None:
        super().__init__()
        self.vector = vector
        for name, kind in buffers:
            self.register_buffer(name, torch.empty(0, dtype=kind))

    def rows(self, inputs: Inputs) -> Tensor:
        names = ("total_anomaly", "vector_anomaly")[: 1 + self.vector]
        return torch.cat([inputs[name].flatten(1) for name in names], 1)

    def fit(self, columns: Mapping[str, Array], seed: int, progress: Progress | None) -> None:
        rows = self.rows(as_inputs(columns, self.vector)).numpy()
        self.learn(rows, columns["label"], seed % 2**32, progress or (lambda done, total: None))

    @abstractmethod
    def learn(self, rows: Array, labels: Array, seed: int, progress: Progress) -> None: ...


class Forest(Classical):
    """All trees' nodes in one table. A leaf leads to itself."""

    roots: Tensor
    columns: Tensor
    limits: Tensor
    branches: Tensor
    shares: Tensor
    levels: Tensor

    def __init__(self, vector: bool) -> None:
        whole = ((name, torch.int32) for name in ("roots", "columns", "branches", "levels"))
        super().__init__(vector, *whole, ("limits", torch.float32), ("shares", torch.float32))

    def learn(self, rows: Array, labels: Array, seed: int, progress: Progress) -> None:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            random_state=seed, n_jobs=default_threads(), warm_start=True
        )
        step = 5 * default_threads()
        for count in [*range(step, TREES, step), TREES]:
            forest.set_params(n_estimators=count).fit(rows, labels)
            progress(count * len(rows), TREES * len(rows))
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        branches = []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.stack([tree.children_left, tree.children_right], 1)
            branches.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
        exact = np.concatenate([tree.threshold for tree in trees])
        # Rounded down, a limit parts float32 readings exactly as scikit-learn's float64 does.
        limits = exact.astype(np.float32)
        tables = {
            "roots": roots,
            "columns": np.concatenate([tree.feature.clip(0) for tree in trees]),
            "branches": np.concatenate(branches).ravel(),
            "levels": np.arange(max(tree.max_depth for tree in trees)),
            "limits": np.where(limits > exact, np.nextafter(limits, np.float32("-inf")), limits),
            "shares": np.concatenate([tree.value[:, 0, 1] for tree in trees]),
        }
        for name, values in tables.items():
            setattr(self, name, torch.tensor(values, dtype=getattr(self, name).dtype))

    def forward(self, inputs: Inputs) -> Tensor:
        rows = self.rows(inputs)
        records = rows.shape[0]
        own = torch.arange(records, dtype=torch.int32, device=rows.device) * rows.shape[1]
        starts = own.repeat(len(self.roots))
        nodes = self.roots[:, None].expand(-1, records).flatten()
        for _ in range(len(self.levels)):
            values = rows.flatten().index_select(0, starts + self.columns.index_select(0, nodes))
            right = values > self.limits.index_select(0, nodes)
            nodes = self.branches.index_select(0, nodes + nodes + right.int())
        return _log_odds(self.shares.index_select(0, nodes).view(len(self.roots), -1))


class Neighbours(Classical):
    examples: Tensor
    halved_squares: Tensor
    labels: Tensor

    def __init__(self, vector: bool) -> None:
        names = ("examples", "halved_squares", "labels")
        super().__init__(vector, *((name, torch.float32) for name in names))

    def learn(self, rows: Array, labels: Array, seed: int, progress: Progress) -> None:
        # All that scikit-learn's fit does is keep the rows.
        self.examples, self.labels = torch.tensor(rows), torch.tensor(labels, dtype=torch.float32)
        self.halved_squares = self.examples.square().sum(1) / 2

    def forward(self, inputs: Inputs) -> Tensor:
        nearness = nn.functional.linear(self.rows(inputs), self.examples, -self.halved_squares)
        return _log_odds(self.labels[nearness.topk(NEIGHBOURS).indices].T)


class Perceptron(Classical):
    """The paper names no scaling, but on raw readings this model learns next to nothing."""

    def __init__(self, vector: bool, readings: int) -> None:
        super().__init__(vector)
        sizes = (readings * (4 if vector else 1), *HIDDEN, 1)
        layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU())]
        self.scale, self.layers = Standardise(sizes[0]), nn.Sequential(*layers[:-1])

    def learn(self, rows: Array, labels: Array, seed: int, progress: Progress) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        with learning_scales(self):
            rows = self.scale(torch.from_numpy(rows)).numpy()
        fitted = MLPClassifier(HIDDEN, learning_rate_init=0.01, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit(rows, labels)  # the paper stops at the default 200 epochs too
        for number, (weight, bias) in enumerate(
            zip(fitted.coefs_, fitted.intercepts_, strict=True)
        ):
            state = {"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)}
            self.layers[2 * number].load_state_dict(state)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.layers(self.scale(self.rows(inputs)))[:, 0]


def _log_odds(votes: Tensor) -> Tensor:
    """Count votes (voter, record), with half a vote more for each side, to keep the odds finite."""
    ayes = votes.sum(0)
    return ((ayes + 0.5) / (len(votes) - ayes + 0.5)).log()
