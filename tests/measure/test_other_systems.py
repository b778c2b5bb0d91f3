"""What Windows does differently, acted out here."""

import os
import sys
from unittest import mock

import psutil

from knnbench.kernels.table import find
from knnbench.store.files import write_atomically
from knnbench.worker.handle import Worker


def test_a_file_that_a_scanner_holds_for_a_moment_is_still_replaced(tmp_path):
    held = [PermissionError(13, "Access is denied")] * 2
    with mock.patch("os.replace", wraps=os.replace, side_effect=[*held, mock.DEFAULT]):
        write_atomically(tmp_path / "run.json", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


class Launched(Worker):
    def _command(self):
        return [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *super()._command()]


def test_behind_a_launcher_the_real_worker_is_watched_and_ended(monkeypatch):
    monkeypatch.delattr(os, "killpg", raising=False)
    with Launched(find("no_loop"), 1) as worker:
        real = psutil.Process(worker.pid)
        assert real.ppid() != os.getpid()
        real.suspend()  # so that it cannot end by itself
    assert not real.is_running() or real.status() == psutil.STATUS_ZOMBIE
