import signal
import threading

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.metrics.pairwise import pairwise_kernels

import offkilter as ok
from offkilter.detectors.svm import boundary, smo
from offkilter.detectors.svm.dual import Dual

X = np.random.default_rng(0).normal(size=(200, 3))
CANCER = load_breast_cancer().data[:, :2]
BOTH = pytest.mark.parametrize("detector", [ok.OneClassSVM, ok.SVDD])
KERNELS = [
    {"kernel": "linear"},
    {"kernel": "poly", "gamma": 0.1, "degree": 3, "coef0": 0.0},
    {"kernel": "poly", "gamma": 0.1, "degree": 2, "coef0": 1.0},
    {"kernel": "rbf", "gamma": 0.3},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.2},
]
AXES = np.vstack([np.eye(3), -np.eye(3)])


def classical(detector, x, **options):
    return detector(nu=0.1, scale=False, limit="boundary", **options).fit(x)


@pytest.mark.parametrize(
    ("options", "squared_radius", "place", "n_support", "n_outside"),
    [
        ({"gamma": 1e-5}, "0.00130102", 0.998311, 47, 45),
        ({"gamma": 0.05}, "0.866435", 0.120097, 60, 36),
        ({"kernel": "linear"}, "65.107467", (15.487028, 19.910961), 47, 45),
    ],
)
def test_breast_cancer_spheres(options, squared_radius, place, n_support, n_outside):
    model = classical(ok.SVDD, CANCER[:455], **options)
    digits = len(squared_radius.partition(".")[2])
    assert f"{model.radius_**2:.{digits}f}" == squared_radius
    assert_allclose(model.rho_ if "gamma" in options else model.center_, place, rtol=0, atol=5e-7)
    assert len(model.support_) == n_support
    assert np.sum(model.predict(CANCER[:455]) == -1) == n_outside


def test_a_tiny_cubic_kernel_is_solved_as_well_as_a_large_one():
    tiny = classical(ok.OneClassSVM, CANCER[:455], kernel="poly", gamma=1e-5)
    large = classical(ok.OneClassSVM, CANCER[:455], kernel="poly", gamma=1e3)
    flagged = tiny.predict(CANCER) == -1
    assert flagged.sum() == 52
    assert_array_equal(flagged, large.predict(CANCER) == -1)
    lengths = np.linalg.norm(CANCER, axis=1)
    assert lengths[flagged].max() < np.quantile(lengths, 0.15)


@pytest.mark.parametrize("options", KERNELS)
@pytest.mark.parametrize(("n", "nu"), [(150, 0.105), (150, 0.5), (2500, 0.1002)])
def test_decision_values_equal_libsvms(options, n, nu):
    x = np.random.default_rng(1).normal(size=(n + 100, 4)) + 3
    theirs = svm.OneClassSVM(nu=nu, tol=1e-9, **options).fit(x[:n])
    ours = ok.OneClassSVM(nu=nu, scale=False, limit="boundary", **options).fit(x[:n])
    expected = theirs.decision_function(x) / (nu * n)
    # libsvm holds its kernel in float32.
    assert_allclose(ours.decision_function(x), expected, rtol=0, atol=1e-4 * expected.std())
    assert ours.rho_ == pytest.approx(theirs.offset_[0] / (nu * n), rel=1e-5)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_named_gammas_mean_what_they_do_in_scikit_learn(gamma):
    theirs = svm.OneClassSVM(nu=0.1, gamma=gamma, tol=1e-9).fit(CANCER)
    ours = classical(ok.OneClassSVM, CANCER, gamma=gamma)
    assert_allclose(
        ours.decision_function(CANCER) * 56.9, theirs.decision_function(CANCER), atol=1e-5
    )


