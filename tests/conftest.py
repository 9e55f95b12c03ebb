import hypothesis
import mock_server
import pytest

import pinprick  # noqa: F401 (switches telemetry off before any test loads a library)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def apart_from_the_user(tmp_path, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PINPRICK_TOKEN", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: home / "cache")
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: home / "state")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state-of-children"))
    monkeypatch.setattr("tempfile.tempdir", str(home))


@pytest.fixture
def server():
    with mock_server.serving() as mock:
        yield mock
