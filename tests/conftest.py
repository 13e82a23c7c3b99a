import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def result_cache(tmp_path, monkeypatch):
    """Give each test an empty result cache, and no worker processes unless it asks for them."""
    monkeypatch.setenv("FAIRREPRO_CACHE", str(tmp_path / "results"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    return tmp_path / "results"
