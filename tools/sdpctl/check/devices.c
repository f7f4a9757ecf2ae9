// SPDX-License-Identifier: GPL-2.0
/* Checks of the RDMA devices and their ports. */
#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <string.h>

#include "../common/fabric.h"
#include "../common/host.h"
#include "check.h"

#define PCI_DEVICES		"/sys/bus/pci/devices"
#define PCI_VENDOR_MELLANOX	0x15b3
#define PCI_BASE_CLASS_NETWORK	0x02
#define PCI_CLASS_INFINIBAND	0x0207
#define PCI_CLASS_SERIAL_IB	0x0c06
#define PHYS_STATE_DISABLED	3

static bool is_mellanox(const char *folder)
{
	return host_number(folder, "vendor") == PCI_VENDOR_MELLANOX;
}

static bool is_adapter(const char *folder)
{
	int class = (int)host_number(folder, "class") >> 8;

	return class == PCI_CLASS_INFINIBAND || class == PCI_CLASS_SERIAL_IB ||
	       (class >> 8 == PCI_BASE_CLASS_NETWORK && is_mellanox(folder));
}

static bool is_live_ethernet(const char *folder)
{
	return host_number(folder, "type") == ARPHRD_ETHER &&
	       !strcmp(host_read(folder, "operstate").s, "up");
}

static bool is_live_card(const char *folder)
{
	return is_live_ethernet(folder) && host_has(folder, "device");
}

/* The name of the first entry of @parent that passes @test, or nothing. */
static struct text find_first(const char *parent, bool (*test)(const char *))
{
	struct text name = { "" };
	glob_t names;

	host_list(parent, "*", &names);
	for (size_t i = 0; i < names.gl_pathc && !*name.s; i++)
		if (test(text_format("%s/%s", parent, names.gl_pathv[i]).s))
			name = text_format("%s", names.gl_pathv[i]);
	globfree(&names);
	return name;
}

static void suggest_driver(struct report *report, const char *adapter)
{
	struct text folder = text_format(PCI_DEVICES "/%s", adapter);
	bool old = !strcmp(host_link(folder.s, "driver").s, "mlx4_core");

	report_add(report, FAIL, "the adapter at %s has no RDMA driver",
		   adapter);
	report_fix(report, "load its driver, and see dmesg if that fails");
	if (is_mellanox(folder.s))
		report_command(report, "modprobe mlx%d_ib", old ? 4 : 5);
}

static void suggest_soft_roce(struct report *report)
{
	struct text name = find_first(NET_CLASS, is_live_card);

	if (!*name.s)
		name = find_first(NET_CLASS, is_live_ethernet);
	report_add(report, FAIL, "there is no RDMA device");
	report_fix(report,
		   "without an adapter, use soft-RoCE. It runs on any Ethernet, but is slower than TCP");
	report_command(report,
		       "modprobe rdma_rxe && rdma link add rxe0 type rxe netdev %s",
		       *name.s ? name.s : "eth0");
}

/* Since ConnectX-4, each port is a PCI function, and calls itself port 1. */
static void suggest_link_type(struct report *report, const struct port *port)
{
	struct text address = host_link(port->device_folder.s, "device");
	const char *function = strrchr(address.s, '.');
	bool ib = port->transport == SDP_TRANSPORT_IB;

	report_fix(report,
		   "if the port is dual-mode, this and a reboot switch it to %s",
		   ib ? "Ethernet" : "InfiniBand");
	report_command(report, "mstconfig -d %s set LINK_TYPE_P%ld=%s",
		       address.s, port->number +
		       (function ? strtol(function + 1, NULL, 10) : 0),
		       ib ? "ETH" : "IB");
}

static void check_link_layer(struct report *report, const struct port *port)
{
	struct text pci = text_format("%s/device", port->device_folder.s);
	bool ib = port->transport == SDP_TRANSPORT_IB;
	const char *title = port->omni_path ? "Omni-Path" :
			    fabric_title(fabric_name(port->transport));
	struct text layer = text_format("the link layer is %s%s",
					ib ? "" : "Ethernet, with ", title);

	report->check = "link_layer";
	if (port->software) {
		report_add(report, NOTE, "%s in software", layer.s);
		report_fix(report,
			   "it is good for trying SDP, but slower than TCP");
	} else if (is_mellanox(pci.s) && !host_has(pci.s, "physfn")) {
		report_add(report, NOTE, "%s", layer.s);
		suggest_link_type(report, port);
	} else {
		report_add(report, OK, "%s", layer.s);
	}
}

