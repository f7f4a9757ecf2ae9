// SPDX-License-Identifier: GPL-2.0
/* This host's RDMA ports, and the network interfaces on them. */
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <string.h>

#include "../../libsdp/address.h"
#include "../sdpctl.h"
#include "fabric.h"
#include "host.h"
#include "memory.h"

#define RDMA_CLASS	"/sys/class/infiniband"
#define UPPER_PREFIX	"upper_"
#define GUID_DIGITS	16
#define GIGABIT		(1e9 / 8)

/* As /proc/net/sdp has them, and as people write them. */
static const struct {
	const char *name;
	const char *title;
} transports[] = {
	[SDP_TRANSPORT_TCP]	= { "tcp", "TCP" },
	[SDP_TRANSPORT_IB]	= { "ib", "InfiniBand" },
	[SDP_TRANSPORT_ROCE]	= { "roce", "RoCE" },
	[SDP_TRANSPORT_IWARP]	= { "iwarp", "iWARP" },
};

const char *fabric_name(enum sdp_transport transport)
{
	return transport < ARRAY_SIZE(transports) ? transports[transport].name :
						    NULL;
}

const char *fabric_title(const char *name)
{
	for (size_t i = SDP_TRANSPORT_TCP; i < ARRAY_SIZE(transports); i++)
		if (!strcmp(transports[i].name, name))
			return transports[i].title;
	return name;
}

/* Bytes a second. The line code is 8b/10b, from 8 GT/s 128b/130b, then none. */
double pcie_rate(const struct pcie_link *link)
{
	double code = link->speed < 8 ? 0.8 : link->speed < 64 ? 128. / 130 : 1;

	return link->speed * link->width * code * GIGABIT;
}

static void read_addresses(struct interface *interface)
{
	size_t length = strlen(interface->name.s);
	struct ifaddrs *all;
	struct endpoint end;

	if (getifaddrs(&all))
		return;
	/* An IPv4 address may go by a label, such as ib0:1. */
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		if (strcspn(one->ifa_name, ":") == length &&
		    text_starts_with(one->ifa_name, interface->name.s) &&
		    endpoint_from_sockaddr(&end, one->ifa_addr,
					   sizeof(struct sockaddr_in6)))
			*APPEND(interface->addresses, interface->nr_addresses) =
				end.address;
	freeifaddrs(all);
}

static void add_interface(struct port *port, const char *name)
{
	struct interface *interface;

	if (!*name || !host_has(NET_CLASS, name))
		return;
	for (size_t i = 0; i < port->nr_interfaces; i++)
		if (!strcmp(port->interfaces[i].name.s, name))
			return;
	interface = APPEND(port->interfaces, port->nr_interfaces);
	interface->name = text_format("%s", name);
	interface->folder = text_format(NET_CLASS "/%s", name);
	read_addresses(interface);
}

/* A GID and an IPoIB hardware address both end in the port's GUID. */
static struct text guid_of(const char *address)
{
	struct text guid = { "" };
	int digits = 0;

	for (size_t i = strlen(address); i-- && digits < GUID_DIGITS;)
		if (address[i] != ':')
			guid.s[digits++] = address[i];
	return guid;
}

static void find_ipoib_interfaces(struct port *port)
{
	struct text guid = guid_of(host_read(port->folder.s, "gids/0").s);
	glob_t names;

	host_list(NET_CLASS, "*", &names);
	for (size_t i = 0; i < names.gl_pathc; i++) {
		const char *name = names.gl_pathv[i];
		struct text folder = text_format(NET_CLASS "/%s", name);

		if (host_number(folder.s, "type") == ARPHRD_INFINIBAND &&
		    !strcmp(guid_of(host_read(folder.s, "address").s).s,
			    guid.s))
			add_interface(port, name);
	}
	globfree(&names);
}

static void find_ethernet_interfaces(struct port *port)
{
	struct text folder = text_format("%s/gid_attrs/ndevs", port->folder.s);
	glob_t names;

	host_list(folder.s, "*", &names);
	for (size_t i = 0; i < names.gl_pathc; i++)
		add_interface(port, host_read(folder.s, names.gl_pathv[i]).s);
	globfree(&names);

	/* Without a GID, the port's own interface is still its sibling. */
	add_interface(port, host_read(port->device_folder.s, "parent").s);
	folder = text_format("%s/device/net", port->device_folder.s);
	host_list(folder.s, "*", &names);
	for (size_t i = 0; i < names.gl_pathc && !port->nr_interfaces; i++) {
		struct text file = text_format("%s/dev_port",
					       names.gl_pathv[i]);

		if (host_number(folder.s, file.s) == port->number - 1)
			add_interface(port, names.gl_pathv[i]);
	}
	globfree(&names);
}

