# SPDX-License-Identifier: GPL-2.0
"""The programs in tools/examples."""

import subprocess

import pytest

from tools_support import BUILD, build, rdma_bytes, with_module, without_module

CLIENT = BUILD / "examples/hello-client"
SERVER = BUILD / "examples/hello-server"
GREETING = len("Hello, server!\n")

setup_module = build


@pytest.mark.parametrize("program", [CLIENT, SERVER], ids=["client", "server"])
def test_usage(program):
    result = subprocess.run([program], capture_output=True, text=True)
    assert result.returncode == 1
    assert f"usage: {program.name} " in result.stderr


@pytest.mark.configs("6.12-rxe", "debug-siw")
@pytest.mark.parametrize("family", ["address", "address6"])
def test_hello_world(guest, family):
    address = getattr(guest, family)
    before = guest.stats()
    server = guest.start(f"{SERVER} {address} 7000")
    server.wait_for_output("waiting for a client")
    client = guest.run(f"{CLIENT} {address} 7000")

    transport = {"rxe": "RoCE", "siw": "iWARP"}[guest.device]
    path = f"path: {transport}, device {guest.device}0, port 1"
    copied = f"BCopy {GREETING}, Read ZCopy 0, Write ZCopy 0"
    assert client.stdout.splitlines() == [
        "Hello, client!", path, f"bytes sent: {copied}",
        f"bytes received: {copied}"]
    served = server.wait().stdout.splitlines()
    assert served[:2] == ["Hello, server!", path]
    assert served[3] == f"bytes received: {copied}"
    assert rdma_bytes(guest.stats() - before, "rx") == 2 * GREETING


@with_module
def test_client_without_server(guest):
    job = guest.run(f"{CLIENT} {guest.address} 7000", check=False)
    assert job.status == 1
    assert "Connection refused" in job.stderr


@without_module
def test_client_names_the_missing_module(guest):
    job = guest.run(f"{CLIENT} {guest.address} 7000", check=False)
    assert job.status == 1
    assert "modprobe ib_sdp" in job.stderr
