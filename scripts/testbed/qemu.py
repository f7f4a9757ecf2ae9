# SPDX-License-Identifier: GPL-2.0
"""One QEMU process and the channels to it."""

import json
import os
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from . import host
from .kernels import Kernel

KERNEL_ARGUMENTS = ("console=ttyS0 loglevel=5 log_buf_len=4M nokaslr "
                    "oops=panic panic=-1 no_timer_check")
# Emulation makes bytewise string copies and five-level page walks slow. Linux
# 6.1 crashes with fsrm but no erms.
QUICK_CPU = "max,-erms,-fsrm,-la57"
# QEMU translates a library again for each address at which it is mapped.
QUICK_ARGUMENTS = "mitigations=off norandmaps"


@dataclass(frozen=True)
class Machine:
    """A guest's hardware."""

    kernel: Kernel
    folder: Path
    number: int
    memory_mib: int
    icount: bool
    terminal: bool
    layer: Optional[Path]
    wire: Optional[socket.socket]
    capture: Optional[Path]
    bounce: bool = False
    check_dma: bool = True


def _kvm_works() -> bool:
    """In some virtual machines /dev/kvm opens, yet hangs every guest."""
    return (os.access("/dev/kvm", os.R_OK | os.W_OK) and bool(
        re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())))


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _processor(machine: Machine) -> list[str]:
    """A guest that counts instructions runs what a real host would."""
    arguments = KERNEL_ARGUMENTS + " swiotlb=force" * machine.bounce
    if machine.icount:
        return ["-accel", "tcg", "-icount", "shift=0,sleep=off",
                "-cpu", "max", "-smp", "1", "-append", arguments]
    return ["-accel", "kvm" if _kvm_works() else "tcg,thread=multi",
            "-cpu", QUICK_CPU, "-smp", "2",
            "-append", f"{arguments} {QUICK_ARGUMENTS}"]


def _shares(machine: Machine) -> list[str]:
    arguments = []
    for tag, path, options in (("host", Path("/"), ",readonly=on"),
                               ("layer", machine.layer, ",readonly=on"),
                               ("share", machine.folder / "share", "")):
        if path:
            arguments += ["-virtfs", f"local,path={_escape(path)},"
                          f"mount_tag={tag},security_model=none,"
                          f"multidevs=remap{options}"]
    return arguments


def _network(machine: Machine) -> list[str]:
    """The card leads to the other guest or nowhere, never to the host."""
    card = f"virtio-net-pci,id=card,romfile=,mac=52:54:00:00:00:" \
           f"{machine.number:02x}"
    if not machine.wire:
        return ["-device", card]
    arguments = ["-netdev", f"socket,id=wire,fd={machine.wire.fileno()}",
                 "-device", f"{card},netdev=wire"]
    if machine.capture:
        arguments += ["-object", "filter-dump,id=capture,netdev=wire,"
                      f"file={_escape(machine.capture)}"]
    return arguments


def _command(machine: Machine, agent: int, monitor: int) -> list[str]:
    return [
        "qemu-system-x86_64", "-M", "q35,sata=off,smbus=off",
        "-m", str(machine.memory_mib), *_processor(machine),
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-kernel", str(machine.kernel.image),
        "-initrd", str(machine.folder / "initramfs"),
        "-chardev", "file,id=console,append=on,"
        f"path={_escape(machine.folder / 'console.log')}",
        "-serial", "chardev:console",
        "-chardev", f"socket,id=agent,fd={agent}", "-serial", "chardev:agent",
        *(["-chardev", "stdio,id=terminal,signal=off",
           "-serial", "chardev:terminal"] if machine.terminal else []),
        "-chardev", f"socket,id=qmp,fd={monitor}",
        "-mon", "chardev=qmp,mode=control",
        *_shares(machine), *_network(machine),
    ]


class Qemu:
    def __init__(self, machine: Machine) -> None:
        self._agent, agent = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        self._monitor.settimeout(30)
        self._replies = self._monitor.makefile()
        self._negotiated = False
        inherited = [end.fileno() for end in (agent, monitor, machine.wire)
                     if end]
        with agent, monitor, (machine.folder / "console.log").open("a") as log:
            self._process = subprocess.Popen(
                host.tied(_command(machine, *inherited[:2])),
                env=host.ENVIRONMENT, pass_fds=inherited, stderr=log,
                stdin=None if machine.terminal else subprocess.DEVNULL)

    def alive(self) -> bool:
        return self._process.poll() is None

    def tell_agent(self, line: str) -> None:
        try:
            self._agent.sendall(f"{line}\n".encode())
        except ConnectionError:
            # Whoever waits for the outcome reports the guest's death.
            pass

    def qmp(self, command: str, **arguments: Any) -> Any:
        if not self._negotiated:
            self._negotiated = True
            self.qmp("qmp_capabilities")
        self._monitor.sendall(
            json.dumps({"execute": command, "arguments": arguments}).encode())
        for reply in map(json.loads, self._replies):
            if "return" in reply:
                return reply["return"]
            if "error" in reply:
                raise host.Error(f"QMP {command}: {reply['error']['desc']}")
        raise host.Error(f"QMP {command}: QEMU has gone")

    def stop(self) -> None:
        # SIGTERM lets QEMU restore the terminal.
        self._process.terminate()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._replies.close()
        self._monitor.close()
        self._agent.close()