@pytest.mark.parametrize("options", KERNELS)
def test_svdd_equals_a_general_quadratic_programme(options):
    x, new, nu = X[:40] + 1, 2 * X[40:60], 0.21
    settings = dict(options)
    name = settings.pop("kernel")
    everything = pairwise_kernels(np.vstack([x, new]), metric=name, **settings)
    k, cap = everything[:40, :40], 1 / (nu * 40)
    unit = np.ptp(k)
    alpha = minimize(
        lambda a: ((a @ k @ a - a @ k.diagonal()) / unit, (2 * k @ a - k.diagonal()) / unit),
        np.full(40, 1 / 40),
        jac=True,
        method="SLSQP",
        bounds=[(0, cap)] * 40,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    d2 = everything.diagonal() - 2 * everything[:, :40] @ alpha + alpha @ k @ alpha
    squared_radius = d2[:40][(alpha > 1e-6) & (alpha < cap - 1e-6)].mean()
    model = ok.SVDD(nu=nu, scale=False, **options).fit(x)
    assert model.squared_radius_ == pytest.approx(squared_radius, rel=1e-5)
    assert_allclose(model.anomaly_score(new), d2[40:] - squared_radius, rtol=0, atol=1e-5 * unit)
    assert_allclose(model.dual_coef_, alpha[model.support_], atol=1e-4)


def test_with_the_rbf_kernel_the_sphere_scores_twice_the_plane():
    plane, sphere = ok.OneClassSVM().fit(X), ok.SVDD().fit(X)
    assert_allclose(sphere.anomaly_score(2 * X), 2 * plane.anomaly_score(2 * X))
    assert_allclose(sphere.p_value(2 * X), plane.p_value(2 * X))


def test_with_no_free_row_the_radius_is_midway():
    x = np.array([[-5.0], [1], [-2], [0.3], [5], [-0.7], [0.5], [1.5]])
    model = ok.SVDD(kernel="linear", nu=0.25, scale=False).fit(x)
    assert model.center_ == pytest.approx(0)
    assert model.squared_radius_ == pytest.approx((25 + 4) / 2)


@BOTH
@pytest.mark.parametrize("options", KERNELS)
@pytest.mark.parametrize("nu", [1e-6, 0.03, 0.5, 1])
def test_nu_bounds_the_rows_outside_and_the_support_vectors(detector, options, nu):
    model = detector(nu=nu, limit="boundary", **options).fit(X + 4)
    assert model.threshold_ == 0
    assert np.mean(model.predict(X + 4) == -1) <= nu <= len(model.support_) / len(X)
    assert model.dual_coef_.sum() == pytest.approx(1)


def test_support_vectors_are_rows_of_the_users_table():
    x = X * [1, 100, 0.01] + [5, -300, 2]
    x[[3, 17]] = np.nan
    model = ok.OneClassSVM().fit(pl.DataFrame(x, schema=["a", "b", "c"]))
    assert_allclose(model.support_vectors_, x[model.support_])


@pytest.mark.parametrize(
    "model",
    [
        ok.OneClassSVM(),
        ok.SVDD(),
        ok.SVDD(kernel="linear"),
        ok.SVDD(kernel="poly"),
        ok.SVDD(kernel="poly", degree=2, coef0=1.0),
    ],
)
def test_far_rows_are_flagged_in_every_direction_and_keep_their_order(model):
    model.fit(X + 10)
    rows = 10 + np.array([8, 30, 1e3, 1e6, 1e9])[:, None, None] * AXES
    assert (model.predict(rows.reshape(-1, 3)) == -1).all()
    scores = model.anomaly_score(rows.reshape(-1, 3)).reshape(5, 6)
    assert np.isfinite(scores).all() and (np.diff(scores, axis=0) > 0).all()
    assert model.predict(np.full((1, 3), 1e300)) == -1


@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid"])
def test_an_odd_kernels_plane_sees_only_the_origins_side(kernel):
    model = ok.OneClassSVM(kernel=kernel).fit(X + 10)
    assert_array_equal(model.predict(10 + 1e3 * AXES), [1, 1, 1, -1, -1, -1])


def test_an_even_polynomials_plane_sees_only_the_centre():
    ring = X[:, :2] / np.linalg.norm(X[:, :2], axis=1, keepdims=True) * (5 + 0.1 * X[:, 2:])
    model = ok.OneClassSVM(kernel="poly", degree=2).fit(ring)
    assert_array_equal(model.predict([[0, 0], [1e3, 0], [0, -1e3]]), [-1, 1, 1])


def test_the_sigmoid_sphere_sees_far_rows_only_while_gamma_is_small():
    far = (np.array([6, 1e2, 1e9])[:, None, None] * AXES).reshape(-1, 3)
    assert (ok.SVDD(kernel="sigmoid").fit(X).predict(far) == -1).all()
    assert (ok.SVDD(kernel="sigmoid", gamma=1 / 3).fit(X).predict(far) == 1).any()


@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"kernel": "poly"}])
@pytest.mark.parametrize("scale", [True, False])
def test_rows_around_the_origin_are_refused_with_a_pointer_to_svdd(options, scale):
    with pytest.raises(ok.OffkilterError, match=r"degenerate.*Use SVDD"):
        ok.OneClassSVM(scale=scale, **options).fit(100 * X)
    assert np.mean(ok.SVDD(scale=scale, **options).fit(100 * X).predict(100 * X) == -1) < 0.05


