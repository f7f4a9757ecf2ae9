# SPDX-License-Identifier: GPL-2.0
"""What the tests of libsdp, sdpctl and the examples share."""

import shlex
import subprocess

import pytest

from testbed.host import BUILD

LIBSDP = BUILD / "libsdp.so"
SDPCTL = BUILD / "sdpctl"
PROGRAMS = BUILD / "programs"
DYNAMIC = PROGRAMS / "calls-dynamic"
STATIC = PROGRAMS / "calls-static"
# Files that an administrator of that version may have.
VERSION_0_1 = BUILD.parent / "userspace-tests/tools/0.1"
# Earlier tests may have left orphans.
AWAIT_LINK = ("until [ $(grep -Ec 'roce.* (open|unaccepted)$' /proc/net/sdp) "
              "= 2 ]; do sleep 0.1; done")
# Only the RDMA core's modules are there, or depmod would take minutes.
INSTALL_LOADER = """
    rmmod ib_sdp
    mkdir /tmp/modules
    (cd /lib/modules
     cp -a --parents */modules.builtin* */modules.order \\
         */kernel/drivers/infiniband/core */kernel/fs/configfs /tmp/modules)
    mount --bind /tmp/modules /lib/modules
    cp /share/ib_sdp.ko /lib/modules/*/
    depmod
    scripts/install loader
"""

# The tools are the same on every kernel, so most tests need only one.
with_module = pytest.mark.configs("6.12-rxe")
without_module = pytest.mark.configs("6.12-none", module=False)

# The commands that start programs/calls.c, by how its calls are reached.
both_ways = pytest.mark.parametrize("calls", [
    pytest.param(f"env LD_PRELOAD={LIBSDP} {DYNAMIC}", id="preload"),
    pytest.param(f"{SDPCTL} run -- {STATIC}", id="seccomp",
                 marks=pytest.mark.slow)])


def build():
    for folder in "tools", "userspace-tests/guest":
        subprocess.run(["make", "-s", "-C", BUILD.parent / folder], check=True)


def with_rules(rules, command):
    """A guest command that runs `command` under a rule file."""
    return ("export LIBSDP_CONFIG_FILE=$(mktemp)\n"
            f"printf %s {shlex.quote(rules)} >$LIBSDP_CONFIG_FILE\n{command}")


def messages(stderr):
    """libsdp's lines, without "libsdp: PROGRAM[PID]: "."""
    return [line.split("]: ", 1)[1] for line in stderr.splitlines()
            if line.startswith("libsdp: ")]


def transfer(guest, server, client, size=1 << 20, late=False):
    """Feed random bytes to `client`, and have one of the two print them.

    The server must listen on port 7000. With `late`, the bytes are held back
    until both ends have a link, which they ask for at once. Returns the change
    in the counters.
    """
    feed = f"{client} </tmp/sent"
    if late:
        guest.set_sysctl("net.sdp.attach_bytes", 0)
        feed = f"({AWAIT_LINK}; cat /tmp/sent) | (\n{client})"
    guest.set_sysctl("net.sdp.fallback_timeout_ms", 10000)
    guest.run(f"head -c {size} /dev/urandom >/tmp/sent")
    before = guest.stats()
    job = guest.start(f"{server} >/tmp/server.out")
    guest.wait_for_listener(7000)
    guest.run(f"{feed} >/tmp/client.out")
    job.wait()
    guest.run("cat /tmp/server.out /tmp/client.out | cmp - /tmp/sent")
    return guest.stats() - before
