# SPDX-License-Identifier: GPL-2.0
"""The administrator's sysctl files, which apply whenever the module loads."""

import re

import pytest

from support.tools import DYNAMIC, VERSION_0_1, build

SETTINGS = dict(re.findall(r"^net\.sdp\.(\w+) = (.*)",
                           (VERSION_0_1 / "sysctl.conf").read_text(), re.M))
SHOW = "cd /proc/sys/net/sdp; grep ^ *"
# Only the RDMA core's modules are there, or depmod would take minutes.
INSTALL = f"""
    rmmod ib_sdp
    mkdir /tmp/modules
    (cd /lib/modules
     cp -a --parents */modules.builtin* */modules.order \\
         */kernel/drivers/infiniband/core */kernel/fs/configfs /tmp/modules)
    mount --bind /tmp/modules /lib/modules
    cp /share/ib_sdp.ko /lib/modules/*/
    depmod
    scripts/install loader
    cp {VERSION_0_1}/sysctl.conf /etc/sysctl.d/60-sdp.conf
"""

setup_module = build


@pytest.mark.configs("6.12-rxe")
@pytest.mark.spoils_guest
def test_sysctl_files_apply_at_every_loading(guest):
    def load(command):
        """Return the sysctls straight after it, and its complaints."""
        job = guest.run(f"{command}\n({SHOW})\nrmmod ib_sdp")
        return dict(line.split(":", 1)
                    for line in job.stdout.splitlines()), job.stderr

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

    # A bad list allows nobody, and the other lines stand.
    guest.run("sed -i s,/24,/42, /etc/sysctl.d/60-sdp.conf")
    sysctls, complaints = load("modprobe ib_sdp")
    assert (sysctls["allowed_subnets"], sysctls["max_orphans"]) == ("", "400")
    for text in complaints, guest.run("dmesg").stdout:
        assert "net.sdp.allowed_subnets is empty until" in text