@BOTH
@pytest.mark.parametrize("nu", [1e-300, 1e-6, 1])
def test_an_extreme_nu_still_holds_the_rate(detector, nu):
    model = detector(nu=nu).fit(X)
    assert np.mean(model.predict(np.random.default_rng(1).normal(size=(4000, 3))) == -1) < 0.03
    assert model.predict([[6, 6, 6]]) == -1


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
def test_a_large_offset_costs_no_precision_without_scaling(options):
    near, far = (ok.SVDD(scale=False, **options).fit(X + shift) for shift in (0, 1e8))
    assert_allclose(far.anomaly_score(2 * X + 1e8), near.anomaly_score(2 * X), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nu": 0}, "nu must be"),
        ({"nu": 1.5}, "nu must be"),
        ({"kernel": "cubic"}, "kernel must be"),
        ({"gamma": -1}, "gamma must be"),
        ({"gamma": "wide"}, "gamma must be"),
        ({"degree": 0}, "degree must be"),
        ({"degree": 10**9}, "degree must be"),
        ({"coef0": np.nan}, "coef0 must be"),
        ({"kernel": "poly", "gamma": 1e100}, "overflows"),
        ({"kernel": "sigmoid", "gamma": 5.0}, "same value for all"),
        ({"gamma": 1e-30}, "same value for all"),
    ],
)
def test_unusable_settings_are_refused_by_name(options, words):
    with pytest.raises(ok.OffkilterError, match=words):
        ok.SVDD(scale=False, **options).fit(X + 10)


@pytest.mark.parametrize("model", [ok.OneClassSVM(), ok.SVDD(kernel="poly"), ok.SVDD(nu=0.01)])
def test_warm_refits_set_the_limit_that_cold_refits_do(model, monkeypatch):
    rng = np.random.default_rng(2)
    x, new = rng.normal(size=(3000, 5)), rng.normal(size=(10_000, 5))
    x[rng.random(x.shape) < 0.02] = np.nan
    warm = np.mean(model.fit(x).predict(new) == -1)
    monkeypatch.setattr(boundary, "_MOST_ROWS_REFITTED_COLD", 3000)
    assert warm == pytest.approx(np.mean(model.fit(x).predict(new) == -1), abs=0.0015)
    assert 0.005 < warm < 0.02


@pytest.mark.parametrize(("owner", "step"), [(smo, "pair_steps"), (Dual, "refit_without")])
def test_ctrl_c_stops_a_fit_and_its_threads(owner, step, monkeypatch):
    real = getattr(owner, step)

    def interrupted(*arguments):
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(owner, step, interrupted)
    model, n_threads = ok.OneClassSVM(n_jobs=2), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.random.default_rng(3).normal(size=(8000, 20)))
    assert threading.active_count() == n_threads
    assert not hasattr(model, "fitted_")
