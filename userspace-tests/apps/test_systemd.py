# SPDX-License-Identifier: GPL-2.0
"""sdpctl enable and disable, under systemd and with Debian's own units.

The tools are installed, the module has its shipped settings, and the guest is
its own client.
"""

import json
import shlex

import pytest

from proof import MIB
from support.tools import SDPCTL
from testbed import golang, host
from workloads import BUILT, POSTGRES, SOURCES, write

UNITS = "/etc/systemd/system"
LIBRARY = "/usr/local/lib/libsdp.so"
GO_ECHO = "/opt/echod"
SIZE = 8 * MIB
RUN = "/usr/local/bin/sdpctl run"
# A connection goes on by TCP while its link is made, and may be over by then.
ATTEMPTS = 10

pytestmark = pytest.mark.configs("6.12-rxe", systemd=True, packages=(
    "curl", "nginx", "postgresql", "postgresql-common", "redis-server"))


def setup_module():
    BUILT.mkdir(parents=True, exist_ok=True)
    host.run("env", "-u", "GOROOT", "CGO_ENABLED=0",
             f"GOCACHE={host.BUILD}/obj/go", golang.current(), "build",
             "-ldflags=-s", "-o", BUILT / "echod", SOURCES / "echod.go")


@pytest.fixture(autouse=True)
def installed(guest):
    guest.run(f"""
        [ ! -e /tmp/sent ] || exit 0
        rm -f /etc/libsdp.conf
        scripts/install tools
        cp {BUILT}/echod {GO_ECHO}
        cp {SOURCES}/echod.py /opt
        head -c {SIZE} /dev/urandom >/tmp/sent
        rmmod ib_sdp; insmod /share/ib_sdp.ko
    """, timeout=600)


def sdpctl(guest, arguments, check=True):
    return guest.run(f"/usr/local/bin/sdpctl {arguments}", check=check)


def report(guest, arguments):
    return json.loads(sdpctl(guest, f"--json {arguments}").stdout)


def add_units(guest, units):
    """systemd is not told, as an administrator may forget that too."""
    for name, text in units.items():
        path = shlex.quote(f"{UNITS}/{name}")
        guest.run(f'mkdir -p "$(dirname {path})"')
        write(guest, path, text)


def start(guest, units):
    guest.run(f"systemctl daemon-reload; systemctl start {units}")


def echo(guest, port):
    return (f"{RUN} socat -b 65536 -t 100 - TCP:{guest.address}:{port} "
            "</tmp/sent")


def rdma_bytes(guest, port, client):
    """What RDMA has carried while `client` printed the bytes of /tmp/sent."""
    guest.wait_for_listener(port)
    before = guest.stats()
    guest.run(f"{client} >/tmp/received; cmp /tmp/sent /tmp/received", 600)
    moved = guest.stats() - before
    assert moved["protocol_errors"] == 0
    return min(moved.total("tx"), moved.total("rx"))


def assert_on_rdma(guest, port, client):
    moved = (rdma_bytes(guest, port, client) for _ in range(ATTEMPTS))
    assert any(count > SIZE / 2 for count in moved), (
        sdpctl(guest, "sockets").stdout,
        guest.run("journalctl -n 30").stdout)


def switch(guest, command, unit, restart):
    """Enable or disable, do what sdpctl then asks for, and return its report.
    """
    answer = report(guest, f"{command} {unit}")
    assert answer["restart"] == restart
    assert any(each["changed"] for each in answer["units"])
    if restart:
        guest.run(answer["restart_command"])
    return answer["units"]


def reload_module(guest):
    """A cgroup lets go of the module some time after its service ends."""
    guest.wait_for("rmmod ib_sdp")
    guest.run("insmod /share/ib_sdp.ko")


def on_and_off(guest, unit, method, port, client, restart, sockets=()):
    """Take a running service through all that an administrator would."""
    assert rdma_bytes(guest, port, client) == 0
    enabled, = switch(guest, "enable", unit, restart)
    assert enabled["method"] == method
    assert_on_rdma(guest, port, client)

    again = report(guest, f"enable {unit}")
    assert again["restart"] == []
    assert [(each["changed"], each["files"]) for each in again["units"]] == [
        (False, enabled["files"])]

    switch(guest, "disable", unit, [*sockets, *restart])
    assert rdma_bytes(guest, port, client) == 0
    assert guest.run(f"find {UNITS} -name '*sdpctl*'").stdout == ""
    reload_module(guest)


def of_main_process(guest, unit, file):
    return guest.run(f"cat /proc/$(systemctl show -P MainPID {unit})/{file}"
                     ).stdout


def start_nginx(guest):
    guest.run("""
        mkdir -p /var/www/html; cp /tmp/sent /var/www/html
        ln -sf ../sites-available/default /etc/nginx/sites-enabled
        systemctl restart nginx""")
    return f"{RUN} curl -fsS http://{guest.address}/sent"


