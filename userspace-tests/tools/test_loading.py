# SPDX-License-Identifier: GPL-2.0
"""The administrator's sysctl files, which apply whenever the module loads."""

import re

import pytest

from support.tools import (DYNAMIC, INSTALL_LOADER, VERSION_0_1, build,
                           with_module)

SETTINGS = dict(re.findall(r"^net\.sdp\.(\w+) = (.*)",
                           (VERSION_0_1 / "sysctl.conf").read_text(), re.M))
SHOW = "cd /proc/sys/net/sdp; grep ^ *"
INSTALL = f"""{INSTALL_LOADER}
    cp {VERSION_0_1}/sysctl.conf /etc/sysctl.d/60-sdp.conf
"""

setup_module = build


def parse(text):
    return dict(line.split(":", 1) for line in text.splitlines())


@with_module
def test_file_of_version_0_1(guest):
    for name, value in parse(guest.run(SHOW).stdout).items():
        if name in SETTINGS:
            assert value != SETTINGS[name]
            # So that it is restored.
            guest.set_sysctl(f"net.sdp.{name}", value)
    job = guest.run(f"sysctl -q -p {VERSION_0_1}/sysctl.conf; {SHOW}")
    assert parse(job.stdout).items() >= SETTINGS.items() and not job.stderr


@with_module
@pytest.mark.slow
@pytest.mark.spoils_guest
def test_sysctl_files_apply_at_every_loading(guest):
    def load(command):
        """Return the sysctls straight after it, and its complaints."""
        job = guest.run(f"{command}\n({SHOW})\nrmmod ib_sdp")
        return parse(job.stdout), job.stderr

    guest.run(INSTALL)
    guest.run("echo vm.swappiness = 7 >/etc/sysctl.d/60-other.conf")
    for command in ("modprobe ib_sdp", "modprobe ib_sdp", f"{DYNAMIC} native",
                    "unshare --net modprobe ib_sdp"):
        sysctls, complaints = load(command)
        assert (sysctls.items() >= SETTINGS.items(), complaints) == (True, "")
    assert guest.run("sysctl -n vm.swappiness").stdout != "7\n"

    # Options still reach the module, even from a file of the module's name.
    guest.run("sed -i /threshold/d /etc/sysctl.d/60-sdp.conf\n"
              "mkdir -p /etc/modprobe.d; cd /etc/modprobe.d\n"
              "echo options ib_sdp sdp_zcopy_thresh=8192 >ib_sdp.conf")
    for options, threshold in ("", "8192"), ("sdp_zcopy_thresh=0", "0"):
        assert load(f"modprobe ib_sdp {options}")[0].items() >= (
            SETTINGS | {"zcopy_threshold": threshold}).items()

    # The last name wins, /etc hides /run, and a long list is written whole.
    subnets = " ".join(f"2001:db8:1111:2222:{n}::/80" for n in range(1, 65))
    guest.run(f"""
        mkdir -p /run/sysctl.d; cd /run/sysctl.d
        echo net.sdp.idle_ms = 1 >60-sdp.conf
        echo net.sdp.max_pinned_mb = 1 >10-early.conf
        printf '#net.sdp.keep_ms=1\\r\\n net/sdp/max_half_open=2\\r\\n' \
            >'70 late.conf'
        printf %s '-net.sdp.allowed_subnets = {subnets}' >80-last.conf""")
    assert load("modprobe ib_sdp")[0].items() >= {
        "idle_ms": "10000", "max_pinned_mb": "200", "keep_ms": "20000",
        "max_half_open": "2", "allowed_subnets": subnets}.items()
    guest.run("rm -r /run/sysctl.d")

    # A bad list allows nobody, and the other lines stand.
    guest.run("sed -i s,/24,/42, /etc/sysctl.d/60-sdp.conf")
    sysctls, complaints = load("modprobe ib_sdp")
    assert (sysctls["allowed_subnets"], sysctls["max_orphans"]) == ("", "400")
    for text in complaints, guest.run("dmesg").stdout:
        assert "net.sdp.allowed_subnets is empty until" in text
