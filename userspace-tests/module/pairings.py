# SPDX-License-Identifier: GPL-2.0
"""Every pairing of policies, beside plain TCP, on IPv4 and on IPv6.

A pairing is named client-server. Its outcome is the client's error, or else a
word for each end: the transport that carried every byte, or why TCP did.
"""

import json

import pytest

from support.transfers import PYTHON

PROGRAM = f"{PYTHON}/pairings.py"
PORT = 4300
PORTS = f"{PORT}-{PORT + 2}"
PAIRINGS = ("tcp-tcp", "both-both", "both-sdp", "sdp-both", "sdp-sdp")
# A client gives up on a dropped SYN after this long.
IMPATIENT = "--patience 1500"

on_stock = pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe")


def all_fail(error):
    return dict.fromkeys(PAIRINGS, error)


def by_rdma(transport="roce"):
    return {**dict.fromkeys(PAIRINGS, f"{transport} {transport}"),
            "tcp-tcp": "tcp tcp"}


def by_tcp(reasons, error):
    """An `sdp` client gets `error`, and an `sdp` server resets its client."""
    return {"tcp-tcp": "tcp tcp", "both-both": reasons,
            "both-sdp": "ECONNRESET", "sdp-both": error, "sdp-sdp": error}


def addresses_of(guest):
    return guest.address, guest.address6


def command(name, addresses, options="", port=PORT):
    return f"{PROGRAM} {name} {port} {' '.join(addresses)} {options}"


def serve(guest, options="", prefix="", addresses=None, port=PORT):
    """The job prints "served" for each message that it returns."""
    return guest.start(f"exec {prefix} " + command(
        "serve", addresses or addresses_of(guest), options, port)
        ).wait_for_output("listening")


def call(client, server, options="", prefix=""):
    """Return the outcomes on IPv4 and those on IPv6."""
    job = client.run(
        f"{prefix} {command('call', addresses_of(server), options)}")
    assert not job.stderr, str(job)
    return [{pairing: " ".join(map(str, words))
             for pairing, words in outcomes.items()}
            for outcomes in json.loads(job.stdout).values()]


def expect(outcomes, client, server, options="", prefix=""):
    seen = call(client, server, options, prefix)
    wrong = [f"{family} {pairing}: {each.get(pairing)}, not {outcome}"
             for family, each in zip(("IPv4", "IPv6"), seen, strict=True)
             for pairing, outcome in outcomes.items()
             if each.get(pairing) != outcome]
    assert not wrong, "\n".join(wrong)
