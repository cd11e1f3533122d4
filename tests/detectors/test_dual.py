import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from offkilter import OffkilterError
from offkilter.detectors.svm import smo
from offkilter.detectors.svm.dual import Dual
from offkilter.detectors.svm.kernel_functions import Expansion, Kernel


def problem(x, name, nu, sphere=False, gamma=0.3):
    degree, gamma = (3 if name == "poly" else 1), (1.0 if name == "linear" else gamma)
    return Dual(Kernel(name, gamma, degree, 0.0, np.zeros(x.shape[1])), x, nu, sphere)


def rows(kind, n, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "normal": rng.normal(size=(n, 4)) + 3,
        "heavy": np.abs(rng.standard_t(3, size=(n, 4))) + 1,
        "tied": rng.integers(1, 4, size=(n, 3)).astype(float),
        "sorted": np.sort(rng.normal(size=(n, 2)), axis=0) + 5,
    }[kind]


@pytest.mark.parametrize("kind", ["normal", "heavy", "tied", "sorted"])
@pytest.mark.parametrize(("n", "nu"), [(5, 0.5), (100, 1e-6), (100, 1), (700, 0.123), (2600, 0.5)])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("sphere", [False, True])
def test_the_solution_meets_the_conditions_for_an_optimum(kind, n, nu, name, sphere):
    x = rows(kind, n)
    posed = problem(x, name, nu, sphere, gamma=0.3 if name == "rbf" else 0.02)
    solution = posed.solve()
    alpha, cap = solution.alpha, 1 / (nu * n)
    assert alpha.sum() == pytest.approx(1, abs=1e-9)
    assert alpha.min() >= 0 and alpha.max() <= cap
    gradient = Expansion(posed.kernel, x, alpha)(x) - posed.sphere * posed.kernel.diagonal(x) / 2
    slack = 1e-6 * max(np.ptp(gradient), abs(solution.level()))
    assert_allclose(solution.gradient, gradient, rtol=1e-9, atol=1e-3 * slack)
    assert (gradient[alpha > 0] <= solution.level() + slack).all()
    assert (gradient[alpha < cap] >= solution.level() - slack).all()


@pytest.mark.parametrize("nu", [0.01, 0.2, 0.9])
@pytest.mark.parametrize(("name", "sphere"), [("rbf", False), ("linear", False), ("poly", True)])
def test_a_refit_from_the_full_solution_is_close_to_one_from_nothing(nu, name, sphere):
    x = rows("normal", 3000)
    held = np.arange(3000) // 150 % 5 == 0
    posed = problem(x, name, nu, sphere)
    near, warm = posed.refit_without(posed.solve(), held)
    cold = problem(x[~held], name, nu, sphere).solve()
    expected = Expansion(posed.kernel, x[~held], cold.alpha)(x[held])
    found = Expansion(posed.kernel, near, warm.alpha)(x[held])
    assert_allclose(found, expected, rtol=0, atol=0.02 * expected.std())


def test_a_refit_recovers_when_every_support_vector_is_held_out():
    posed = problem(rows("normal", 2000), "linear", 0.1)
    solution = posed.solve()
    held = solution.alpha > 0
    cold = problem(posed.x[~held], "linear", 0.1).solve()
    near, warm = posed.refit_without(solution, held)
    assert_allclose(warm.alpha @ near, cold.alpha @ posed.x[~held], rtol=1e-2)


def test_memory_stays_near_the_size_of_the_rows():
    x = np.random.default_rng(0).normal(size=(20_000, 20))
    problem(x[:50], "rbf", 0.1).solve()
    tracemalloc.start()
    try:
        problem(x, "rbf", 0.1, gamma=0.05).solve()
        assert tracemalloc.get_traced_memory()[1] < 5 * x.nbytes
    finally:
        tracemalloc.stop()


def test_a_descent_that_makes_no_progress_is_refused_after_bounded_work(monkeypatch):
    monkeypatch.setattr(smo, "pair_steps", lambda *arguments: arguments[-1])
    with pytest.raises(OffkilterError, match=r"rbf kernel with nu=0\.1 did not converge"):
        problem(rows("normal", 300), "rbf", 0.1).solve()
