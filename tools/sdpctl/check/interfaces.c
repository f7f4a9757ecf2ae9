// SPDX-License-Identifier: GPL-2.0
/* Checks of a port's network interfaces: addresses, GIDs, MTU and IPoIB. */
#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

#include "../../libsdp/address.h"
#include "../common/fabric.h"
#include "../common/host.h"
#include "check.h"

/* What the kernel takes from Ethernet's MTU before it picks RDMA's. */
#define ROCE_HEADERS	96
#define LEAST_RDMA_MTU	256
#define FULL_RDMA_MTU	4096
#define IPOIB_HEADER	4

/* The newest kind of RoCE that an address has a GID for. */
enum gid { NO_GID, ROCE_V1, ROCE_V2 };

static enum gid find_gid(const struct port *port,
			 const struct in6_addr *address)
{
	struct text gids = text_format("%s/gids", port->folder.s);
	struct text types = text_format("%s/gid_attrs/types", port->folder.s);
	enum gid best = NO_GID;
	struct in6_addr gid;
	glob_t names;

	host_list(gids.s, "*", &names);
	for (size_t i = 0; i < names.gl_pathc && best != ROCE_V2; i++) {
		const char *index = names.gl_pathv[i];
		struct text text = host_read(gids.s, index);

		if (inet_pton(AF_INET6, text.s, &gid) == 1 &&
		    IN6_ARE_ADDR_EQUAL(&gid, address))
			best = strstr(host_read(types.s, index).s, "v2") ?
			       ROCE_V2 : ROCE_V1;
	}
	globfree(&names);
	return best;
}

/* Returns true if RoCE can use the address. */
static bool check_gid(struct report *report, const struct port *port,
		      const char *name, const struct in6_addr *address)
{
	struct address_text text = address_format(address);
	enum gid gid = find_gid(port, address);

	report->check = "gid";
	report_add(report, gid == ROCE_V2 ? OK : WARN, "%s has %s, with %s",
		   name, text.text, gid == ROCE_V2 ? "a RoCE v2 GID" :
		   gid == ROCE_V1 ? "only a RoCE v1 GID" : "no GID");
	if (gid == ROCE_V1)
		report_fix(report,
			   "v1 crosses no router and cannot talk to v2: use v1 at both ends, or a newer adapter");
	if (gid == NO_GID)
		report_fix(report,
			   "the GID table may be full; remove unused addresses, and add this one again");
	return gid != NO_GID;
}

static bool has_gid_of_type(const struct port *port, const char *version)
{
	struct text types = text_format("%s/gid_attrs/types", port->folder.s);
	bool found = false;
	glob_t names;

	host_list(types.s, "*", &names);
	for (size_t i = 0; i < names.gl_pathc && !found; i++)
		found = strstr(host_read(types.s, names.gl_pathv[i]).s,
			       version);
	globfree(&names);
	return found;
}

/* The setting outlives its folder, and making one would change the host. */
static void check_roce_mode(struct report *report, const struct port *port)
{
	struct text mode = host_read(port->cm_folder.s, "default_roce_mode");

	report->check = "gid";
	if (strstr(mode.s, "v1")) {
		report_add(report, WARN, "connections are set to use RoCE v1");
		report_fix(report, "use v2, unless the peers have only v1");
		report_command(report, "echo RoCE v2 >%s/default_roce_mode",
			       port->cm_folder.s);
	} else if (!*mode.s && has_gid_of_type(port, "v1") &&
		   has_gid_of_type(port, "v2")) {
		report_add(report, NOTE,
			   "connections use RoCE v2, unless that has been changed");
		report_fix(report,
			   "to see the setting, do this and check again");
		report_command(report, "mkdir " CM_SETTINGS "/%s",
			       port->device.s);
	}
}

static void check_roce_mtu(struct report *report,
			   const struct interface *interface)
{
	int mtu = (int)host_number(interface->folder.s, "mtu");
	int payload = FULL_RDMA_MTU;

	while (payload > LEAST_RDMA_MTU && payload > mtu - ROCE_HEADERS)
		payload /= 2;
	report->check = "mtu";
	report_add(report, payload == FULL_RDMA_MTU ? OK : WARN,
		   "%s has an MTU of %d, for RDMA packets of %d bytes",
		   interface->name.s, mtu, payload);
	if (payload == FULL_RDMA_MTU)
		return;
	report_fix(report,
		   "%d is faster; raise the MTU on the switches first, and then on all hosts",
		   FULL_RDMA_MTU);
	report_command(report, "ip link set %s mtu 4200", interface->name.s);
}

/* In datagram mode, IPoIB's MTU shows the partition's. */
static void check_ipoib(struct report *report, const struct port *port,
			const struct interface *interface)
{
	struct text mode = host_read(interface->folder.s, "mode");
	int mtu = (int)host_number(interface->folder.s, "mtu");
	const char *name = interface->name.s;

	report->check = "ipoib_mode";
	if (!strcmp(mode.s, "connected")) {
		report_add(report, OK, "%s is in connected mode, with MTU %d",
			   name, mtu);
		return;
	}
	report_add(report, NOTE, "%s is in datagram mode, with MTU %d", name,
		   mtu);
	report_fix(report,
		   "SDP is as fast in either mode. TCP on adapters before ConnectX-4 gains from this");
	report_command(report, "echo connected >%s/mode", interface->folder.s);

	report->check = "mtu";
	if (mtu + IPOIB_HEADER >= FULL_RDMA_MTU || port->omni_path)
		return;
	report_add(report, NOTE, "the partition's MTU seems to be %d",
		   mtu + IPOIB_HEADER);
	report_fix(report,
		   "if all its ports can take %d, put mtu=5 into opensm's partitions.conf",
		   FULL_RDMA_MTU);
}

