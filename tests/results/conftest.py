from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def saved_directory():
    """The directory of results that each format's own code saved. NAME.json is the `to_dict()` of NAME.nc."""
    return Path(__file__).parents[1] / "saved"
