# SPDX-License-Identifier: GPL-2.0
"""Real programs, set up for a test or a benchmark. Nothing here needs pytest.

Boot the guests with PACKAGES. A `launcher` goes in front of each program: it
is "sdpctl run" with any options, or nothing for plain TCP.
"""

import re
import sys
from typing import Sequence

from testbed import host
from testbed.guest import Guest, Job

# Guests run the host's Python, as this does.
PYTHON = f"python3.{sys.version_info.minor}"
PACKAGES = ("curl", "iperf3", f"lib{PYTHON}-testsuite", "nginx",
            "openssh-client", "openssh-server", "openmpi-bin", "postgresql",
            "python3-mpi4py", "redis-server", "redis-tools", "wrk")
SOURCES = host.ROOT / "userspace-tests/apps"
BUILT = host.BUILD / "apps"

WEB_ROOT = "/tmp/www"
NGINX_CONF = f"""
daemon off;
user nobody nogroup;
worker_processes 2;
pid /tmp/nginx.pid;
events {{}}
http {{
    log_format worker $pid;
    access_log /tmp/nginx.log worker;
    sendfile on;
    tcp_nopush on;
    server {{
        listen 80 reuseport;
        listen [::]:80 reuseport;
        root {WEB_ROOT};
    }}
}}
"""

POSTGRES = "$(ls -dv /usr/lib/postgresql/*/bin | tail -n 1)"

SSH_OPTIONS = "-F /run/ssh_config"
# Each rank reaches its own host's daemon by loopback.
STRICT_MPI_RULES = """
use tcp server * 127.0.0.0/8:*
use tcp client * 127.0.0.0/8:*
use sdp server * *:*
use sdp client * *:*
"""

JAVA = "/usr/lib/jvm/default-java/bin"
# An emulated guest has no time for the optimising compiler.
JAVA_ENVIRONMENT = (f"export PATH={JAVA}:$PATH JAVA_TOOL_OPTIONS="
                    "'-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'\n")
MPJ = "/usr/share/mpj"
MPJ_ENVIRONMENT = f"{JAVA_ENVIRONMENT}export MPJ_HOME={MPJ}; cd /tmp\n"
# Debian's jars do not find the libraries that they need.
MPJ_LIBRARIES = ":".join(f"/usr/share/java/{name}.jar" for name in (
    "log4j-1.2", "commons-codec", "commons-io"))
MPJ_CLASSES = f"{MPJ}/lib/daemon.jar:{MPJ}/lib/starter.jar:{MPJ_LIBRARIES}"
MPJ_DAEMON_PORT = 40055


def build() -> None:
    host.run("make", "-C", SOURCES)


def write(guest: Guest, path: str, text: str) -> None:
    guest.run(f"cat >{path} <<'END'\n{text}\nEND")


def start_redis(guest: Guest, launcher: str, options: str = "") -> Job:
    """It saves to /tmp/dump.rdb when told to, and loads that as it starts."""
    return guest.start(
        f"exec {launcher} redis-server --protected-mode no --save '' "
        f"--dir /tmp {options}").wait_for_output("Ready to accept connections")


def redis_benchmark(client: Guest, server: Guest, launcher: str,
                    options: str) -> dict[str, float]:
    """Return the requests a second of each command."""
    output = client.run(f"{launcher} redis-benchmark -h {server.address} "
                        f"--csv {options}").stdout
    return {name: float(rate) for name, rate in re.findall(
        r'^"(\w+)","([\d.]+)"', output, re.MULTILINE)}


def start_nginx(guest: Guest, launcher: str, reuseport: bool = True) -> Job:
    """It serves WEB_ROOT, and logs each request's worker to /tmp/nginx.log."""
    write(guest, "/tmp/nginx.conf",
          NGINX_CONF if reuseport else NGINX_CONF.replace(" reuseport", ""))
    job = guest.start(f"mkdir -p {WEB_ROOT}; rm -f /tmp/nginx.log\n"
                      f"exec {launcher} nginx -e stderr -c /tmp/nginx.conf")
    guest.wait_for_listener(80)
    return job


def wrk(client: Guest, url: str, launcher: str, options: str) -> int:
    """Return the number of requests, all of which have succeeded."""
    job = client.run(f"{launcher} wrk --timeout 60s {options} {url}")
    requests = re.search(r"(\d+) requests in", job.stdout)
    if not requests or re.search("Socket errors|Non-2xx", job.stdout):
        raise client.error(f"requests have failed:\n{job}")
    return int(requests[1])


def create_database(guest: Guest) -> None:
    guest.run("rm -rf /tmp/db\n"
              f"{POSTGRES}/initdb --no-sync --no-locale -A trust /tmp/db\n"
              "echo host all all samenet trust >>/tmp/db/pg_hba.conf",
              user=True, timeout=600)


