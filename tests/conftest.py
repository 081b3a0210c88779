import pytest
from hypothesis import settings

import cffmpi

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def paper_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "paper.h5"
    cffmpi.train("paper2011", path, replicas=1000)
    return path


@pytest.fixture(scope="session")
def paper(paper_file):
    return cffmpi.load(paper_file)