/* Returns true if SDP can use one of its addresses. */
static bool check_addresses(struct report *report, const struct port *port,
			    const struct interface *interface)
{
	const char *name = interface->name.s;
	bool usable = false;

	for (size_t i = 0; i < interface->nr_addresses; i++) {
		const struct in6_addr *address = &interface->addresses[i];

		if (IN6_IS_ADDR_LINKLOCAL(address))
			continue;
		if (port->transport == SDP_TRANSPORT_ROCE) {
			usable |= check_gid(report, port, name, address);
			continue;
		}
		report->check = "address";
		report_add(report, OK, "%s has %s", name,
			   address_format(address).text);
		usable = true;
	}
	return usable;
}

static bool has_flag(const struct interface *interface, int flag)
{
	return (int)host_number(interface->folder.s, "flags") & flag;
}

static bool lacks_carrier(const struct interface *interface)
{
	return !strcmp(host_read(interface->folder.s, "carrier").s, "0");
}

/* Returns true if SDP can use the interface. */
static bool check_interface(struct report *report, const struct port *port,
			    const struct interface *interface)
{
	if (!has_flag(interface, IFF_UP) || has_flag(interface, IFF_LOOPBACK) ||
	    lacks_carrier(interface) ||
	    !check_addresses(report, port, interface))
		return false;
	if (port->transport == SDP_TRANSPORT_ROCE)
		check_roce_mtu(report, interface);
	if (port->transport == SDP_TRANSPORT_IB &&
	    host_has(interface->folder.s, "mode"))
		check_ipoib(report, port, interface);
	check_arp(report, interface);
	return true;
}

static bool has_link_local(const struct interface *interface)
{
	for (size_t i = 0; i < interface->nr_addresses; i++)
		if (IN6_IS_ADDR_LINKLOCAL(&interface->addresses[i]))
			return true;
	return false;
}

/* The name of its bond, or nothing. */
static struct text bond_of(const struct interface *interface)
{
	if (!host_has(interface->folder.s, "bonding_slave"))
		return (struct text){ "" };
	return host_link(interface->folder.s, "master");
}

static bool is_standby(const struct interface *interface)
{
	return !strcmp(host_read(interface->folder.s, "bonding_slave/state").s,
		       "backup");
}

static void explain_unusable(struct report *report, const struct port *port)
{
	const struct interface *interface = port->interfaces;
	bool link_local = has_link_local(interface);
	struct text bond = bond_of(interface);
	const char *name = interface->name.s;

	if (has_flag(interface, IFF_LOOPBACK)) {
		report_add(report, FAIL, "the device is on %s", name);
		report_fix(report, "add it on an Ethernet interface instead");
	} else if (!has_flag(interface, IFF_UP)) {
		report_add(report, FAIL, "%s is down", name);
		report_fix(report, "bring it up");
		report_command(report, "ip link set %s up", name);
	} else if (lacks_carrier(interface)) {
		report_add(report, FAIL, "%s has no carrier", name);
		if (port->transport == SDP_TRANSPORT_IB)
			report_fix(report,
				   "it has not joined its broadcast group; see dmesg, and compare the partition's key, rate and MTU with the port's");
		else
			report_fix(report, "check the cable and the switch");
	} else {
		if (*bond.s)
			name = bond.s;
		report_add(report, link_local ? WARN : FAIL,
			   "%s has no usable IP address%s", name,
			   link_local ? " but a link-local one" : "");
		report_fix(report, "give it one in the subnet of its peers");
		report_command(report, "ip address add ADDRESS/PREFIX dev %s",
			       name);
	}
}

bool check_interfaces(struct report *report, const struct port *port)
{
	bool usable = false;

	for (size_t i = 0; i < port->nr_interfaces; i++) {
		usable |= check_interface(report, port, &port->interfaces[i]);
		if (port->transport == SDP_TRANSPORT_ROCE)
			check_pfc(report, port, &port->interfaces[i]);
	}
	if (port->transport == SDP_TRANSPORT_ROCE)
		check_roce_mode(report, port);
	if (usable)
		return true;

	report->check = "address";
	if (port->nr_interfaces && is_standby(port->interfaces) &&
	    !lacks_carrier(port->interfaces)) {
		report_add(report, OK, "%s is a standby of %s",
			   port->interfaces->name.s,
			   bond_of(port->interfaces).s);
		return false;
	}
	if (port->nr_interfaces) {
		explain_unusable(report, port);
	} else if (port->transport == SDP_TRANSPORT_IB) {
		report_add(report, FAIL, "the port has no IPoIB interface");
		report_fix(report, "SDP finds peers by their IPoIB addresses");
		report_command(report, "modprobe ib_ipoib");
	} else {
		report_add(report, FAIL, "the port has no network interface");
		report_fix(report, "use the network namespace that has it");
	}
	return true;
}
