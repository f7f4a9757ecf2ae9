# SPDX-License-Identifier: GPL-2.0
"""The test bed must notice failures, or no other test means anything."""

import os

import pytest

from testbed import host, kernels, module
from testbed.guest import KERNEL_REPORT

pytestmark = pytest.mark.configs("6.12-rxe")


def test_failed_command_is_an_error(guest):
    with pytest.raises(host.Error, match=r"(?s)status 3.*why.*console\.log"):
        guest.run("echo why >&2; exit 3")


def test_guest_that_is_ready_is_not_booted_again(guest, tmp_path, monkeypatch):
    qemu = guest.qemu
    with monkeypatch.context() as patch:
        patch.setattr(guest, "console", tmp_path / "silent")
        guest.console.touch()
        guest.wait_for_boot()
    assert guest.qemu is qemu


def test_hung_command_is_an_error(guest):
    with pytest.raises(host.Error, match="0.2 s passed"):
        guest.run("sleep 1000", timeout=0.2)
    # The time-out has asked for the stack of any task that was blocked then.
    log = guest.run("dmesg --read-clear").stdout
    assert "sysrq: Show Blocked State" in log
    assert set(KERNEL_REPORT.findall(log)) <= {"Call Trace:"}, log


@pytest.mark.parametrize("signal, status", [("INT", 130), ("KILL", 137)])
def test_signal_ends_a_job(guest, signal, status):
    job = guest.start("exec sleep 1000")
    assert job.kill(signal).wait(check=False).status == status


def test_kernel_warning_is_an_error(guest):
    guest.run("echo 'WARNING: on purpose' >/dev/kmsg")
    with pytest.raises(host.Error, match="on purpose"):
        guest.check_kernel()


def test_guest_writes_stay_in_the_guest(guest):
    assert guest.run("echo text >written; cat written").stdout == "text\n"
    assert not (host.ROOT / "written").exists()


@pytest.mark.parametrize("name, release", [
    ("6.1", "6.12.48+deb13-amd64"), ("6.12", "6.1.0-40-amd64"),
    ("newest", "6.12.48+deb13-amd64")])
def test_name_cannot_mean_another_kernel(name, release):
    with pytest.raises(host.Error, match="Debian offers Linux"):
        kernels.check_release(name, release)


def test_kept_build_follows_the_checkout(tmp_path, monkeypatch):
    root, kept = tmp_path / "checkout", tmp_path / "kept"
    (root / "kernel").mkdir(parents=True)
    for name in ("Kbuild", "kernel/same.c", "kernel/edit.c", "kernel/gone.h"):
        (root / name).write_text("old")
    monkeypatch.setattr(host, "ROOT", root)
    module._copy_sources(kept)
    (kept / "kernel/same.o").touch()
    for path in kept.rglob("*"):
        os.utime(path, (0, 0))

    (root / "kernel/edit.c").write_text("new")
    os.utime(root / "kernel/edit.c", (0, 0))
    (root / "kernel/gone.h").unlink()
    module._copy_sources(kept)
    assert (kept / "kernel/edit.c").read_text() == "new"
    assert {path.name: bool(path.stat().st_mtime)
            for path in kept.glob("kernel/*")} == {
        "same.c": False, "same.o": False, "edit.c": True}


@pytest.mark.slow
@pytest.mark.configs("6.12-none", module=False, systemd=True)
def test_systemd_runs_few_services_and_sees_no_container(guest):
    assert guest.run("""
        cat /proc/1/comm
        systemctl is-system-running --wait
        systemd-detect-virt --container || true
        stat -fc %T /sys/fs/cgroup
    """).stdout.split() == ["systemd", "running", "none", "cgroup2fs"]
    services = guest.run("systemctl list-units -t service --plain --no-legend")
    assert [line.split()[0] for line in services.stdout.splitlines()] == [
        "agent.service", "dbus.service", "systemd-journald.service"]
    guest.run("systemd-run --wait echo said by a service")
    guest.wait_for("journalctl -o cat | grep -x 'said by a service'")
