# SPDX-License-Identifier: GPL-2.0
"""ss lists and resets a connection that is on RDMA, as it does one on TCP."""

import re

import pytest

from support.transfers import PEER, PORT

from .pairings import PAIRINGS, on_stock

pytestmark = [on_stock, pytest.mark.usefixtures("asking")]


@pytest.mark.parametrize("family, victim", [
    pytest.param("address", "client", marks=pytest.mark.quick_on("6.12-rxe")),
    pytest.param("address6", "server", marks=pytest.mark.slow)])
def test_listed_and_reset(guest, family, victim):
    address = getattr(guest, family)
    host = f"[{address}]" if ":" in address else address
    jobs = {port: guest.start(f"{PEER} await_resets {address} {port} "
                              + pairing.replace("-", " "))
            for port, pairing in enumerate(PAIRINGS, PORT)}
    for port, job in jobs.items():
        client_port = job.wait_for_output("blocked").stdout.split()[1]
        ends = {"client": f"{host}:{client_port}", "server": f"{host}:{port}"}
        rows = guest.run(f"ss -Htnp sport {port} or dport {port}").stdout
        listed = re.findall(r"^ESTAB +0 +0 +(\S+) +(\S+) +users:"
                            rf'\(\("python3",pid={job.pid},', rows, re.M)
        assert sorted(listed) == sorted([(ends["client"], ends["server"]),
                                         (ends["server"], ends["client"])])

        guest.run(f"ss -Kt state established src {ends[victim]}")
        errors = dict(map(str.split, job.wait().stdout.splitlines()[1:]))
        assert errors == {**dict.fromkeys(ends, "ECONNRESET"),
                          victim: "ECONNABORTED"}
