from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import hsdt

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared/data"


@pytest.fixture(scope="session", autouse=True)
def isolate_user_data(tmp_path_factory):
    """A fit that cannot be saved is kept in the user's data directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared/data are not here")
    return SHARED


@pytest.fixture(scope="session")
def small_trials():
    return hsdt.simulate_iat(20, ease=-0.3, seed=3)


@pytest.fixture(scope="session")
def small_fit(small_trials):
    return hsdt.fit_iat(small_trials, progress=False)
