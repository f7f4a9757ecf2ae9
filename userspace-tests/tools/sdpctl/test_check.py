# SPDX-License-Identifier: GPL-2.0
"""sdpctl check. Adapters are sysfs trees after the kernel's ABI documents."""

import ipaddress
import json
import resource
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from support.sdpctl import Tree, build
from support.tools import PROGRAMS, SDPCTL, with_module, without_module
from testbed.host import ROOT

VERSION = (ROOT / "VERSION").read_text().strip()
SLOT = "0000:3b:00.0"
PCI = f"sys/devices/pci0000:3a/{SLOT}"
PORT = "sys/class/infiniband/mlx5_0/ports/1"
IB0 = "sys/class/net/ib0"
ETH0 = "sys/class/net/eth0"
CM_PORT = "sys/kernel/config/rdma_cm/mlx5_0/ports/1"
ARP = "proc/sys/net/ipv4/conf"
SWIOTLB = "sys/kernel/debug/swiotlb"

setup_module = build


def gid(address):
    return ipaddress.IPv6Address(address).exploded


def add_adapter(tree, function=0, node_type="1: CA", vendor="0x15b3", **port):
    pci, name = f"{PCI[:-1]}{function}", f"mlx5_{function}"
    device = f"{pci}/infiniband/{name}"
    tree.write(pci, vendor=vendor, current_link_speed="8.0 GT/s PCIe",
               max_link_speed="8.0 GT/s PCIe", current_link_width=16,
               max_link_width=16)
    tree.write(device, node_type=node_type)
    tree.link(f"{device}/device", f"../../../{SLOT[:-1]}{function}")
    tree.link(f"sys/class/infiniband/{name}", f"../../{device[4:]}")
    tree.write(f"{device}/ports/1", **{
        "state": "4: ACTIVE", "phys_state": "5: LinkUp",
        "rate": "100 Gb/sec (4X EDR)", "link_layer": "InfiniBand",
        "gids/0": gid(f"fe80::248a:703:49:d75{function}"), **port})


def add_ethernet(tree, **adapter):
    add_adapter(tree, link_layer="Ethernet", **adapter)
    tree.write(ETH0, type=1, flags="0x1003", mtu=9000, operstate="up")
    tree.write(f"{PORT}/gid_attrs", **{"ndevs/0": "eth0"})


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    tree.write("proc/net", sdp="")
    tree.write("proc/sys/net/sdp", zcopy_threshold=65536, iwarp=0,
               service_port=1021, allowed_subnets="0.0.0.0/0 ::/0")
    tree.environment.update(
        LD_PRELOAD=f"{PROGRAMS}/addresses.so {PROGRAMS}/dcb.so",
        ADDRESSES="ib0=192.0.2.1 eth0:1=198.51.100.1")
    return tree


@pytest.fixture
def infiniband(tree):
    add_adapter(tree)
    tree.write(IB0, type=32, flags="0x1003", mode="connected", mtu=65520,
               address="00:00:10:29:fe:80:00:00:00:00:00:00:"
                       "24:8a:07:03:00:49:d7:50")
    return tree


@pytest.fixture
def roce(tree):
    add_ethernet(tree)
    for index, kind in (2, "IB/RoCE v1"), (3, "RoCE v2"):
        tree.write(PORT, **{f"gids/{index}": gid("::ffff:198.51.100.1"),
                            f"gid_attrs/types/{index}": kind,
                            f"gid_attrs/ndevs/{index}": "eth0"})
    return tree


def findings(report):
    """One line a finding, each of which has a fix unless all is well."""
    for each in report["findings"]:
        assert bool(each["fix"]) == (each["status"] != "ok"), each
    assert report["usable"] == all(each["status"] != "fail"
                                   for each in report["findings"])
    return ["{status} {check}: {message} | {fix} | {command}".format(**each)
            for each in report["findings"]]


