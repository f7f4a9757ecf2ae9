# SPDX-License-Identifier: GPL-2.0
"""Making a guest look like a host on which modules are built and installed."""

import shlex

from . import debian, kernels, offload
from .guest import Guest

TIMEOUT = 900


def install(guest: Guest) -> None:
    """Install the guest's kernel and its headers as their packages would.

    Only the RDMA core's modules are there, or depmod would take minutes.
    """
    kernel = kernels.get(guest.kernel)
    guest.run(f"""
        mount -t tmpfs -o mode=755 modules /lib/modules
        cd {shlex.quote(str(kernel.module_root))}
        ln -s "$PWD"/usr/src/* /usr/src
        # A kernel that has its own compiler needs its own pahole too.
        [ ! -e usr/bin/pahole ] ||
            echo "override PAHOLE = $PWD/usr/bin/pahole" \\
                >>{shlex.quote(str(kernel.headers))}/.kernelvariables
        cd lib/modules
        cp -a --parents */build */modules.builtin* */modules.order \\
            */kernel/drivers/infiniband/core */kernel/fs/configfs /lib/modules
        depmod
    """, TIMEOUT)
    offload.start(guest)


def install_dkms(guest: Guest) -> None:
    """Install Debian's DKMS. From then on dpkg leaves out no manual."""
    debian.HOST.download([debian.HOST.find("dkms")], guest.share)
    guest.run("""
        rm -f /var/lib/man-db/auto-update /etc/dpkg/dpkg.cfg.d/*
        dpkg -i /share/dkms_*.deb
    """, TIMEOUT)
