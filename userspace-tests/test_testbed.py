# SPDX-License-Identifier: GPL-2.0
"""The test bed must notice failures, or no other test means anything."""

import pytest

from testbed import host
from testbed.guest import KERNEL_REPORT

pytestmark = pytest.mark.configs("6.12-rxe")


def test_failed_command_is_an_error(guest):
    with pytest.raises(host.Error, match=r"(?s)status 3.*why.*console\.log"):
        guest.run("echo why >&2; exit 3")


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