def expect(tree, start, *parts, status=None):
    """Some finding starts so and has the parts. Only "fail" gives status 1."""
    status = int(start.startswith("fail")) if status is None else status
    lines = findings(tree.json("check", status))
    assert any(line.startswith(start) and all(part in line for part in parts)
               for line in lines), "\n".join(lines)


def expect_none(tree, text, status=0):
    lines = "\n".join(findings(tree.json("check", status)))
    assert text not in lines, lines


def test_healthy_infiniband(infiniband):
    for start in ("ok module", "ok zcopy: calls of 64K", "ok rules: no /etc",
                  "ok state: the port is active at 100 Gb/sec (4X EDR)",
                  "ok pcie: PCIe x16 at 8 GT/s carries 126 Gb/s",
                  "ok address: ib0 has 192.0.2.1", "ok ipoib_mode: ib0 is in"):
        expect(infiniband, start)
    expect(infiniband, "note link_layer", "is InfiniBand",
           f"mstconfig -d {SLOT} set LINK_TYPE_P1=ETH")
    result = infiniband.run("check")
    assert "\nmlx5_0 port 1\n" in result.stdout and not result.stderr
    assert "\nSDP can work on this host" in result.stdout
    assert max(map(len, result.stdout.splitlines())) < 80


def test_healthy_roce(roce):
    expect(roce, "note link_layer", "Ethernet, with RoCE", "LINK_TYPE_P1=IB")
    expect(roce, "ok gid: eth0 has 198.51.100.1, with a RoCE v2 GID")
    expect(roce, "ok mtu", "4096 bytes")


@pytest.mark.parametrize("folder, files, finding", [
    (PORT, {"state": "2: INIT"}, ("fail subnet_manager", "opensm")),
    (PORT, {"state": "1: DOWN", "phys_state": "2: Polling"},
     ("fail state", "cable")),
    (PORT, {"state": "1: DOWN", "phys_state": "3: Disabled"},
     ("fail state", "ibportstate")),
    (IB0, {"mode": "datagram", "mtu": 2044},
     ("note ipoib_mode", "echo connected >/sys/class/net/ib0/mode")),
    (IB0, {"mode": "datagram", "mtu": 2044}, ("note mtu", "2048", "mtu=5")),
    (IB0, {"carrier": 0}, ("fail address: ib0 has no carrier", "broadcast")),
    (IB0, {"flags": "0x1002"}, ("fail address", "ip link set ib0 up")),
    (IB0, {"address": ":".join(["01"] * 20)},
     ("fail address", "modprobe ib_ipoib")),
    (PCI, {"current_link_width": 8},
     ("warn pcie", "only 63.0 Gb/s of the link's 100", "gives x16 at 8 GT/s")),
    (PCI, {"current_link_speed": "2.5 GT/s PCIe"}, ("warn pcie", "32.0 Gb/s")),
    (PORT, {"rate": "200 Gb/sec (4X HDR)"}, ("warn pcie", "faster adapter")),
    (f"{PORT}/../..", {"node_type": "7: unspecified"}, ("fail link_layer",)),
    ("proc/sys/net/sdp", {"zcopy_threshold": 0}, ("note zcopy", "is off")),
    ("proc/sys/net/sdp", {"allowed_subnets": ""}, ("fail subnets",)),
    ("etc", {"libsdp.conf": "use sdp server * *:*\r\n"},
     ("ok rules", "has 1 rule ")),
    ("etc", {"libsdp.conf": "#\nuse rdma"},
     ("warn rules", "libsdp.conf:2: expected tcp, sdp or both")),
    ("etc", {"libsdp.conf/x": ""}, ("warn rules", "Is a directory")),
])
def test_infiniband_findings(infiniband, folder, files, finding):
    infiniband.write(folder, **files)
    expect(infiniband, *finding)


