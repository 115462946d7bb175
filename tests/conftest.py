import os

import pytest
from threadpoolctl import threadpool_limits

# For the kernels and servers that tests start.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    """Test workers already fill the cores, and BLAS threads on top of them only contend."""
    with threadpool_limits(1):
        yield


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.name != "test_the_lessons_run")
