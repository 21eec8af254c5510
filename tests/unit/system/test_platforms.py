import os
import plistlib
import struct
import sys

import pytest

from engine_plugin.system import builds, efficiency, frozen, memory, priority


def test_windows_efficiency_cores_are_not_counted():
    records = [struct.pack("<IIBB38x", 0, 48, 0, kind) for kind in (1, 1, 0, 0, 0, 0)]
    assert (efficiency.from_windows(b"".join(records)), efficiency.from_windows(b"".join(records[2:]))) == (2, 4)


@pytest.mark.parametrize(("maker", "count"), [("intel", 2), ("arm", 2), ("plain", None)])
def test_linux_efficiency_cores_and_second_threads_are_not_counted(tmp_path, maker, count):
    for cpu, siblings in enumerate(["03", "03", "0c", "0c", "10", "20"]):
        (folder := tmp_path / f"system/cpu/cpu{cpu}/topology").mkdir(parents=True)
        (folder / "thread_siblings").write_text(siblings)
        if maker == "arm":
            (folder.parent / "cpu_capacity").write_text("1024\n" if cpu < 4 else "400\n")
    if maker == "intel":
        (tmp_path / "cpu_core").mkdir()
        (tmp_path / "cpu_core/cpus").write_text("0-2,3\n")
    assert efficiency.from_linux(tmp_path) == count


def test_without_memfd_the_shared_memory_is_no_file_on_the_disk(monkeypatch):
    monkeypatch.delattr(os, "memfd_create")
    shared = memory.SharedMemory(4096)
    shared.buffer[:2] = b"hi"
    assert shared.key.map()[:2] == b"hi"
    assert os.readlink(f"/proc/self/fd/{shared.key.descriptor}").startswith("/dev/shm/")  # noqa: PTH115
    shared.close()


@pytest.mark.parametrize("reason", [{}, {"NSMicrophoneUsageDescription": "To talk."}])
def test_a_mac_bundle_records_only_if_it_says_why(tmp_path, monkeypatch, reason):
    (tmp_path / "Info.plist").write_bytes(plistlib.dumps(reason))
    for name, value in {"platform": "darwin", "frozen": True, "executable": str(tmp_path / "MacOS/game")}.items():
        monkeypatch.setattr(sys, name, value, raising=False)
    assert frozen.may_record() == bool(reason)


def test_a_command_for_powershell_can_start_with_a_path_that_has_spaces(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\python.exe")
    assert builds.install_command(card=True).startswith(r'& "C:\Program Files\python.exe" -m pip install ')


def test_a_change_of_priority_that_the_kernel_puts_off_is_tried_again(monkeypatch):
    written = []

    def write(_, text):
        written.append(text)
        if len(written) < 3:
            raise BlockingIOError

    monkeypatch.setattr(priority.Path, "write_text", write)
    priority._set_group_nice(7)
    assert written == ["7"] * 3