@pytest.mark.parametrize("folder, files, finding", [
    (ETH0, {"mtu": 1500}, ("warn mtu", "1024 bytes", "set eth0 mtu 4200")),
    (ETH0, {"mtu": 4191}, ("warn mtu", "2048 bytes")),
    (ETH0, {"flags": "0x9"}, ("fail address", "an Ethernet interface")),
    (PORT, {"gids/3": gid("::")}, ("warn gid", "only a RoCE v1")),
    (PORT, {"gids/2": gid("::"), "gids/3": gid("::")}, ("fail address",)),
    (PORT, {"state": "1: DOWN", "phys_state": "3: Disabled"},
     ("fail state", "ip link set eth0 up")),
    (CM_PORT, {"default_roce_mode": "IB/RoCE v1"},
     ("warn gid", "echo RoCE v2 >")),
    (ETH0, {"carrier": 0}, ("fail address: eth0 has no carrier", "cable")),
])
def test_roce_findings(roce, folder, files, finding):
    roce.write(folder, **files)
    expect(roce, *finding)


def test_line_code_is_no_shortfall(infiniband):
    """QDR's 40 Gb/s hold 32 of data, and so do eight lanes of PCIe 2."""
    infiniband.write(PORT, rate="40 Gb/sec (4X QDR)")
    infiniband.write(PCI, current_link_speed="5.0 GT/s PCIe",
                     current_link_width=8)
    expect(infiniband, "ok pcie")


def test_virtual_function(infiniband):
    infiniband.write(PCI, current_link_speed="Unknown", current_link_width=0,
                     **{"physfn/vendor": "0x15b3"})
    text = infiniband.run("check").stdout
    assert "PCIe" not in text and "mstconfig" not in text


@pytest.mark.parametrize("addresses, start", [
    ("ib01=192.0.2.1", "fail address"), ("ib0=fe80::1", "warn address")])
def test_no_address(infiniband, addresses, start):
    infiniband.environment["ADDRESSES"] = addresses
    expect(infiniband, start, "ip address add ADDRESS/PREFIX dev ib0")


def test_one_good_port_is_enough(infiniband):
    add_adapter(infiniband, 1, state="1: DOWN")
    expect(infiniband, "warn state: the port is down")
    expect(infiniband, "note link_layer", "3b:00.1 set LINK_TYPE_P2=ETH")


def test_adapter_that_is_not_on_pci(infiniband):
    for name in "vendor", "current_link_speed":
        (infiniband.root / PCI / name).unlink()
    expect(infiniband, "ok state: the port is active at 100 Gb/sec")
    expect_none(infiniband, "software")


def test_omni_path(infiniband):
    infiniband.write(PCI, vendor="0x8086")
    infiniband.link(f"{PCI}/driver", "../../../bus/pci/drivers/hfi1")
    infiniband.write(PORT, state="2: INIT")
    infiniband.write(IB0, mode="datagram", mtu=2044)
    expect(infiniband, "fail subnet_manager", "enable --now opafm")
    expect(infiniband, "ok link_layer", "Omni-Path", status=1)
    expect_none(infiniband, "opensm", 1)


def test_bond_of_two_adapters(infiniband):
    add_adapter(infiniband, 1)
    address = (infiniband.root / IB0 / "address").read_text().strip()
    infiniband.write("sys/class/net/ib1", type=32, flags="0x1803",
                     address=address[:-1] + "1")
    infiniband.write("sys/class/net/team", type=32, flags="0x1403",
                     address=address)
    for name, state in ("ib0", "active"), ("ib1", "backup"):
        infiniband.write(f"sys/class/net/{name}/bonding_slave", state=state)
        infiniband.link(f"sys/class/net/{name}/master", "../team")
    infiniband.environment["ADDRESSES"] = "team=192.0.2.1"
    expect(infiniband, "ok address: ib1 is a standby of team")
    expect_none(infiniband, "ip address add")
    # A standby does not make the host usable.
    infiniband.environment["ADDRESSES"] = ""
    expect(infiniband, "fail address: team has no", "PREFIX dev team")
    shutil.rmtree(infiniband.root / "sys/class/net/team")
    infiniband.write(f"{IB0}/bonding_slave", state="backup")
    expect(infiniband, "fail address: every RDMA port is a standby")


