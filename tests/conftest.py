import os

import pytest

# Tests run in parallel processes, and idle BLAS threads would spin against each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def make(request):
    from every_detector import maker

    return maker(request.param)
