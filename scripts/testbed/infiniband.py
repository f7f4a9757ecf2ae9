# SPDX-License-Identifier: GPL-2.0
"""An emulated InfiniBand adapter with checked DMA: rxe, patched by rxe/."""

import functools
import hashlib
import shutil
from pathlib import Path

from . import host, kernels, namespaces
from .guest import Counters, Guest
from .qemu import Machine

# The stock kernel whose source the test bed has.
KERNEL = "6.12"
PATCHES = sorted(Path(__file__).with_name("rxe").glob("*.patch"))
PARAMETERS = "/sys/module/rdma_rxe/parameters"
# The work that is cheap for rxe, and dear on an adapter.
COSTS = ("mappings", "synced", "registrations", "posts", "receives",
         "doorbells", "interrupts", "commands")
COUNTERS = ("path_queries", "faults", "maps", "live", "datagrams", *COSTS)


@functools.cache
def driver() -> Path:
    """Return the patched rdma_rxe.ko, which is built on first use."""
    kernel = kernels.get(KERNEL)

    def fill(folder: Path) -> None:
        shutil.copytree(kernels.source() / "drivers/infiniband/sw/rxe", folder,
                        dirs_exist_ok=True)
        for patch in PATCHES:
            host.run("patch", "--batch", "-p1", "-i", patch, cwd=folder)
        host.run("make", "-s", host.JOBS, "-C", kernel.headers, f"M={folder}",
                 "CONFIG_DEBUG_INFO_BTF_MODULES=", "KCFLAGS=-g0", "modules",
                 doing="Building the emulated InfiniBand adapter (once)")

    key = hashlib.sha256(b"".join(map(Path.read_bytes, PATCHES))).hexdigest()
    return host.cached(f"ib-{kernel.release}-{key[:12]}",
                       fill) / "rdma_rxe.ko"


def _await_carrier(interface: str) -> str:
    return (f"until read -r up </sys/class/net/{interface}/carrier "
            '&& [ "$up" = 1 ]; do sleep 0.05; done')


class SecondHost(namespaces.Host):
    """A namespace with the IPoIB interface of a second adapter."""

    def __init__(self, guest: Guest) -> None:
        super().__init__(guest, 2)
        self.interface = "ib1"

    def set_up(self) -> None:
        # Each rxe needs an Ethernet interface of its own, with a carrier.
        self.guest.run(f"""
            ip link add eth1 mtu 4200 up type veth peer eth2 mtu 4200
            ip link set eth2 up
            rdma link add {self.device_name} type rxe netdev eth1
            ip netns add {self.namespace}
            ip link set {self.interface} netns {self.namespace}
        """)
        self.run(f"ip link set lo up\n{self._configure_interface()}\n"
                 f"{_await_carrier(self.interface)}")


class InfinibandGuest(Guest):
    """Its addresses are on IPoIB. Device and interface are both called ib0."""

    def __init__(self, machine: Machine, device: str) -> None:
        self._driver = driver()
        super().__init__(machine, device)
        self.interface = "ib0"

    def wait_for_boot(self) -> None:
        super().wait_for_boot()
        shutil.copy(self._driver, self.share)
        # Checks and counts replace the kernel's own DMA, which bounces.
        counted = not self._machine.bounce
        strict = counted and self._machine.check_dma
        self.run("rmmod rdma_rxe\n"
                 "insmod /share/rdma_rxe.ko ib=1 disguise=1 "
                 f"strict={strict:d} counted={counted:d}\n"
                 "modprobe ib_ipoib\n"
                 "ip address flush dev eth0")

    def add_device(self) -> None:
        # rxe must be given an Ethernet interface, but sends nothing on it.
        self.run(f"rdma link add {self.device_name} type rxe netdev eth0\n"
                 f"{self._configure_interface()}\n"
                 f"{_await_carrier(self.interface)}")

    def add_second_host(self) -> SecondHost:
        """It stays, and its adapter's mappings would fail a later tidy()."""
        second = SecondHost(self)
        second.set_up()
        return second

    def adapter_counters(self) -> Counters:
        """Read COUNTERS. The patches say what each means."""
        return Counters.parse(self.run(
            f"cd {PARAMETERS}; grep . {' '.join(COUNTERS)}").stdout)

    def tidy(self) -> None:
        """Also raise an Error if anything stays mapped without the device."""
        super().tidy()
        # IPoIB and the MAD layer keep their buffers mapped until it goes.
        present = not self.run(
            f"[ -e /sys/class/infiniband/{self.device_name} ]",
            check=False).status
        if present:
            self.remove_device()
        live = self.adapter_counters()["live"]
        if present:
            self.add_device()
        if live:
            raise self.error(f"{live} pages were left mapped for DMA")

    def check_kernel(self) -> None:
        # Only the first fault is a warning, and a test may have read that.
        faults = int(self.run(
            f"cd {PARAMETERS}; cat faults; echo 0 >faults").stdout)
        super().check_kernel()
        if faults:
            raise self.error(f"the adapter has seen {faults} DMA faults")
