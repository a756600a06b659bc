"""How well the classifiers decide, on fresh data."""

from collections.abc import Iterator
from statistics import mean, stdev
from typing import Any

import torch

import uxotwin
from uxotwin.training import Result
from uxotwin.twin.distortions import DISTORTIONS

from .figures import Figure
from .trained import BLOCKS, CNN, FRESH_SEED, cnn, data, on_fresh, rejected_at, trained

_CLASSICAL = ("forest", "knn", "mlp")


def _scores(result: Result) -> str:
    accuracies = (f"{result[key]:.1%}" for key in ("accuracy", "balanced_accuracy", "f1_macro"))
    return f"{'; '.join(accuracies)}; {result['recall']:.2%}; {result['clutter_rejected']:.1%}"


def classifier_scores() -> Iterator[Figure]:
    ours = on_fresh(trained("physics"))
    alone = on_fresh(trained("physics-alone", stream=False))
    peers = {name: on_fresh(trained(name, model=name)) for name in _CLASSICAL} | {
        CNN: on_fresh(cnn())
    }
    for name, result in ({"physics": ours, "physics on the file alone": alone} | peers).items():
        yield Figure(f"{name}: accuracy; balanced; F1; recall; clutter rejected", _scores(result))
    accuracy = ours["balanced_accuracy"]
    yield Figure("Our balanced accuracy", f"{accuracy:.2%}", "85%", accuracy >= 0.85)
    best = max(peers, key=lambda name: peers[name]["balanced_accuracy"])
    ratio = (1 - accuracy) / (1 - peers[best]["balanced_accuracy"])
    yield Figure(
        f"Our error over the best published model's ({best})", f"{ratio:.2f}×", "0.9×", ratio <= 0.9
    )
    gain = ours["clutter_rejected"] / peers["forest"]["clutter_rejected"]
    yield Figure("Clutter rejected, over the forest's", f"{gain:.2f}×", "1.2×", gain >= 1.2)
    gain = rejected_at(ours, 0.99) / rejected_at(peers["forest"], 0.99)
    yield Figure("The same, both at exactly 99% recall", f"{gain:.2f}×", "1.2×", gain >= 1.2)
    low, high = ours["recall_interval"]
    recall = f"{ours['recall']:.2%} ({low:.2%} to {high:.2%})"
    yield Figure("Our recall on fresh data", recall, "99%", ours["recall"] >= 0.99)


def other_worlds() -> Iterator[Figure]:
    """Score our models on data that breaks their recipes in ways that a survey does not record."""
    changes: dict[str, dict[str, Any]] = {
        "up to 0.2 m off the line": {"track.lateral_offset": [-0.2, 0.2]},
        "up to 3 m off the line": {"track.lateral_offset": [-3, 3]},
        "1 to 2 m deep": {"objects.depth": [1, 2]},
        "a track that wavers 0.3 m, and 0.2 m in height": {
            "track.wander": 0.3,
            "track.altitude_change": 0.2,
        },
        "no white noise": {"noise.white": 0},
    }
    models = {"seabed": trained("physics"), "seabed-field": trained("field", "seabed-field")}
    for name, change in changes.items():
        found = []
        for preset, model in models.items():
            result = uxotwin.evaluate(
                model, uxotwin.generate(preset, 20_000, FRESH_SEED, overrides=change)
            )
            unfamiliar = result["unfamiliar"]["records"] / 20_000
            found.append(f"{result['with_unfamiliar_dug']['recall']:.1%} ({unfamiliar:.0%})")
        yield Figure(f"{name}: recall (unfamiliar) of `seabed`; `seabed-field`", "; ".join(found))


def cnn_ablations() -> Iterator[Figure]:
    epochs = 120 if torch.cuda.is_available() else 4
    ablations: dict[str, dict[str, Any]] = {
        "whole": {},
        "no-meta": {"meta": False},
        "no-residual": {"residual": False},
        "vector": {"vector": True},
    }
    for name, change in ablations.items():
        model = trained(f"{CNN}-{name}", model="cnn", blocks=BLOCKS, epochs=epochs, **change)
        yield Figure(f"{CNN}, {name}, {epochs} epochs", _scores(on_fresh(model)))


