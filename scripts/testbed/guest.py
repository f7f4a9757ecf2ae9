# SPDX-License-Identifier: GPL-2.0
"""A running guest: its commands, its counters and its kernel's health."""

import itertools
import re
import shlex
import shutil
import time
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, Union

from . import host
from .qemu import Machine, Qemu

TIMEOUT = 120.0
BOOT_TIMEOUT = 300.0
BOOT_ATTEMPTS = 5
POLL_SECONDS = 0.01
USER = "nobody"
QPERF_PORT = 19765

KERNEL_REPORT = re.compile(
    r"WARNING:|BUG:|Oops|UBSAN:|ODEBUG:|Call Trace:|blocked for more than|"
    r"detected stall|suspected memory leak|unregister_netdevice: waiting")


class Counters(dict[str, int]):
    """Counters by name. Subtract an earlier reading to see what changed."""

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters({name: self[name] - earlier[name] for name in self})

    def losses(self) -> int:
        """The ends that have lost a link, by any cause."""
        return sum(count for name, count in self.items()
                   if name.startswith("link_loss_"))

    def zcopy(self, direction: str) -> int:
        """SDP's bytes by either kind of ZCopy; `direction` is tx or rx."""
        return (self[f"zcopy_read_{direction}_bytes"]
                + self[f"zcopy_write_{direction}_bytes"])

    def total(self, direction: str) -> int:
        """All of SDP's bytes; `direction` is tx or rx."""
        return self[f"bcopy_{direction}_bytes"] + self.zcopy(direction)

    @classmethod
    def parse(cls, text: str) -> "Counters":
        return cls({name: int(value) for name, value in re.findall(
            r"^(\w+) *: *(\d+)$", text, re.MULTILINE)})


class Job:
    """A command that runs, or ran, in a process group of its own."""

    def __init__(self, guest: "Guest", files: Path, command: str) -> None:
        self.command = command
        self._guest = guest
        self._files = files

    def _read(self, suffix: str) -> str:
        try:
            return self._files.with_suffix(suffix).read_text(errors="replace")
        except FileNotFoundError:
            return ""

    @property
    def stdout(self) -> str:
        return self._read(".out")

    @property
    def stderr(self) -> str:
        return self._read(".err")

    @property
    def status(self) -> Optional[int]:
        """None while it runs, and 128 + N after signal N."""
        text = self._read(".status")
        return int(text) if text.endswith("\n") else None

    @property
    def pid(self) -> int:
        """The shell's process, or the program's if the command says exec."""
        self._guest.wait_until(lambda: self._read(".pid").endswith("\n"), self)
        return int(self._read(".pid"))

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.stdout}{self.stderr}".rstrip()

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> "Job":
        """Wait for the end. With `check`, a status other than 0 is an Error.
        """
        self._guest.wait_until(lambda: self.status is not None, self, timeout)
        if check and self.status:
            raise self._guest.error(f"exit status {self.status}:\n{self}")
        return self

    def wait_for_output(self, text: str, timeout: float = TIMEOUT) -> "Job":
        """Wait until `text` appears on standard output or error."""
        def printed() -> bool:
            return text in self.stdout or text in self.stderr

        self._guest.wait_until(lambda: self.status is not None or printed(),
                               self, timeout)
        if not printed():
            raise self._guest.error(f"ended without {text!r}:\n{self}")
        return self

    def kill(self, signal: str = "KILL") -> "Job":
        """Signal the whole process group."""
        if self.status is None:
            self._guest.qemu.tell_agent(f"kill {self.pid} {signal}")
        return self


