import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def corpus():
    """Return the directory of public test images named by IMGQUANT_CORPUS, or skip the test."""
    corpus_directory = os.environ.get("IMGQUANT_CORPUS")
    if not corpus_directory:
        pytest.skip("IMGQUANT_CORPUS is not set")
    return Path(corpus_directory)


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
