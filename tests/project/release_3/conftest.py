import pytest

from tests.support.releases import Release


@pytest.fixture
def release(workdir, model):
    return Release(3, workdir, model.url)


@pytest.fixture
def shop(release):
    """The project in which most of the files were stored. Its tool `order` needs approval."""
    release.restore("shop", ".")
