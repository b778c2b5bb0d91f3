import signal

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and with no deadline, as a first call compiles.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the tests that send it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def hurried(monkeypatch):
    """A run in this process has one thread and one short round, and hardly waits for other work."""
    monkeypatch.setattr("knnbench.plan.planner.benchmark_threads", lambda: 1)
    monkeypatch.setattr("knnbench.measure.sweep.ROUNDS", 1)
    monkeypatch.setattr("knnbench.measure.sweep._SPARE_ROUNDS", 0)
    monkeypatch.setattr("knnbench.measure.sweep._MOST_EFFORT", 0.003)
    monkeypatch.setattr("knnbench.measure.trial._PATIENCE", 0.1)


@pytest.fixture
def blank_plots(monkeypatch):
    """Plots are made but not rendered, which takes longest. Their files are empty."""
    monkeypatch.setattr("knnbench.report.canvas._Figure.render", lambda *_, **__: b"")
    monkeypatch.setattr("knnbench.report.canvas.Plot.panels", lambda _: [])


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(machine_info):
    """Saved results get shared, so they carry no host name."""
    machine_info["node"] = ""
