# SPDX-License-Identifier: GPL-2.0
"""Java, by its own SDP support and by the preload."""

import pytest

from proof import MIB, over_rdma, streamed, with_programs
from support.tools import LIBSDP
from workloads import BUILT, JAVA_ENVIRONMENT, build, write

PORT = 7000
SIZE = 8 * MIB

pytestmark = with_programs
setup_module = build


@pytest.mark.parametrize("java, policy, wildcard", [
    pytest.param("java -Dcom.sun.sdp.conf=/tmp/sdp.conf "
                 "-Djava.net.preferIPv4Stack=true", "sdp", "0" * 8,
                 id="sdp.conf"),
    pytest.param(f"LD_PRELOAD={LIBSDP} java", "both", "0" * 32,
                 id="preload-both"),
    pytest.param(f"LD_PRELOAD={LIBSDP} LIBSDP_POLICY=sdp java", "sdp",
                 "0" * 32, id="preload-sdp"),
])
def test_echo(pair, java, policy, wildcard):
    server, client = pair
    echo = f"{JAVA_ENVIRONMENT}{java} -cp {BUILT} Echo {PORT}"
    write(server, "/tmp/sdp.conf", f"bind * {PORT}")
    write(client, "/tmp/sdp.conf", f"connect 192.0.2.0/24 {PORT}")
    client.run(f"head -c {SIZE} /dev/urandom >/tmp/sent")

    with over_rdma(pair, policy) as (served, _):
        job = server.start(echo)
        server.wait_for_listener(PORT)
        assert [(row["local_address"], row["policy"])
                for row in server.sockets()] == [
                    (f"{wildcard}:{PORT:04X}", policy)]
        client.run(f"{echo} {server.address} </tmp/sent >/tmp/back\n"
                   "cmp /tmp/sent /tmp/back")
        job.wait()
    assert streamed(served, "rx") == streamed(served, "tx") == SIZE
