# SPDX-License-Identifier: GPL-2.0
"""The programs in tools/examples."""

import re
import subprocess

import pytest

from support.tools import BUILD, SDPCTL, build, with_module, without_module

SOURCES = BUILD.parent / "tools/examples"
EXAMPLES = BUILD / "examples"
CLIENT = EXAMPLES / "hello-client"
SERVER = EXAMPLES / "hello-server"
STREAM = 8 << 20
GREETING = len("Hello, server!\n")

setup_module = build


def counts(output, verb):
    """The byte counts that an example has printed, by path."""
    line = re.search(f"^bytes {verb}: (.*)", output, re.MULTILINE)[1]
    return {path: int(count)
            for path, count in re.findall(r"(\w[\w ]*) (\d+)", line)}


def stream(guest, kind, client):
    """Run a client against a ZCopy server, and return the client's output."""
    # On a loaded host the reader may well be late.
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    before = guest.stats()
    server = guest.start(f"{EXAMPLES}/{kind}-zcopy-server 0.0.0.0 7000",
                         user=True)
    server.wait_for_output("waiting for a client")
    sent = guest.run(f"{client} {guest.address} 7000", user=True).stdout

    served = server.wait().stdout
    assert served.splitlines()[0] == f"{STREAM} bytes, all correct"
    moved = (guest.stats() - before)[f"zcopy_{kind}_rx_bytes"]
    assert moved >= 0.9 * STREAM
    assert counts(served, "received")[f"{kind.title()} ZCopy"] == moved
    return sent


@pytest.mark.parametrize("name", sorted(
    source.stem for source in SOURCES.glob("*-*.c")))
def test_usage(name):
    result = subprocess.run([EXAMPLES / name], capture_output=True, text=True)
    assert result.returncode == 1
    assert f"usage: {name} " in result.stderr


@with_module
@pytest.mark.parametrize("family", ["address", "address6"])
def test_hello_world(guest, family):
    address = getattr(guest, family)
    before = guest.stats()
    server = guest.start(f"{SERVER} {address} 7000")
    server.wait_for_output("waiting for a client")
    client = guest.run(f"{CLIENT} {address} 7000")

    path = "path: RoCE, device rxe0, port 1"
    copied = f"BCopy {GREETING}, Read ZCopy 0, Write ZCopy 0"
    assert client.stdout.splitlines() == [
        "Hello, client!", path, f"bytes sent: {copied}",
        f"bytes received: {copied}"]
    served = server.wait().stdout.splitlines()
    assert served[:2] == ["Hello, server!", path]
    assert served[3] == f"bytes received: {copied}"
    assert (guest.stats() - before).total("rx") == 2 * GREETING


@with_module
@pytest.mark.parametrize("client", ["zcopy-client", "msg-zerocopy-client"])
@pytest.mark.parametrize("kind", ["read", "write"])
def test_zcopy(guest, kind, client):
    sent = counts(stream(guest, kind, EXAMPLES / client), "sent")
    assert sum(sent.values()) == STREAM
    assert sent[f"{kind.title()} ZCopy"] >= 0.9 * STREAM


@with_module
@pytest.mark.slow
def test_java(guest):
    subprocess.run(["javac", "-Xlint:all", "-Werror", "-d", guest.share,
                    SOURCES / "ZCopyClient.java"], check=True)
    output = stream(guest, "read", f"{SDPCTL} run --policy sdp java -Xint "
                    "-XX:+UseSerialGC -cp /share ZCopyClient")
    assert output.splitlines()[0] == "path: roce, device rxe0"
    assert counts(output, "sent")["ZCopy"] >= 0.9 * STREAM
    assert counts(output, "sent")["TCP"] == 0


@with_module
def test_server_notices_a_wrong_byte(guest):
    server = guest.start(f"{EXAMPLES}/read-zcopy-server 0.0.0.0 7000")
    server.wait_for_output("waiting for a client")
    guest.run(f"{CLIENT} {guest.address} 7000", check=False)
    assert server.wait(check=False).status == 1
    assert "byte 0 is wrong" in server.stderr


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