/* iWARP has no GID for a VLAN. */
static void find_upper_interfaces(struct port *port)
{
	glob_t names;

	host_list(port->interfaces->folder.s, UPPER_PREFIX "*", &names);
	for (size_t i = 0; i < names.gl_pathc; i++)
		add_interface(port, names.gl_pathv[i] + strlen(UPPER_PREFIX));
	globfree(&names);
}

static enum sdp_transport read_transport(const struct port *port)
{
	double type = host_number(port->device_folder.s, "node_type");
	struct text layer = host_read(port->folder.s, "link_layer");

	if (type == IBV_NODE_RNIC)
		return SDP_TRANSPORT_IWARP;
	if (type != IBV_NODE_CA)
		return SDP_TRANSPORT_NONE;
	return strcmp(layer.s, "Ethernet") ? SDP_TRANSPORT_IB :
					     SDP_TRANSPORT_ROCE;
}

/* Up to QDR, InfiniBand's nominal rate includes the 8b/10b line code. */
static double read_rate(const struct port *port)
{
	struct text text = host_read(port->folder.s, "rate");
	double rate = strtod(text.s, NULL) * GIGABIT;

	/* A software device makes its rate up, and its interface may know. */
	if (port->software) {
		rate = !port->nr_interfaces ? 0 :
		       host_number(port->interfaces->folder.s, "speed");
		return rate > 0 ? rate * GIGABIT / 1000 : 0;
	}
	if (port->transport == SDP_TRANSPORT_IB &&
	    (strstr(text.s, "SDR") || strstr(text.s, "DDR") ||
	     strstr(text.s, "QDR")))
		return rate * 0.8;
	return rate;
}

static struct pcie_link read_pcie(const struct port *port, const char *which)
{
	struct text folder = text_format("%s/device", port->device_folder.s);
	struct text speed = text_format("%s_link_speed", which);
	struct text width = text_format("%s_link_width", which);

	return (struct pcie_link){ host_number(folder.s, speed.s),
				   host_number(folder.s, width.s) };
}

static void read_port(struct port *port, const char *device, const char *number)
{
	port->device = text_format("%s", device);
	port->number = (int)strtol(number, NULL, 10);
	port->device_folder = text_format(RDMA_CLASS "/%s", device);
	port->folder = text_format(RDMA_CLASS "/%s/ports/%s", device, number);
	port->cm_folder = text_format(CM_SETTINGS "/%s/ports/%s", device,
				      number);
	port->transport = read_transport(port);
	port->software = !host_has(port->device_folder.s, "device") ||
			 host_has(port->device_folder.s, "parent");
	port->omni_path = !strcmp(host_link(port->device_folder.s,
					    "device/driver").s, "hfi1");

	if (port->transport == SDP_TRANSPORT_IB)
		find_ipoib_interfaces(port);
	else
		find_ethernet_interfaces(port);
	if (port->transport == SDP_TRANSPORT_IWARP && port->nr_interfaces)
		find_upper_interfaces(port);

	port->rate = read_rate(port);
	if (!port->software) {
		port->pcie = read_pcie(port, "current");
		port->pcie_max = read_pcie(port, "max");
	}
}

void fabric_read(struct fabric *fabric)
{
	glob_t devices, ports;

	*fabric = (struct fabric){ 0 };
	host_list(RDMA_CLASS, "*", &devices);
	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *device = devices.gl_pathv[i];

		host_list(text_format(RDMA_CLASS "/%s/ports", device).s, "*",
			  &ports);
		for (size_t j = 0; j < ports.gl_pathc; j++)
			read_port(APPEND(fabric->ports, fabric->count), device,
				  ports.gl_pathv[j]);
		globfree(&ports);
	}
	globfree(&devices);
}

void fabric_free(struct fabric *fabric)
{
	for (size_t i = 0; i < fabric->count; i++) {
		struct port *port = &fabric->ports[i];

		for (size_t j = 0; j < port->nr_interfaces; j++)
			free(port->interfaces[j].addresses);
		free(port->interfaces);
	}
	free(fabric->ports);
}

static bool has_address(const struct interface *interface,
			const struct in6_addr *address)
{
	for (size_t i = 0; i < interface->nr_addresses; i++)
		if (IN6_ARE_ADDR_EQUAL(&interface->addresses[i], address))
			return true;
	return false;
}

/* Returns the port that has a local @address, or NULL. */
const struct port *fabric_find(const struct fabric *fabric,
			       const struct in6_addr *address)
{
	for (size_t i = 0; i < fabric->count; i++)
		for (size_t j = 0; j < fabric->ports[i].nr_interfaces; j++)
			if (has_address(&fabric->ports[i].interfaces[j],
					address))
				return &fabric->ports[i];
	return NULL;
}