static void explain_down(struct report *report, const struct port *port)
{
	bool disabled = host_number(port->folder.s, "phys_state") ==
			PHYS_STATE_DISABLED;

	report_add(report, FAIL, "the port is down");
	if (port->transport != SDP_TRANSPORT_IB && port->nr_interfaces) {
		report_fix(report, "check the cable, and bring the link up");
		report_command(report, "ip link set %s up",
			       port->interfaces->name.s);
	} else if (disabled) {
		report_fix(report, "it has been disabled; see ibportstate(8)");
	} else {
		report_fix(report,
			   "check the cable, and that the other end is up and has the same link layer");
	}
}

/* Returns true if the link is up, so that its rate means something. */
static bool check_state(struct report *report, const struct port *port)
{
	const char *manager = port->omni_path ? "opafm" : "opensm";
	int state = (int)host_number(port->folder.s, "state");

	report->check = "state";
	if (state == IBV_PORT_ACTIVE || state == IBV_PORT_ACTIVE_DEFER) {
		report_add(report, OK, "the port is active%s%s",
			   port->software ? "" : " at ", port->software ? "" :
			   host_read(port->folder.s, "rate").s);
		return true;
	}
	if (port->transport != SDP_TRANSPORT_IB ||
	    (state != IBV_PORT_INIT && state != IBV_PORT_ARMED)) {
		explain_down(report, port);
		return false;
	}
	report->check = "subnet_manager";
	report_add(report, FAIL, "no subnet manager has set the port up");
	report_fix(report, "run one on a switch, or %s on one host", manager);
	report_command(report, "systemctl enable --now %s", manager);
	return true;
}

static struct text pcie_text(const struct pcie_link *link)
{
	return text_format("x%d at %g GT/s", link->width, link->speed);
}

static void check_pcie(struct report *report, const struct port *port)
{
	double rate = pcie_rate(&port->pcie);

	report->check = "pcie";
	if (rate <= 0)
		return;
	if (rate >= port->rate) {
		report_add(report, OK, "PCIe %s carries %s, which is enough",
			   pcie_text(&port->pcie).s, text_bandwidth(rate).s);
		return;
	}
	report_add(report, WARN, "PCIe %s carries only %s of the link's %s",
		   pcie_text(&port->pcie).s, text_bandwidth(rate).s,
		   text_bandwidth(port->rate).s);
	if (pcie_rate(&port->pcie_max) > rate)
		report_fix(report, "move the adapter to a slot that gives %s",
			   pcie_text(&port->pcie_max).s);
	else
		report_fix(report, "only a faster adapter can fill this link");
}

/* Returns true if SDP can use the port. */
static bool check_port(struct report *report, const struct port *port)
{
	size_t first = report->count;

	report->subject = text_format("%s port %d", port->device.s,
				      port->number);
	if (port->transport == SDP_TRANSPORT_NONE) {
		report->check = "link_layer";
		report_add(report, FAIL, "not InfiniBand, RoCE or iWARP");
		report_fix(report, "use another device, or soft-RoCE");
		return false;
	}
	check_link_layer(report, port);
	if (check_state(report, port)) {
		check_pcie(report, port);
		if (!check_interfaces(report, port))
			return false;
	}
	if (port->transport == SDP_TRANSPORT_IWARP)
		check_iwarp(report);
	if (!report_failure(report, first))
		check_service(report, port);
	return !report_failure(report, first);
}

void check_devices(struct report *report)
{
	size_t first = report->count;
	struct fabric fabric;
	bool usable = false;

	fabric_read(&fabric);
	if (!fabric.count) {
		struct text adapter = find_first(PCI_DEVICES, is_adapter);

		report->check = "device";
		if (*adapter.s)
			suggest_driver(report, adapter.s);
		else
			suggest_soft_roce(report);
	}
	for (size_t i = 0; i < fabric.count; i++)
		usable |= check_port(report, &fabric.ports[i]);
	fabric_free(&fabric);

	/* One good port is enough. */
	if (usable) {
		report_soften(report, first);
	} else if (!report_failure(report, first)) {
		report_add(report, FAIL, "every RDMA port is a standby");
		report_fix(report, "make one the active slave of its bond");
	}
}