def classifier_resilience() -> Iterator[Figure]:
    models = {
        "physics": trained("physics"),
        CNN: cnn(),
        "forest": trained("forest", model="forest"),
        f"{CNN}, distorted": trained(
            f"{CNN}-distorted", file=44, start=cnn(), distort=True, epochs=5
        ),
        "forest, distorted": trained("forest-distorted", model="forest", distort=True),
    }
    some = data("seabed", FRESH_SEED).isel(record=slice(10_000))
    results = {
        name: uxotwin.resilience(model, some)["distortions"] for name, model in models.items()
    }
    for kind in DISTORTIONS:
        lost = {}
        for name, rows in results.items():
            own = [row for row in rows if row["distortion"] == kind]
            lost[name] = 100 * mean(row["accuracy_lost"] for row in own[1:])
            accuracies = "; ".join(f"{100 * row['balanced_accuracy']:.1f}" for row in own)
            least = min(row["recall"] for row in own)
            yield Figure(
                f"{kind}, {name}: balanced accuracy by level",
                f"{accuracies} (mean loss {lost[name]:.1f}, least recall {least:.1%})",
            )
        yield Figure(
            f"Points lost to {kind}: ours against the CNN's",
            f"{lost['physics']:.1f} against {lost[CNN]:.1f}",
            "half",
            lost["physics"] <= lost[CNN] / 2,
        )


def unseen_munitions() -> Iterator[Figure]:
    # The forest is taught every munition, which can only help it.
    forest = on_fresh(trained("field-forest", "seabed-field", model="forest"), "seabed-field")
    ours = on_fresh(trained("field", "seabed-field"), "seabed-field")
    for name, result in (("physics", ours), ("forest", forest)):
        yield Figure(f"`seabed-field`, {name}", _scores(result))
    # Forty epochs keep twenty trainings within reach; the hardest munition gets the default too.
    for name, epochs in [*((name, 40) for name in ours["threats"]), ("155mm-shell", None)]:
        whole = "" if epochs else "-whole"
        model = trained(f"field-without-{name}{whole}", "seabed-field", exclude=name, epochs=epochs)
        strong = uxotwin.challenge(model, name, records=10_000, seed=FRESH_SEED)["strong"]
        result = on_fresh(model, "seabed-field")
        rejected, peer = result["clutter_rejected"], rejected_at(forest, result["recall"])
        found = f"{strong['recall']:.1%} of {strong['records']:,}" if strong["records"] else "none"
        yield Figure(
            f"{name}{whole}, left out: strong anomalies found; clutter rejected, and the forest's",
            f"{found}; {rejected:.1%}, {peer:.1%}",
            "95%; as much",
            (not strong["records"] or strong["recall"] >= 0.95) and rejected >= peer,
        )


def augmentation_gain() -> Iterator[Figure]:
    fresh = uxotwin.generate("seabed", 20_000, seed=42)
    for model, records, files in (("physics", 300, 5), ("forest", 300, 5), ("physics", 10_000, 2)):
        ways: list[Any] = [False, True, {"ratio": 4}]
        accuracies = []
        for seed in range(files):
            source = uxotwin.generate("seabed", records, seed=100 + seed)
            alone: dict[str, Any] = {"stream": False} if model == "physics" else {}
            models = (uxotwin.train(source, model, augment=way, **alone) for way in ways)
            accuracies.append(
                [100 * uxotwin.evaluate(m, fresh)["balanced_accuracy"] for m in models]
            )
        gains = ([row[way] - row[0] for row in accuracies] for way in (1, 2))
        yield Figure(
            f"{model} on {records:,} records: balanced accuracy; gain of 50 a subgroup; of ratio 4",
            f"{mean(row[0] for row in accuracies):.1f}%; "
            + "; ".join(f"{mean(gain):+.1f} ± {stdev(gain) / files**0.5:.1f}" for gain in gains),
        )
