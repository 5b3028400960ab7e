import pytest


@pytest.fixture(params=["keras", "tf_keras"])
def k(request):
    """Keras 3, and then Keras 2."""
    return pytest.importorskip(request.param)


@pytest.fixture
def k2():
    return pytest.importorskip("tf_keras")


@pytest.fixture
def k3():
    return pytest.importorskip("keras")