def test_roce_version_that_is_not_shown(roce):
    expect(roce, "note gid", "mkdir /sys/kernel/config/rdma_cm/mlx5_0")
    roce.write(CM_PORT, default_roce_mode="RoCE v2")
    expect_none(roce, "note gid")


@pytest.mark.parametrize("settings, start", [
    ({}, "warn"),
    ({"all/arp_ignore": 1}, "warn"),
    ({"all/arp_announce": 2}, "warn"),
    ({"ib0/arp_ignore": 1, "ib0/arp_announce": 2}, "warn"),
    ({"all/arp_ignore": 1, "all/arp_announce": 2, "ib1/arp_ignore": 3},
     "warn"),
    ({"all/arp_ignore": 1, "all/arp_announce": 2}, "ok"),
    ({"ib1/arp_ignore": 2, "all/arp_announce": 2}, "ok"),
])
def test_two_interfaces_in_a_subnet(infiniband, settings, start):
    infiniband.environment["ADDRESSES"] = "ib0=192.0.2.1 ib1:a=192.0.2.2"
    infiniband.write(ARP, **settings)
    expect(infiniband, f"{start} arp: ib1 is in the subnet of ib0")


@pytest.mark.parametrize("addresses", [
    "ib0=192.0.2.1 ib0:1=192.0.2.2", "ib0=192.0.2.1 ib1=192.0.3.1",
    "ib0=2001:db8::1 ib1=2001:db8::2"])
def test_arp_does_not_matter(infiniband, addresses):
    infiniband.environment["ADDRESSES"] = addresses
    expect_none(infiniband, " arp:")


@pytest.mark.parametrize("files, message", [
    ({"proc/cmdline": "x" * 600 + " swiotlb=force"}, "limit the number"),
    ({"dev/tdx_guest": ""}, "limit the number"),
    ({"proc/cmdline": "swiotlb=32768,force ro",
      f"{SWIOTLB}/io_tlb_nslabs": 32768}, "64M of bounce buffers, which "
                                          "allow 227 links"),
    ({f"{SWIOTLB}/io_tlb_nslabs": 1000, f"{SWIOTLB}/io_tlb_used": 900}, "90%"),
])
def test_bounce_buffers(infiniband, files, message):
    infiniband.write("", **files)
    expect(infiniband, "warn swiotlb", message)


def test_idle_bounce_buffers(infiniband):
    infiniband.write("proc", cmdline="swiotlb=noforce iommu=force")
    infiniband.write(SWIOTLB, io_tlb_nslabs=32768, io_tlb_used=2)
    expect_none(infiniband, "swiotlb")


@pytest.mark.parametrize("priorities, tos, finding", [
    (0, 0, ("note pfc: eth0 has no priority flow control",)),
    (0x28, 0, ("note pfc", "only for 3, 5", "echo 96 >/" + CM_PORT)),
    (0x28, 106, ("ok pfc", "for 3, 5")),
])
def test_priority_flow_control(roce, priorities, tos, finding):
    expect_none(roce, " pfc:")
    roce.environment["PFC"] = f"eth0={priorities}"
    roce.write(CM_PORT, default_roce_tos=tos)
    expect(roce, *finding)


def test_priority_flow_control_under_a_bond(roce):
    roce.write(ETH0, bonding="", lower_eth1="", lower_eth2="")
    roce.environment["PFC"] = "eth1=1 eth2=0"
    expect(roce, "ok pfc: eth1")
    expect(roce, "note pfc: eth2 has no")


def test_iwarp_on_a_vlan(tree):
    add_ethernet(tree, node_type="4: RNIC", vendor="0x1425")
    tree.write("sys/class/net/eth0.5", flags="0x1003")
    tree.link(f"{ETH0}/upper_eth0.5", "../eth0.5")
    tree.environment["ADDRESSES"] = "eth0.5=2001:db8::1"
    expect(tree, "fail iwarp: iWARP is off", "sysctl -w net.sdp.iwarp=1")
    tree.write("proc/sys/net/sdp", iwarp=1, service_port=900)
    expect(tree, "ok link_layer", "iWARP")
    expect(tree, "note iwarp", "must admit TCP port 900")
    expect(tree, "ok address: eth0.5 has 2001:db8::1")


