import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("KEENWATCH_TEST_DATA")
    if not folder:
        pytest.skip("KEENWATCH_TEST_DATA is not set")
    return Path(folder).resolve()
