import pytest


@pytest.fixture
def teacher(request):
    return request.param.clone()