def test_no_device(tree):
    tree.write("sys/class/net/br0", type=1, operstate="up")
    tree.write("sys/class/net/eno1", type=1, operstate="down", device="")
    tree.write("sys/class/net/eno2", type=1, operstate="up", device="")
    expect(tree, "fail device", "rdma link add rxe0 type rxe netdev eno2")
    tree.write(f"sys/bus/pci/devices/{SLOT}", vendor="0x15b3",
               **{"class": "0x020700"})
    expect(tree, "fail device", SLOT, "modprobe mlx5_ib")


def test_no_module(infiniband):
    shutil.rmtree(infiniband.root / "proc")
    expect(infiniband, "fail module", "modprobe ib_sdp")
    assert "ib_sdp is not loaded" in infiniband.run("check", 1).stderr


@pytest.mark.parametrize("files, finding", [
    ({"version": VERSION}, f"ok module: ib_sdp {VERSION} is loaded"),
    ({"version": "9.0.0"}, "warn module: ib_sdp 9.0.0 is loaded, but"),
    ({}, f"warn module: ib_sdp 0.1 is loaded, but sdpctl is {VERSION}"),
])
def test_version_of_the_module(infiniband, files, finding):
    infiniband.write("sys/module/ib_sdp", initstate="live", **files)
    expect(infiniband, finding)


def test_chosen_rule_file(infiniband):
    infiniband.write("", rules=b"\x1b[2J\xff")
    infiniband.environment["LIBSDP_CONFIG_FILE"] = infiniband.root / "rules"
    assert r'"\x1b[2J\xff"' in infiniband.run("check").stdout
    (infiniband.root / "rules").unlink()
    expect(infiniband, "warn rules", "No such file")


def test_rule_file_that_leads_nowhere(infiniband):
    infiniband.write("etc", other="")
    (infiniband.root / "etc/libsdp.conf").symlink_to("gone")
    expect(infiniband, "warn rules", "No such file")


def test_little_locked_memory(infiniband):
    output = subprocess.check_output(
        [SDPCTL, "check", "--json"], env=infiniband.environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK,
                                              (32768, 32768)))
    assert any(line.startswith("warn memlock") and "to 32K" in line
               for line in findings(json.loads(output)))


def check(guest, arguments=""):
    job = guest.run(f"{SDPCTL} check --json {arguments}", check=False)
    report = json.loads(job.stdout)
    assert job.status == (not report["usable"])
    return findings(report)


@without_module
def test_soft_roce_command_works(guest):
    command = check(guest)[-1].rpartition(" | ")[2]
    guest.run(command)
    try:
        assert any(line.startswith(f"ok gid: eth0 has {guest.address},")
                   for line in check(guest))
    finally:
        guest.run("rdma link delete rxe0")


def expect_of(guest, arguments, *starts):
    """The last findings start so. Returns them."""
    lines = check(guest, arguments)[-len(starts):]
    assert [line[:len(start)] for line, start in zip(lines, starts)] == list(
        starts), "\n".join(lines)
    return lines


@contextmanager
def firewall(guest, *rules):
    guest.run("nft add table inet check\nnft add chain inet check input "
              "'{ type filter hook input priority 0; }'\n" + "\n".join(
                  f"nft add rule inet check input {rule}" for rule in rules))
    try:
        yield
    finally:
        guest.run("nft delete table inet check")


def serve_once(guest, port, launcher=f"{SDPCTL} run"):
    guest.start(f"{launcher} socat -u TCP-LISTEN:{port},reuseaddr /dev/null")
    guest.wait_for_listener(port)


@with_module
def test_this_host(guest):
    lines = "\n".join(check(guest))
    assert f"ok module: ib_sdp {VERSION} is loaded" in lines
    assert "ok service: the module takes requests for links on port 1021" in (
        lines)


