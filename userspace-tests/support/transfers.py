# SPDX-License-Identifier: GPL-2.0
"""Checked transfers between guests, and the programs that make them."""

from testbed import host

PYTHON = "python3 -ES userspace-tests/guest"
PEER = f"exec {PYTHON}/peer.py"
PORT = 4100
SERVICE_PORT = 1021
KEEP_MS = "/proc/sys/net/sdp/keep_ms"
MIB = 1 << 20
SMALL_SENDS = (1, 100, 4095, 20000, 32767)
LARGE_SENDS = (MIB, MIB + 1, 32768, 3 * MIB - 7)
SOCKET_TESTS = host.BUILD / "socket-tests"
CHECKED = host.BUILD / "checked-traffic"
# An emulated peer is slow, which must not pass for silence.
PATIENCE = {"net.sdp.fallback_timeout_ms": 30000,
            "net.sdp.connect_timeout_ms": 30000}

with host.locked(CHECKED):
    for folder in "socket", "guest/checked":
        host.run("make", "-s", host.JOBS, "-C",
                 host.ROOT / "userspace-tests" / folder)


def socket_tests(guest):
    """The start of a command that runs C cases in `guest`."""
    light = " --light" if guest.kernel == "debug" else ""
    return f"{SOCKET_TESTS} --device {guest.device}{light}"


def serve(guest, port, address="::", policy="both"):
    """Start an echo server, which prints a line for each connection."""
    return guest.start(f"exec {CHECKED} echo --address {address} --port {port}"
                       f" --policy {policy}").wait_for_output("listening")


def call_command(port, *addresses, policy="both"):
    """It prints a transport and a fallback reason, or an error, for each."""
    return (f"{CHECKED} call --port {port} --policy {policy} "
            + " ".join(addresses))


def be_patient(*guests):
    for guest in guests:
        guest.set_sysctls(PATIENCE)


def ask_at_once(*guests):
    """Have each `both` connection ask for a link as soon as it exists."""
    for guest in guests:
        guest.set_sysctls({**PATIENCE, "net.sdp.attach_bytes": 0})


def drop_links(*guests):
    """Wait until no link, connection, buffer or pinned page is left."""
    command = f"""ms=$(cat {KEEP_MS}); echo 0 >{KEEP_MS}
        while grep -q '^host_.*: [1-9]' /proc/net/sdpstats; do sleep 0.1; done
        echo $ms >{KEEP_MS}"""
    for job in [guest.start(command) for guest in guests]:
        job.wait()


def send_sizes(sender, receiver, sizes, mode, address, port, options=""):
    """Make a blocking send of each size. The receiver compares the bytes."""
    options += (f" --address {address or receiver.address} --port {port} "
                + " ".join(map(str, sizes)))
    sink = receiver.start(f"exec {CHECKED} sink --mode {mode} {options}")
    sink.wait_for_output("listening")
    source = sender.start(f"exec {CHECKED} source {options}")
    source.wait(check=False)
    assert not source.status, f"{source}\n{sink}"
    sink.wait()


def transfer(sender, receiver, sizes, mode="read", address=None, port=PORT,
             policy="sdp", lossy=False):
    """Send, compare and prove by counters. Return the sender's counters.

    A lossy wire can keep a link silent until it is replaced. The sender may
    then count the bytes that were in doubt twice.
    """
    for guest in {sender, receiver}:
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
        if policy == "both":
            ask_at_once(guest)
    tx, rx = sender.stats(), receiver.stats()
    send_sizes(sender, receiver, sizes, mode, address, port,
               f"--policy {policy}")
    tx, rx = sender.stats() - tx, receiver.stats() - rx

    # The receiver speaks first, with one byte.
    expected = sum(sizes) + (sender is receiver)
    doubt = tx["recalled_bytes"] if lossy else 0
    assert rx.total("rx") == expected
    assert abs(tx.total("tx") - expected) <= doubt
    assert tx["tcp_tx_bytes"] == rx["tcp_rx_bytes"] == 0
    for path in "zcopy_read", "zcopy_write":
        assert abs(tx[f"{path}_tx_bytes"] - rx[f"{path}_rx_bytes"]) <= doubt
    assert mode == "write" or not tx["zcopy_write_tx_bytes"]
    assert tx["active_opens"] == rx["passive_opens"] == 1
    assert tx["protocol_errors"] == rx["protocol_errors"] == 0
    return tx


def transfer_both_kinds(sender, receiver, mode="read", **where):
    """By BCopy, and by the ZCopy that `mode` names."""
    sent = transfer(sender, receiver, SMALL_SENDS + LARGE_SENDS + SMALL_SENDS,
                    mode, **where)
    assert sent["bcopy_tx_bytes"] >= 2 * sum(SMALL_SENDS)
    # While a lost link is replaced, sends are copied until the queue is full.
    relinked = where.get("lossy") and sent.losses()
    assert sent[f"zcopy_{mode}_tx_bytes"] >= (
        1 if relinked else 0.9 * sum(LARGE_SENDS))
    return sent
