import numpy as np

from offkilter.native.row_maps import add_triangular_product, interpolate


def test_the_triangular_product_is_right_and_has_the_same_bits_in_any_batch():
    rng = np.random.default_rng(0)
    x, lower = rng.normal(size=(21, 70)), np.tril(rng.normal(size=(70, 70)))
    together, alone = np.zeros((2, 21, 70))
    add_triangular_product(x, lower, together)
    for row in range(21):
        add_triangular_product(x[row : row + 1], lower, alone[row : row + 1])
    np.testing.assert_allclose(together, x @ lower, atol=1e-12)
    np.testing.assert_array_equal(alone, together)


def test_interpolateing_interpolates_within_the_knots_and_has_slope_one_beyond():
    knots, values = np.array([[0.0, 0, 1, 3, 3]]), np.array([[-1.0, -1, 4, 5, 5]])
    cells = np.linspace(-2, 6, 33)
    x = np.column_stack([cells, cells])
    interpolate(x, knots, values)
    expected = np.interp(cells, [0, 1, 3], [-1, 4, 5]) + cells - cells.clip(0, 3)
    np.testing.assert_allclose(x, np.column_stack([expected, cells]))
