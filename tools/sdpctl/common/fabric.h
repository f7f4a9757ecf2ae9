/* SPDX-License-Identifier: GPL-2.0 */
/*
 * This host's RDMA ports. They are read from sysfs, since libibverbs hides a
 * device whose user-space provider is missing, and SDP needs none.
 */
#ifndef SDPCTL_FABRIC_H
#define SDPCTL_FABRIC_H

#include <linux/sdp.h>
#include <netinet/in.h>

#include "text.h"

#define NET_CLASS	"/sys/class/net"
#define CM_SETTINGS	"/sys/kernel/config/rdma_cm"

struct interface {
	struct text name;
	struct text folder;
	struct in6_addr *addresses;	/* IPv4 is kept v4-mapped */
	size_t nr_addresses;
};

struct pcie_link {
	double speed;		/* GT/s; 0 if unknown */
	int width;
};

struct port {
	struct text device;
	int number;
	struct text device_folder, folder;
	struct text cm_folder;		/* exists only if somebody makes it */
	enum sdp_transport transport;	/* SDP_TRANSPORT_NONE: of no use */
	bool software;
	bool omni_path;			/* it passes for InfiniBand */
	double rate;		/* bytes a second, less the line code; or 0 */
	struct pcie_link pcie, pcie_max;
	struct interface *interfaces;
	size_t nr_interfaces;
};

struct fabric {
	struct port *ports;
	size_t count;
};

void fabric_read(struct fabric *fabric);
void fabric_free(struct fabric *fabric);
const struct port *fabric_find(const struct fabric *fabric,
			       const struct in6_addr *address);

const char *fabric_name(enum sdp_transport transport);
const char *fabric_title(const char *name);
double pcie_rate(const struct pcie_link *link);

#endif /* SDPCTL_FABRIC_H */
