"""A unit test uses no model, process or device. Models and sound live in child processes, so one guard holds all."""

import subprocess

import pytest


@pytest.fixture(autouse=True)
def no_processes(monkeypatch):
    commands = []

    def refuse(self, command, *_, **__):
        self._child_created = False
        commands.append(command)
        raise OSError("Unit tests start no process.")

    monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
    yield
    assert commands == [], "This test belongs in tests/integration."