def start_postgres(guest: Guest, launcher: str, options: str = "") -> Job:
    """It serves what create_database() has made."""
    return guest.start(
        f"exec {launcher} {POSTGRES}/postgres -D /tmp/db -F -h '*' -k /tmp "
        f"-c jit=off {options}", user=True
    ).wait_for_output("ready to accept connections")


def postgres_client(server: Guest, launcher: str, program: str) -> str:
    """Return the start of a command, such as psql or pgbench."""
    return (f"PGHOST={server.address} PGUSER=nobody PGDATABASE=postgres "
            f"{launcher} {POSTGRES}/{program}")


def name_hosts(guests: Sequence[Guest]) -> None:
    """MPI runtimes tell each other their host names."""
    names = [f"{guest.address} {guest.run('hostname').stdout}"
             for guest in guests]
    for guest in guests:
        write(guest, "/etc/hosts", "".join(names) + "127.0.0.1 localhost")


def start_mpj(guests: Sequence[Guest], launcher: str) -> None:
    """Start MPJ Express's daemons, whose ranks inherit the launcher."""
    name_hosts(guests)
    for guest in guests:
        guest.start(f"{MPJ_ENVIRONMENT}mkdir -p {MPJ}/logs\n"
                    f"exec {launcher} java -cp {MPJ_CLASSES} "
                    f"runtime.daemon.MPJDaemon {MPJ_DAEMON_PORT}")
    for guest in guests:
        guest.wait_for_listener(MPJ_DAEMON_PORT)


def mpj_ping_pong(guests: Sequence[Guest], launcher: str, rounds: int,
                  sizes: Sequence[int]) -> dict[int, int]:
    """Return the nanoseconds of a round trip, for each size."""
    write(guests[0], "/tmp/machines",
          "\n".join(guest.address for guest in guests))
    job = guests[0].run(
        f"{MPJ_ENVIRONMENT}{launcher} java -cp {MPJ_CLASSES} "
        "runtime.starter.MPJRun -np 2 -dev niodev "
        f"-cp {BUILT}:{MPJ_LIBRARIES} "
        f"PingPong {rounds} {' '.join(map(str, sizes))}", timeout=300)
    times = {int(size): int(time) for size, time in re.findall(
        r"^pingpong (\d+) (\d+)$", job.stdout, re.MULTILINE)}
    # The launcher's status says nothing of the ranks, nor does its stderr: it
    # throws if a slow daemon's heartbeat runs into that daemon's last word.
    if list(times) != list(sizes) or "Exception" in job.stdout:
        raise guests[0].error(f"a rank has failed:\n{job}")
    return times


def start_sshd(server: Guest, client: Guest, launcher: str) -> Job:
    """Let root log in with SSH_OPTIONS. One new key serves both ends."""
    key = client.run(
        "rm -f /run/key; ssh-keygen -q -t ed25519 -N '' -f /run/key\n"
        "cat /run/key").stdout
    client.run(f"echo {server.address} $(cat /run/key.pub) >/run/known_hosts")
    write(client, "/run/ssh_config", "IdentityFile /run/key\nBatchMode yes\n"
          "IdentitiesOnly yes\nUserKnownHostsFile /run/known_hosts")
    write(server, "/run/key", key)
    # Another HOME keeps the user's start-up files out of the logins.
    write(server, "/run/sshd_config", "HostKey /run/key\nSetEnv HOME=/run\n"
          "AuthorizedKeysFile /run/key.pub\nSubsystem sftp internal-sftp")
    return server.start(
        "chmod 600 /run/key; ssh-keygen -y -f /run/key >/run/key.pub\n"
        "mkdir -p /run/sshd; id sshd || useradd --system sshd\n"
        f"exec {launcher} /usr/sbin/sshd -D -e -f /run/sshd_config"
    ).wait_for_output("Server listening on 0.0.0.0")


def start_sshd_for_mpi(guests: Sequence[Guest], policy: str) -> str:
    """Let the first guest start a rank on the second. Return the launcher."""
    launcher = f"env LIBSDP_CONFIG_FILE=/tmp/rules {host.BUILD}/sdpctl run"
    name_hosts(guests)
    for guest in guests:
        write(guest, "/tmp/rules", STRICT_MPI_RULES if policy == "sdp" else "")
    start_sshd(guests[1], guests[0], launcher)
    return launcher


def mpirun(guests: Sequence[Guest], launcher: str, script: str) -> Job:
    """Start a job of Open MPI's, with a Python rank on each guest."""
    return guests[0].start(
        f"{launcher} mpirun.openmpi --allow-run-as-root "
        f"--host {','.join(guest.address for guest in guests)} "
        f"--mca plm_rsh_args '{SSH_OPTIONS}' "
        f"--launch-agent '{launcher} orted' --mca pml ob1 --mca btl tcp,self "
        f"--mca mpi_yield_when_idle 1 /usr/bin/python3 {script}")
