from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import offkilter as ok
from offkilter import progress


def curve(n, seed=0):
    """Rows near a parabola, in five columns."""
    rng = np.random.default_rng(seed)
    t = rng.uniform(-1, 1, n)
    return np.column_stack([t, t**2, -t, t**2 + t, t**3]) + 0.03 * rng.normal(size=(n, 5))


def flagged(model, x):
    return np.mean(model.predict(x) == -1)


@pytest.fixture(scope="module")
def fitted():
    return ok.Autoencoder().fit(curve(2000))


def test_a_curved_relation_is_learnt_and_the_cell_that_breaks_it_is_blamed(fitted):
    rows = curve(100, seed=1)
    assert flagged(fitted, rows) <= 0.04
    rows[:, 1] = (rows[:, 1] + 0.5) % 1
    assert flagged(fitted, rows) >= 0.95
    assert np.mean(fitted.explain(rows).to_numpy().argmax(axis=1) == 1) >= 0.95


def test_blame_sums_to_the_score(fitted):
    rows = curve(50, seed=2)
    assert fitted.explain(rows).to_numpy().sum(axis=1) == pytest.approx(fitted.anomaly_score(rows))


def test_the_loss_curves_fall(fitted):
    assert len(fitted.loss_curve_) == len(fitted.validation_loss_curve_) == fitted.n_epochs_
    assert fitted.loss_curve_[-1] < fitted.loss_curve_[0] / 3
    assert fitted.validation_loss_curve_[-1] < fitted.validation_loss_curve_[0] / 2


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "identity"])
def test_a_far_row_is_flagged_even_along_the_learnt_line(activation):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 1)) + 0.01 * rng.normal(size=(300, 3))
    model = ok.Autoencoder(hidden_layer_sizes=[8], activation=activation, noise=0).fit(x)
    assert flagged(model, [[10.0] * 3, [-10.0] * 3, [1e9] * 3]) == 1


def test_unscaled_errors_are_in_the_columns_units():
    x = curve(100)
    small, large = (ok.Autoencoder(scale=False).fit(t) for t in (x, 1024 * x + 1e9))
    assert large.anomaly_score(1024 * x + 1e9).mean() == pytest.approx(
        1024**2 * small.anomaly_score(x).mean(), rel=0.05
    )
    assert large.loss_curve_ == pytest.approx(1024**2 * small.loss_curve_, rel=0.05)


def test_each_layer_may_have_its_own_activation():
    x = load_breast_cancer().data[:455, :2]
    model = ok.Autoencoder(
        hidden_layer_sizes=(500, 100, 500),
        activation=("identity", "sigmoid", "sigmoid"),
        epochs=2,
        batch_size=32,
        noise=0,
        scale=False,
        limit=45,
    ).fit(x)
    assert model.n_epochs_ == 2
    assert list(model.predict([x.mean(axis=0), [50, 60]])) == [1, -1]


def test_training_stops_early_unless_told_not_to():
    options = {"hidden_layer_sizes": [4], "epochs": 150, "learning_rate": 0.1}
    assert ok.Autoencoder(patience=2, **options).fit(curve(200)).n_epochs_ < 150
    assert ok.Autoencoder(patience=None, **options).fit(curve(200)).n_epochs_ == 150


def test_a_warm_start_goes_on_training_and_sets_the_limit_again(tmp_path):
    x = curve(1000)
    ok.Autoencoder(epochs=2).fit(x).save(tmp_path / "model.okm")
    model = ok.load(tmp_path / "model.okm")
    first, threshold = model.loss_curve_, model.threshold_
    model.set_params(warm_start=True, epochs=20).fit(x)
    np.testing.assert_array_equal(model.loss_curve_[:2], first)
    assert model.loss_curve_[2] < first[-1]
    assert model.threshold_ < threshold
    assert 0.002 < flagged(model, curve(5000, seed=1)) < 0.025


def test_the_limit_holds_after_a_short_warm_start_on_a_changed_process():
    model = ok.Autoencoder(epochs=20, warm_start=True).fit(curve(1000))
    model.set_params(epochs=1).fit(curve(500, seed=1)[:, ::-1])
    assert flagged(model, curve(5000, seed=2)[:, ::-1]) < 0.03


def test_the_limit_holds_after_training_on_all_of_a_large_table():
    model = ok.Autoencoder(hidden_layer_sizes=[16], epochs=1).fit(curve(100_000))
    assert 0.006 < flagged(model, curve(50_000, seed=1)) < 0.014


def test_a_warm_start_refuses_other_layers_or_columns():
    model = ok.Autoencoder(epochs=1, warm_start=True).fit(curve(50))
    with pytest.raises(ok.OffkilterError):
        model.fit(curve(50)[:, :3])
    with pytest.raises(ok.OffkilterError, match="warm_start"):
        model.set_params(hidden_layer_sizes=[3]).fit(curve(50))


def test_epochs_are_reported_as_progress():
    steps = []

    @contextmanager
    def display(label, total):
        yield lambda n: steps.append((label, total))

    with progress.shown_by(display):
        ok.Autoencoder(epochs=3).fit(curve(50))
    assert steps[:3] == [("Training", 3)] * 3


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", ()),
        ("hidden_layer_sizes", (4, 0)),
        ("activation", "swish"),
        ("activation", ("relu",)),
        ("epochs", 0),
        ("batch_size", 0),
        ("learning_rate", 0),
        ("learning_rate", 1e30),
        ("noise", 1),
        ("patience", 0),
        ("validation_fraction", 1),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ok.OffkilterError, match=name):
        ok.Autoencoder(**{name: value}).fit(curve(50))
