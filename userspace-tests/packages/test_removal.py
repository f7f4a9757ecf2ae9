# SPDX-License-Identifier: GPL-2.0
"""Removing the tools while a service is still enabled."""

import pytest

from testbed import host
from support.installation import TIMEOUT, build, offer

pytestmark = pytest.mark.xdist_group("packages")
DROP_IN = "/etc/systemd/system/idle.service.d/50-sdpctl.conf"


@pytest.mark.configs("6.12-none", module=False, systemd=True)
@pytest.mark.spoils_guest
def test_enabled_service_is_named_and_still_starts(guest):
    deb, rpm = (offer(guest, build(kind)[-1:]) for kind in ("deb", "rpm"))
    host.run("make", host.JOBS, "user-tools", "man", cwd=host.ROOT)
    guest.run("""
        echo /usr/lib64 >/etc/ld.so.conf.d/lib64.conf
        rm -f /var/lib/man-db/auto-update
        printf '%s\\n' [Service] Type=exec 'ExecStart=/bin/sleep infinity' \\
            >/etc/systemd/system/idle.service
    """)
    for install, replace, remove in (
            (f"dpkg -i {deb}", f"dpkg -i {deb}", "dpkg --purge ib-sdp-tools"),
            (f"rpm --nodeps --install {rpm}",
             f"rpm --nodeps --reinstall {rpm}", "rpm --erase ib-sdp-tools"),
            ("scripts/install tools", "scripts/install tools",
             "make uninstall")):
        guest.run(f"{install}; PATH=$PATH:/usr/local/bin sdpctl enable idle",
                  TIMEOUT)
        assert DROP_IN not in guest.run(replace, TIMEOUT).stdout
        assert DROP_IN in guest.run(remove, TIMEOUT).stdout.splitlines()
        guest.run(f"""
            systemctl start idle
            systemctl is-active idle
            systemctl stop idle
            rm {DROP_IN}
            systemctl daemon-reload
        """)