@with_module
@pytest.mark.slow
@pytest.mark.spoils_guest
def test_arp_command_works(guest):
    guest.run("ip link add rival up type veth\n"
              "ip address add 192.0.2.99/24 dev rival")
    [warning] = [line for line in check(guest) if " arp: " in line]
    assert warning.startswith("warn arp: rival is in the subnet of eth0")
    guest.run(warning.rpartition(" | ")[2])
    assert any(line.startswith("ok arp") for line in check(guest))


@pytest.mark.configs("6.12-ib", bounce=True)
def test_forced_bounce_buffers(guest):
    assert any(line.startswith("warn swiotlb") and "allow 227 links" in line
               for line in check(guest))


@with_module
@pytest.mark.slow
def test_service_port_in_use(guest):
    guest.start(f"exec ucmatose -P ib -p 900 -b {guest.address}")
    guest.wait_for("rdma resource show cm_id | grep -q LISTEN.*ucmatose")
    guest.set_sysctl("net.sdp.service_port", 900)
    # The IPv6 address still serves.
    assert any(line.startswith(
        f"warn service: port 900 of {guest.address} is in use")
        for line in check(guest))


@with_module
def test_peer(pair):
    server, client = pair
    serve_once(server, 7000)
    serve_once(server, 7001, launcher="")
    before = server.stats()

    expect_of(client, f"{server.address} -p 7000",
              "note firewall: a firewall must admit TCP port 7000, and UDP "
              "port 4791", "ok tcp: TCP connects to port 7000",
              "ok peer: SDP connects to port 7000, by RoCE through rxe0",
              f"ok peer_version: ib_sdp {VERSION} runs on {server.address}")
    expect_of(client, f"{server.address} -p 7001", "ok tcp",
              "fail peer: there is no RDMA link, as the server does not "
              "listen for SDP")
    expect_of(client, f"{server.address} -p 7002",
              "fail tcp: TCP port 7002 refuses", "fail peer: no link was")
    expect_of(client, server.address, "warn tcp: TCP port 18527", "warn peer")
    server.start(f"{SDPCTL} bench --server").wait_for_output("listening")
    # The ports that it has named are enough.
    with firewall(server, "tcp dport != 18527 drop"):
        expect_of(client, server.address, "ok tcp",
                  "ok peer: SDP connects, and 16.0 KiB come back",
                  "ok peer_version")
    moved = server.stats() - before
    assert moved["passive_opens"] == 2
    assert min(moved.total("rx"), moved.total("tx")) >= 16384


@with_module
@pytest.mark.slow
def test_firewall_on_tcp_or_on_rdma(pair):
    server, client = pair
    serve_once(server, 7000)
    with firewall(server, "tcp dport 7000 drop"):
        expect_of(client, f"{server.address} -p 7000",
                  "fail tcp: TCP port 7000: no answer", "fail peer: no link")
    client.set_sysctl("net.sdp.connect_timeout_ms", 2000)
    with firewall(server, "udp dport 4791 drop"):
        _, link = expect_of(
            client, f"{server.address} -p 7000", "ok tcp",
            "fail peer: there is no RDMA link, as the peer did not answer")
    assert "admit UDP port 4791" in link


@with_module
@pytest.mark.slow
def test_client_that_is_not_allowed(pair):
    server, client = pair
    server.set_sysctl("net.sdp.allowed_subnets", "198.51.100.0/24")
    serve_once(server, 7000)
    _, link = expect_of(client, f"{server.address} -p 7000", "ok tcp",
                        "fail peer: there is no RDMA link, as the server does "
                        "not allow")
    assert "net.sdp.allowed_subnets" in link


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_peer_by_iwarp(guest):
    serve_once(guest, 7000)
    expect_of(guest, f"{guest.address} -p 7000",
              "note firewall: a firewall must admit TCP port 7000, and TCP "
              "port 1021", "ok tcp",
              "ok peer: SDP connects to port 7000, by iWARP",
              "ok peer_version")
    guest.set_sysctl("net.sdp.iwarp", 0)
    expect_of(guest, "", "fail iwarp: iWARP is off")