def test_nginx(guest):
    client = start_nginx(guest)
    on_and_off(guest, "nginx", "preload", 80, client, ["nginx.service"])


def test_list_and_restart_advice(guest):
    start_nginx(guest)
    dry = sdpctl(guest, "enable --dry-run nginx").stdout
    assert sdpctl(guest, "enable").stdout == "No service is enabled.\n"
    for outcome in "enabled", "already enabled":
        assert sdpctl(guest, "enable nginx").stdout == (
            f"nginx.service: SDP {outcome} (preload)\n"
            "A restart is needed: systemctl restart nginx.service\n")
    assert guest.run(f"cat {UNITS}/nginx.service.d/*").stdout in dry
    assert "needs a restart" in sdpctl(guest, "enable --list").stdout

    guest.run("systemctl restart nginx")
    assert guest.run("/usr/local/bin/sdpctl enable", user=True).stdout.split(
        )[3:] == ["nginx.service", "preload", "running"]
    assert f" {256 * MIB} " in of_main_process(guest, "nginx", "limits")
    refusal = guest.run("/usr/local/bin/sdpctl disable nginx", user=True,
                        check=False)
    assert refusal.status == 1 and "only root" in refusal.stderr
    switch(guest, "disable", "nginx", ["nginx.service"])


def test_redis_in_its_sandbox(guest):
    """It may use only three families, and run only what is in /usr/lib."""
    guest.run("""
        id redis || useradd --system --user-group redis
        install -d -o redis /var/lib/redis /var/log/redis
        printf '%s\\n' 'bind *' 'protected-mode no' >>/etc/redis/redis.conf
        chmod -R a+rX /etc/redis
        systemctl enable --now redis-server""")
    cli = f"{RUN} redis-cli -e -h {guest.address}"
    client = (f"{cli} -x set key </tmp/sent >/dev/null; "
              f"{cli} get key | head -c -1")
    # By its alias.
    on_and_off(guest, "redis", "preload", 6379, client,
               ["redis-server.service"])

    guest.run(f"mkdir -p /root/build; cp {SDPCTL} {LIBRARY} /root/build")
    assert report(guest, "enable -n redis")["units"][0]["notes"] == []
    hidden = guest.run("/root/build/sdpctl enable -n redis").stdout
    assert "ProtectHome= keeps the unit from /root/build/libsdp.so" in hidden
    assert "LD_PRELOAD" not in hidden and " adopt " in hidden
    guest.run("systemctl stop redis")


@pytest.fixture
def tcp_rule(guest):
    """Lends a function that rules adoption out, as Linux 6.1 would."""
    yield lambda: guest.run("echo 'use tcp server * *:9' >/etc/libsdp.conf")
    guest.run("rm -f /etc/libsdp.conf")


def test_postgresql(guest, tcp_rule):
    """postgresql.service runs /bin/true, and the real unit's script clears the
    environment."""
    version = guest.run(f"""
        id postgres >&2 || useradd --system --user-group postgres
        for folder in /etc/postgresql /var/lib/postgresql /var/log/postgresql
        do
            mkdir -p $folder; mount -t tmpfs -o mode=755 empty $folder
        done
        version=$(basename $(dirname {POSTGRES})); echo $version
        pg_createcluster --locale C -p 5432 -o 'listen_addresses=*' \\
            -o ssl=off -o jit=off $version main -- --no-sync >&2
        cd /etc/postgresql/$version/main
        echo host all all samenet trust >>pg_hba.conf
    """, timeout=900).stdout.strip()
    start(guest, "postgresql")
    client = (f"{RUN} {POSTGRES}/psql -h {guest.address} -U postgres -At -c "
              "\"select encode(pg_read_binary_file('/tmp/sent'), 'base64')\" "
              "| base64 -d")
    cluster = [f"postgresql@{version}-main.service"]
    on_and_off(guest, "postgresql", "adopt", 5432, client, cluster)
    tcp_rule()
    on_and_off(guest, "postgresql", "run", 5432, client, cluster)
    guest.run("systemctl stop postgresql")


def test_socket_activation(guest):
    add_units(guest, {
        "listener.socket": "[Socket]\nListenStream=7001\nService=py.service",
        "py.service": "[Service]\nExecStart=/usr/bin/python3 /opt/echod.py\n"
                      "DynamicUser=yes\nRestrictAddressFamilies=AF_UNIX"})
    start(guest, "listener.socket")
    on_and_off(guest, "listener.socket", "preload", 7001, echo(guest, 7001),
               ["py.service"], ["listener.socket"])


def add_inetd_service(guest):
    add_units(guest, {
        "cat.socket": "[Socket]\nListenStream=7002\nAccept=yes",
        "cat@.service": "[Service]\nExecStart=/bin/cat\nStandardInput=socket"})
    start(guest, "cat.socket")


