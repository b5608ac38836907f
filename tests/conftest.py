import pytest

from shapeproof import Prover


@pytest.fixture(scope="session")
def prover():
    with Prover() as shared:
        yield shared
