"""Splits, the stream, resuming, and what is refused."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xarray

import uxotwin
from uxotwin import InputError
from uxotwin.core.streams import MAX_SEED
from uxotwin.training import loop, trainer
from uxotwin.training.feed import Feed, stream_of, stream_recipe
from uxotwin.training.identity import places
from uxotwin.training.settings import Settings

QUICK = {"epochs": 1, "width": 8, "stream": False}
FIXTURES = Path(__file__).with_name("fixtures")


def test_a_split_keeps_passes_copies_and_duplicates_together():
    data = uxotwin.augment(uxotwin.generate(records=600, seed=1, overrides={"track.passes": 3}))
    renumbered = data.assign(object_id=data.object_id + 1000)
    place = places(xarray.concat([data, renumbered], "record", "minimal"), 0, "folds")
    by_object = xarray.DataArray(place, {"id": np.tile(data.object_id, 2)}).groupby("id")
    assert (by_object.max() == by_object.min()).all()
    first = place[:600][data.label[:600] == 1]
    assert (first < 0.2).mean() == pytest.approx(0.2, abs=0.02)


def test_held_out_records_do_not_reach_the_network_or_its_scaling(seabed):
    data = seabed.isel(record=slice(1500))
    changed = data.copy(deep=True)
    changed.total_anomaly[places(data, 0, "held out") < 0.2] *= 3
    first, second = (uxotwin.train(each, augment=True, **QUICK) for each in (data, changed))
    for part in ("network", "guard"):
        weights = [getattr(model.judge, part).state_dict() for model in (first, second)]
        assert all(weights[0][name].equal(weights[1][name]) for name in weights[0])
    assert not first.judge.calibration.equal(second.judge.calibration)


@pytest.mark.parametrize(
    "change",
    [{}, {"noise.white": 0.3}, {"objects.dip": 0, "objects.depth": 0.2}, {"solver": "point"}],
)
def test_evaluate_knows_its_training_objects_by_their_parameters(physics, change):
    again = uxotwin.generate(records=8600, seed=1, overrides=change).isel(record=slice(7600, None))
    disguised = again.assign(object_id=again.object_id + 10**6).assign_attrs(seed=99)
    result = uxotwin.evaluate(physics, disguised)
    assert result["left_out_as_seen"] == 400
    assert result.records.record.min() == 8000


def test_evaluate_knows_augmented_copies_and_refuses_its_own_file(physics, seabed):
    with pytest.raises(InputError, match="trained on all"):
        uxotwin.evaluate(physics, uxotwin.augment(seabed.isel(record=slice(300))))


def test_evaluate_keeps_the_new_half_of_two_joined_files(physics, seabed, fresh):
    joined = xarray.concat([each.isel(record=slice(300)) for each in (seabed, fresh)], "record")
    assert uxotwin.evaluate(physics, joined)["left_out_as_seen"] == 300


def test_a_second_measured_pass_over_a_known_object_is_left_out():
    simulated = uxotwin.generate(records=600, seed=1, overrides={"track.passes": 2})
    measured = simulated.drop_vars("permeability").drop_attrs(deep=False)
    model = uxotwin.train(measured.isel(record=slice(0, 400, 2)), "knn")
    assert uxotwin.evaluate(model, measured)["left_out_as_seen"] == 400


def test_a_stream_makes_up_for_few_held_out_objects():
    data = uxotwin.generate(records=600, seed=1, overrides={"track.passes": 5})
    model = uxotwin.train(data, epochs=np.int64(1), width=8, recall=0.95)
    assert 0.95 <= model.card["held_out"]["recall_interval"][0] < 0.96


def test_objects_of_one_size_and_steel_are_still_different_objects():
    same = {f"families.{name}.permeability": 100 for name in ("projectile", "cover")}
    same |= {"families.projectile.length": 0.4, "families.projectile.diameter": 0.1}
    first, second = (uxotwin.generate(records=300, seed=seed, overrides=same) for seed in (1, 2))
    assert uxotwin.evaluate(uxotwin.train(first, "knn"), second)["left_out_as_seen"] == 0


def test_the_stream_has_its_own_seeds_and_obeys_exclusions(seabed, monkeypatch):
    feeds = []
    monkeypatch.setattr(trainer, "fit_network", lambda _, feed, *rest: feeds.append(feed) or [])
    model = uxotwin.train(seabed, exclude="beam", seed=1, width=8)
    assert feeds[0].stream.seed > MAX_SEED
    drawn = feeds[0].stream.chunk(range(3000))
    assert set(drawn["family"]) == set(seabed.family.values) - {"beam"}
    assert not np.isin(drawn["permeability"], seabed.permeability).any()
    assert "beam" not in model.card["clutter"]


def test_each_epoch_of_a_stream_is_new(seabed):
    settings = Settings()
    feed = Feed(seabed, stream_of(stream_recipe(seabed, settings), seabed, settings), settings)
    altitudes = [piece["altitude"] for epoch in range(3) for piece in feed.pieces(epoch)]
    assert len(np.unique(np.concatenate(altitudes))) == 8000 + 2 * 8192


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.isel(record=~(abs(data.diameter - 0.1) < 0.02)), "selection"),
        (lambda data: data.assign(label=1 - data.label), "labels"),
        (lambda data: data.assign(total_anomaly=data.total_anomaly * 1.1), "readings"),
        (lambda data: data.isel(sensor=[1]), "sensors"),
    ],
)
def test_no_stream_undoes_what_a_user_did_to_the_data(seabed, change, cause):
    assert stream_recipe(change(seabed), Settings()) is None
    with pytest.raises(InputError, match=cause):
        uxotwin.train(change(seabed), stream=True)
    assert stream_recipe(seabed.isel(record=seabed.family != "beam"), Settings()) is not None


@pytest.mark.parametrize(
    "settings", [{"width": 8, "stream": False}, {"model": "cnn", "filters": (2, 2)}]
)
def test_a_resumed_training_ends_where_an_unbroken_one_does(
    seabed, tmp_path, monkeypatch, settings
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    data, output = seabed.isel(record=slice(500)), tmp_path / "m"
    settings = settings | {"epochs": 3}

    def interrupt(done, total):
        if done > 0.7 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        uxotwin.train(data, output=output, progress=interrupt, **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["m.checkpoint"]
    with pytest.raises(InputError, match="--resume"):
        uxotwin.train(data, output=output, **settings)
    with pytest.raises(InputError, match="other data or settings"):
        uxotwin.train(data, output=output, resume=True, seed=1, **settings)
    steps = []
    resumed = uxotwin.train(
        data, output=output, resume=True, progress=lambda done, _: steps.append(done), **settings
    )
    assert steps[0] > 800
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    unbroken = uxotwin.predict(uxotwin.train(data, **settings), data).probability
    np.testing.assert_allclose(uxotwin.predict(resumed, data).probability, unbroken, atol=1e-5)


def with_nan(data):
    data = data.copy(deep=True)
    data.total_anomaly[17, 0, 3] = np.nan
    return data


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda data: data.isel(record=data.label == 1), {}, "two classes"),
        (with_nan, {}, "NaN or infinity in 1 records, first in record 17"),
        (lambda data: data.isel(record=slice(12)), {}, "too few records"),
        (lambda data: data.assign(label=data.label * 2), {}, "label must be 0 or 1"),
        (lambda data: data.drop_vars("altitude"), {}, "no altitude"),
        (lambda data: data, {"vector": True}, "vector_anomaly"),
        (lambda data: data, {"model": "forrest"}, "did you mean 'forest'"),
        (lambda data: data, {"model": "forest", "blocks": 1}, "setting of cnn"),
        (lambda data: data, {"exclude": "beams"}, "did you mean 'beam'"),
        (lambda data: data, {"epoch": 3}, "did you mean 'epochs'"),
        (lambda data: data, {"recall": 99}, "fraction"),
    ],
)
def test_bad_training_input_names_its_cause(seabed, change, settings, cause):
    with pytest.raises(InputError, match=cause):
        uxotwin.train(change(seabed.isel(record=slice(300))), **settings)


def test_a_model_file_is_plain_arrays_and_says_where_it_came_from(physics, tmp_path):
    physics.save(tmp_path / "m")
    with np.load(tmp_path / "m", allow_pickle=False) as archive:
        card = json.loads(dict(archive)["card"].tobytes())
    assert (card["data"]["seed"], card["settings"]["epochs"]) == (1, 14)
    assert card["threats"] == ["projectile"]
    assert card["versions"]["numpy"] == np.__version__


def test_a_damaged_or_newer_model_is_refused(physics, tmp_path):
    path = tmp_path / "m"
    physics.save(path)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (whole[:-100], bytes(flipped), b"", pickle.dumps({"a": 1})):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            uxotwin.load_model(path)

    path.write_bytes(whole)
    with np.load(path) as archive:
        arrays = dict(archive)
    card = json.loads(arrays["card"].tobytes())
    for key, cause in (({"format_version": 2}, "upgrade uxotwin"), ({"settings": {}}, "damaged")):
        np.savez(tmp_path / "n.npz", **arrays | {"card": np.bytes_(json.dumps(card | key))})
        assert zipfile.is_zipfile(tmp_path / "n.npz")
        with pytest.raises(InputError, match=cause):
            uxotwin.load_model(tmp_path / "n.npz")


def test_files_of_format_version_1_open_and_decide_as_they_did():
    table = uxotwin.predict(FIXTURES / "v1.model", FIXTURES / "v1.h5")
    expected = np.loadtxt(FIXTURES / "v1-probabilities.txt")
    np.testing.assert_allclose(table.probability, expected, atol=1e-3)
    assert np.ptp(expected) > 0.4
    assert uxotwin.evaluate(FIXTURES / "v1.model", FIXTURES / "v1.h5")["left_out_as_seen"] == 20
