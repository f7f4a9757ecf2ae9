# SPDX-License-Identifier: GPL-2.0
"""Booting one guest, or two on a private wire."""

import shutil
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

from . import (coverage, debian, host, infiniband, initramfs, kernels, module,
               namespaces)
from .guest import Guest
from .qemu import Machine

DEVICES = ("rxe", "siw", "ib", "none")
SYSTEMD_PACKAGES = ("systemd", "dbus")


@dataclass(frozen=True, order=True)
class Config:
    kernel: str = "6.12"
    device: str = "rxe"
    # Two guests instead of one.
    pair: bool = False
    # Build ib_sdp.ko, put it in /share and load it.
    module: bool = True
    # Record a pair's wire in the first guest's `capture`.
    capture: bool = False
    # One CPU, whose nanosecond is one instruction.
    icount: bool = False
    # Connect the guest's /dev/ttyS2 to this process's terminal.
    terminal: bool = False
    # Debian packages that the guests get and the host does not.
    packages: tuple[str, ...] = ()
    memory_mib: int = 2048
    # The pair are two network namespaces of one guest.
    namespaces: bool = False
    # All DMA goes through the kernel's bounce buffers.
    bounce: bool = False
    # The device ib checks all DMA, on copies that slow it down.
    check_dma: bool = True
    # The first process is systemd, with the journal and D-Bus.
    systemd: bool = False

    def __post_init__(self) -> None:
        if self.kernel not in kernels.NAMES or self.device not in DEVICES:
            raise host.Error(f"no guest is called {self}")
        if self.device == "siw" and self.kernel != "debug":
            raise host.Error("only the debug kernel has siw")
        if self.device == "ib" and self.kernel != infiniband.KERNEL:
            raise host.Error(f"only the kernel {infiniband.KERNEL} has ib")
        if self.device == "ib" and self.pair:
            raise host.Error("the emulated InfiniBand cannot join two guests")
        if self.namespaces and not (self.pair
                                    and self.kernel == namespaces.KERNEL):
            raise host.Error("namespaces make a pair, on the kernel "
                             f"{namespaces.KERNEL}")
        if self.capture and (self.namespaces or not self.pair):
            raise host.Error("only a pair of guests has a wire to capture")

    def __str__(self) -> str:
        return f"{self.kernel}-{self.device}"


def _launch(config: Config, number: int, wire: Optional[socket.socket],
            stack: ExitStack) -> Guest:
    kernel = kernels.get(config.kernel)
    packages = config.packages + SYSTEMD_PACKAGES * config.systemd
    layer = debian.layer(packages) if packages else None
    (host.BUILD / "guests").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(
        prefix=f"{time.strftime('%m%d-%H%M%S')}-{config}-{number}-",
        dir=host.BUILD / "guests"))
    initramfs.write(folder / "initramfs", kernel,
                    {"number": str(number), "layer": str(layer or ""),
                     "systemd": "yes" * config.systemd})
    stack.callback((folder / "initramfs").unlink)
    capture = folder / "wire.pcap" if config.capture and number == 1 else None
    kind = infiniband.InfinibandGuest if config.device == "ib" else Guest
    guest = kind(Machine(kernel, folder, number, config.memory_mib,
                         config.icount, config.terminal, layer, wire, capture,
                         config.bounce, config.check_dma), config.device)
    stack.callback(guest.stop)
    return guest


def _share_module(config: Config, guests: list[Guest]) -> None:
    kernel = kernels.get(config.kernel)
    with (module.built(kernel, "SDP_COVERAGE=1", folder=coverage.OBJECTS)
          if coverage.folder_for(config.kernel)
          else module.built(kernel)) as folder:
        for guest in guests:
            for path in folder.glob("*.ko"):
                shutil.copy(path, guest.share)


@contextmanager
def boot(config: Config) -> Iterator[list[Guest]]:
    """Lend running guests, at 192.0.2.1 and, in a pair, 192.0.2.2."""
    with ExitStack() as stack:
        if config.pair and not config.namespaces:
            wire = [stack.enter_context(end) for end in socket.socketpair()]
            guests = [_launch(config, number, end, stack)
                      for number, end in enumerate(wire, 1)]
        else:
            wire, guests = [], [_launch(config, 1, None, stack)]
        if config.module:
            _share_module(config, guests)
        for guest in guests:
            guest.wait_for_boot()
        hosts = namespaces.split(guests[0]) if config.namespaces else guests
        if config.device != "none":
            for each in hosts:
                each.add_device()
        if config.module:
            for guest in guests:
                guest.load_module()
        # While we hold an end, a killed guest's peer would find it clogged.
        for end in wire:
            end.close()
        yield hosts
        counts = coverage.folder_for(config.kernel)
        for guest in guests:
            if counts and config.module and guest.qemu.alive():
                coverage.collect(guest, counts)