def test_instance_for_each_connection(guest):
    add_inetd_service(guest)
    on_and_off(guest, "cat.socket", "preload", 7002, echo(guest, 7002), [])


def add_go_service(guest):
    add_units(guest, {"go@.service": f"[Service]\nExecStart={GO_ECHO} :%i\n"
                                     "DynamicUser=yes"})


def test_go(guest):
    add_go_service(guest)
    start(guest, "go@7003")
    on_and_off(guest, "go@", "adopt", 7003, echo(guest, 7003),
               ["go@7003.service"])
    guest.run("systemctl stop go@7003")


def test_go_with_systemds_socket(guest):
    add_units(guest, {
        "handed.socket": "[Socket]\nListenStream=7004",
        "handed.service": f"[Service]\nExecStart={GO_ECHO}\nUser=nobody"})
    start(guest, "handed.socket")
    on_and_off(guest, "handed", "run", 7004, echo(guest, 7004),
               ["handed.service"], ["handed.socket"])


@pytest.mark.parametrize("prefix", ["", "-:!"])
def test_wrapping_keeps_every_word(guest, tcp_rule, prefix):
    unit = r"'words@a\x2db.service'"
    add_units(guest, {"words@.service": (
        '[Service]\nType=exec\nEnvironment="TWO=one two"\n'
        f"ExecStart={prefix}{GO_ECHO} :7005 "
        r"""'a b' "" "q\"q" "it's" \; 100%% %i %I $TWO ${TWO} $$TWO a$$b """
        r"""back\\slash "new\nline" \t é '#' * `id` '$(id)' -- last\\ ''""")})
    start(guest, unit)
    words = of_main_process(guest, unit, "cmdline")
    assert words.count("\0") > 22

    tcp_rule()
    refusal = sdpctl(guest, "enable words@", check=False)
    assert refusal.status == 1 and "differs by instance" in refusal.stderr
    enabled, = switch(guest, "enable", unit, shlex.split(unit))
    assert enabled["method"] == "run"
    assert_on_rdma(guest, 7005, echo(guest, 7005))
    assert of_main_process(guest, unit, "cmdline") == words
    assert not report(guest, f"enable {unit}")["units"][0]["changed"]
    guest.run(f"systemctl stop {unit}")
    switch(guest, "disable", "words@", [])
    assert report(guest, "enable")["units"] == []


def test_units_own_settings_stay(guest):
    unit = r"'own\x2dunit.service'"
    write(guest, "/etc/default/own",
          "# LD_PRELOAD=no\r\nOTHER='one\nLD_PRELOAD=no'\n"
          ' LD_PRELOAD = "libm.so.6 \\\nlibdl.so.2"  \r')
    add_units(guest, {
        r"own\x2dunit.service": f"[Service]\nType=exec\nExecStart={GO_ECHO} "
                                ":7006\nLimitMEMLOCK=1M:1G",
        r"own\x2dunit.service.d/override.conf":
            "[Service]\nEnvironment=GODEBUG=netdns=go\nExecStartPre=\n"
            "EnvironmentFile=/etc/default/own"})
    start(guest, unit)
    switch(guest, "enable", unit, shlex.split(unit))
    assert {f"LD_PRELOAD=libm.so.6:libdl.so.2:{LIBRARY}",
            "GODEBUG=netdns=go,multipathtcp=0"} <= set(
        of_main_process(guest, unit, "environ").split("\0"))
    assert f"memory {256 * MIB} {1024 * MIB} " in " ".join(
        of_main_process(guest, unit, "limits").split())
    assert_on_rdma(guest, 7006, echo(guest, 7006))
    assert not report(guest, f"enable {unit}")["units"][0]["changed"]

    guest.run(f"systemctl stop {unit}")
    switch(guest, "disable", unit, [])
    assert guest.run(f"ls {UNITS}/{unit}.d").stdout == "override.conf\n"


@pytest.mark.spoils_guest
def test_services_outlive_the_module_and_the_tools(guest):
    web = start_nginx(guest).removeprefix(RUN)
    add_inetd_service(guest)
    add_go_service(guest)
    add_units(guest, {
        "last.socket": "[Socket]\nListenStream=7008",
        "last.service": f"[Service]\nExecStart={GO_ECHO}"})
    start(guest, "last.socket")
    assert [each["method"] for each in report(
        guest, "enable nginx go@7007 last cat@")["units"]] == [
            "preload", "adopt", "run", "preload"]

    guest.wait_for("rmmod ib_sdp")
    for loss in ":", "scripts/install uninstall":
        guest.run(f"{loss}; systemctl restart nginx go@7007 last", 600)
        guest.wait_for_listener(7007)
        for client in web, *(echo(guest, port).removeprefix(RUN)
                             for port in (7002, 7007, 7008)):
            guest.run(f"{client} | cmp - /tmp/sent")
