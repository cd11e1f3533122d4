import numpy as np
import pytest
from scipy.stats import false_discovery_control

import offkilter as ok
from offkilter.stats.discovery import discovery_cut


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    p = rng.random(200) ** rng.choice([1, 6], 200, p=[0.9, 0.1])
    np.testing.assert_array_equal(p <= discovery_cut(p, 0.1), false_discovery_control(p) <= 0.1)


@pytest.mark.parametrize("name", ["Auto", "Hotelling", "IsolationForest"])
@pytest.mark.parametrize("freedom", [3, 1000])
def test_clean_files_mostly_show_nothing(name, freedom):
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        table = rng.standard_t(freedom, (6000, 4))
        model = getattr(ok, name)().fit(table[:1000])
        found.append(model.check(table[1000:], fdr=0.05)["flagged"].any())
    assert np.mean(found) <= 0.1


def test_a_few_faults_among_many_rows_are_found_nearly_alone():
    table = np.random.default_rng(0).normal(size=(55_000, 4))
    table[-50:, 2] += 9
    flagged = ok.Auto().fit(table[:5000]).check(table[5000:], fdr=0.05)["flagged"]
    assert flagged[-50:].sum() >= 48 and flagged[:-50].sum() <= 10
