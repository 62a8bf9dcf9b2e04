from functools import cache

import pytest

import tiny_models


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return cache(lambda kind: str(tiny_models.build(kind, tmp_path_factory.mktemp(kind))))
