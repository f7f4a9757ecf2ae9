# SPDX-License-Identifier: GPL-2.0
"""Two hosts in one guest: network namespaces, joined by a veth pair.

They share a clock, so their wire can have delay and loss under icount.
"""

import re
import shlex

from .guest import Counters, Guest

# Older kernels' rxe serves only the first namespace.
KERNEL = "newest"
NUMBERS = (1, 2)
# rxe does not pace its packets, so the queue must hold them all.
NETEM = "dev eth0 root netem limit 20000"


class Host(Guest):
    """A namespace that stands in for one guest of a pair.

    Commands, sockets, counters, sysctls and the RDMA device are its own. The
    kernel, the module and the files are those of `guest`, and so of both.
    """

    def __init__(self, guest: Guest, number: int) -> None:
        # Not a new machine: it takes over the running one's channels.
        vars(self).update(vars(guest), _jobs=[], _sysctls={})
        self.guest = guest
        self.namespace = f"host{number}"
        self.address = f"192.0.2.{number}"
        self.address6 = f"2001:db8::{number}"
        self._number = number
        self._shaped = False

    @property
    def device_name(self) -> str:
        return f"{self.device}{self._number}"

    def _script(self, command: str, user: bool) -> str:
        return (f"exec ip netns exec {self.namespace} sh -ec "
                f"{shlex.quote(super()._script(command, user))}")

    def set_up(self) -> None:
        self.run(f"ip link set lo up\n{self._configure_interface()}\n"
                 f"tc qdisc add {NETEM}")

    def rxe_counters(self) -> Counters:
        # Only the first namespace's sysfs has them.
        return self.guest._read_rxe_counters(self.device_name)

    def shape(self, delay_ms: float = 0, loss_percent: float = 0) -> None:
        """Delay and lose the packets that this host sends, until tidy()."""
        # Replacing the qdisc in traffic would end rxe's queue pairs.
        self.run(f"tc qdisc change {NETEM} delay {delay_ms:f}ms "
                 f"loss {loss_percent:f}%")
        self._shaped = bool(delay_ms or loss_percent)

    def lost_packets(self) -> int:
        """Count the packets of this host that the wire has ever dropped."""
        text = self.run("tc -s qdisc show dev eth0").stdout
        return int(re.findall(r"dropped (\d+)", text)[0])

    def tidy(self) -> None:
        if self._shaped:
            self.shape()
        super().tidy()
        self.guest.tidy()


def split(guest: Guest) -> list[Guest]:
    """Make two hosts in a guest. They have no RDMA devices yet."""
    first, second = hosts = [Host(guest, number) for number in NUMBERS]
    guest.run(f"""
        ip address flush dev eth0
        ip netns add {first.namespace}
        ip netns add {second.namespace}
        ip link add eth0 mtu 4200 netns {first.namespace} type veth \\
            peer eth0 mtu 4200 netns {second.namespace}
    """)
    for each in hosts:
        each.set_up()
    return [first, second]