class Guest:
    """Commands are scripts for "sh -e", and start in the checkout.

    The guest sees the host's files, but its writes stay in its own memory.
    The exception is /share, which on the host is the folder `share`.
    """

    def __init__(self, machine: Machine, device: str) -> None:
        self.kernel = machine.kernel.name
        self.device = device
        # The network interface that has the addresses.
        self.interface = "eth0"
        self.address = f"192.0.2.{machine.number}"
        self.address6 = f"2001:db8::{machine.number}"
        self.capture = machine.capture
        self.console = machine.folder / "console.log"
        self.share = machine.folder / "share"
        self._machine = machine
        self._job_numbers = itertools.count()
        self._jobs: list[Job] = []
        self._sysctls: dict[str, str] = {}
        (self.share / "jobs").mkdir(parents=True)
        self.share.chmod(0o777)
        self.qemu = Qemu(machine)

    @property
    def device_name(self) -> str:
        """The RDMA device's name, such as rxe0."""
        return f"{self.device}0"

    def error(self, message: str) -> host.Error:
        return host.Error(f"{message}\nConsole log: {self.console}")

    def _console_tail(self) -> str:
        lines = self.console.read_text(errors="replace").splitlines()
        return "\n".join(lines[-70:])

    def wait_until(self, condition: Callable[[], object], what: object,
                   timeout: float = TIMEOUT) -> None:
        """Poll `condition`; an Error names `what` if it never comes true."""
        deadline = time.monotonic() + timeout
        while not condition():
            if not self.qemu.alive():
                raise self.error(f"the guest died, waiting for:\n{what}\n"
                                 f"{self._console_tail()}")
            if time.monotonic() > deadline:
                self._dump_tasks()
                raise self.error(f"{timeout:g} s passed, waiting for:\n{what}")
            time.sleep(POLL_SECONDS)

    def _dump_tasks(self) -> None:
        """Put blocked tasks and held locks on the console, if it lives."""
        for key in "wd":
            self.qemu.tell_agent(f"sysrq {key}")
        marker = self.start(":")
        deadline = time.monotonic() + 10
        while marker.status is None and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def wait_for_boot(self) -> None:
        """Emulated kernels sometimes crash early, which is not our fault."""
        ready = self.share / "jobs/ready"
        for _ in range(BOOT_ATTEMPTS):
            self.wait_until(lambda: ready.exists() or not self.qemu.alive(),
                            "the boot", BOOT_TIMEOUT)
            # What a program writes to the console can be late.
            if (ready.exists()
                    or b"guest: init started" in self.console.read_bytes()):
                break
            self.qemu.stop()
            self.qemu = Qemu(self._machine)
        self.wait_until(ready.exists, "the boot", BOOT_TIMEOUT)

    def stop(self) -> None:
        """Pull the plug. The console log and the capture remain."""
        self.qemu.stop()
        shutil.rmtree(self.share, ignore_errors=True)

    def qmp(self, command: str, **arguments: Any) -> Any:
        """Command QEMU, as in qmp("set_link", name="card", up=False)."""
        return self.qemu.qmp(command, **arguments)

    def _script(self, command: str, user: bool) -> str:
        if not user:
            return command
        return (f"HOME=/tmp exec setpriv --reuid={USER} --regid=nogroup "
                f"--clear-groups sh -ec {shlex.quote(command)}")

    def start(self, command: str, user: bool = False) -> Job:
        """Start a command, as root or else as an ordinary `user`."""
        number = next(self._job_numbers)
        job = Job(self, self.share / f"jobs/{number}", command)
        (self.share / f"jobs/{number}.sh").write_text(
            f"echo $$ >/share/jobs/{number}.pid; "
            f"{self._script(command, user)}\n")
        self.qemu.tell_agent(f"run {number}")
        self._jobs.append(job)
        return job

    def run(self, command: str, timeout: float = TIMEOUT, check: bool = True,
            user: bool = False) -> Job:
        """Start a command and wait for its end."""
        return self.start(command, user).wait(timeout, check)

    def wait_for(self, command: str, timeout: float = TIMEOUT) -> None:
        """Repeat a command until it succeeds."""
        self.run(f"until {command}; do sleep 0.3; done", timeout)

    def wait_for_listener(self, port: int) -> None:
        """Wait until an SDP or TCP socket listens on `port`."""
        self.wait_for(f"grep -Eqs ':{port:04X} +0+:0000 (.* )?0A ' "
                      "/proc/net/sdp /proc/net/tcp /proc/net/tcp6")

    def start_qperf(self) -> None:
        """Start qperf's server."""
        self.start("qperf")
        self.wait_for_listener(QPERF_PORT)

    def _configure_interface(self) -> str:
        """Return a command that sets it up as agent.sh does a guest's eth0."""
        link_local = self.address6.replace("2001:db8", "fe80")
        return f"""ip -batch - <<END
            link set {self.interface} addrgenmode none
            link set {self.interface} up
            address add {self.address}/24 dev {self.interface}
            address add {self.address6}/64 dev {self.interface} nodad
            address add {link_local}/64 dev {self.interface} nodad\nEND"""

    def add_device(self) -> None:
        self.run(f"rdma link add {self.device_name} type {self.device} "
                 "netdev eth0")

    def remove_device(self) -> None:
        self.run(f"rdma link delete {self.device_name}")

    def load_module(self, parameters: str = "") -> None:
        """Load it. On siw that includes enabling iWARP."""
        commands = [f"insmod /share/ib_sdp.ko {parameters}"]
        if self.device == "siw":
            commands.append("echo 1 >/proc/sys/net/sdp/iwarp")
        # By the host's clock, an emulated Read can outlast the default, and
        # the choice of ZCopy would follow the host's load.
        if not self._machine.icount:
            commands.append("echo 10000 >/proc/sys/net/sdp/read_wait_ms")
            commands.append("echo 0 >/proc/sys/net/sdp/zcopy_adaptive")
        self.run("\n".join(commands))

    def stats(self) -> Counters:
        """Read /proc/net/sdpstats."""
        return Counters.parse(self.run("cat /proc/net/sdpstats").stdout)

    def _read_rxe_counters(self, name: str) -> Counters:
        return Counters.parse(self.run(
            f"cd /sys/class/infiniband/{name}/ports/1/hw_counters\n"
            "echo 0 >lifespan; grep . *").stdout)

    def rxe_counters(self) -> Counters:
        """Read rxe's own counters, such as sent_pkts."""
        return self._read_rxe_counters(self.device_name)

    def sockets(self, kind: str = "open") -> list[dict[str, str]]:
        """Read /proc/net/sdp: the columns of each row of this `kind`."""
        header, *rows = self.run("cat /proc/net/sdp").stdout.splitlines()
        table = []
        for row in rows:
            fields = row.split()
            fields[5:6] = fields[5].split(":")
            table.append(dict(zip(header.split(), fields, strict=True)))
        return [row for row in table if row["kind"] == kind]

    def set_sysctl(self, name: str, value: Union[int, str]) -> None:
        """Set a sysctl, such as net.sdp.zcopy_threshold, until tidy()."""
        self.set_sysctls({name: value})

    def set_sysctls(self, values: Mapping[str, Union[int, str]]) -> None:
        """Set several, in the time that one takes."""
        paths = [f"/proc/sys/{name.replace('.', '/')}" for name in values]
        old = self.run(f"cat {' '.join(paths)}\n" + "\n".join(
            f"echo {value} >{path}"
            for path, value in zip(paths, values.values()))).stdout
        for path, value in zip(paths, old.splitlines(), strict=True):
            self._sysctls.setdefault(path, value.strip())

    def tidy(self) -> None:
        """Kill the jobs that still run, and restore the sysctls."""
        for job in [job.kill() for job in self._jobs]:
            job.wait(check=False)
        if self._sysctls:
            # A test that unloaded the module has taken its sysctls along.
            self.run("\n".join(f"[ ! -e {path} ] || echo {value} >{path}"
                               for path, value in self._sysctls.items()))
        self._jobs.clear()
        self._sysctls.clear()

    def check_kernel(self) -> None:
        """Raise an Error if the kernel has complained since the last call."""
        command = "dmesg --read-clear"
        if self.kernel == "debug":
            command += "; grep debug_locks: /proc/lockdep_stats"
        log = self.run(command).stdout
        report = KERNEL_REPORT.search(log)
        if report:
            lines = log[log.rfind("\n", 0, report.start()) + 1:].splitlines()
            raise self.error("\n".join(["kernel report:", *lines[:80]]))
        if re.search(r"debug_locks: +0", log):
            raise self.error("lockdep has turned itself off")
