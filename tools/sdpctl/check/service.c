// SPDX-License-Identifier: GPL-2.0
/* Checks of the module's service, where peers ask for links. */
#include <errno.h>
#include <linux/sdp.h>
#include <unistd.h>

#include "../../libsdp/address.h"
#include "../common/fabric.h"
#include "../common/host.h"
#include "../common/reasons.h"
#include "check.h"

/* Returns 0 without the module. */
int service_port(void)
{
	return (int)host_number(SYSCTL_FOLDER, "service_port");
}

void check_iwarp(struct report *report)
{
	if (!host_has(SYSCTL_FOLDER, "iwarp"))
		return;
	report->check = "iwarp";
	if (host_number(SYSCTL_FOLDER, "iwarp")) {
		report_add(report, NOTE, "iWARP is on");
		report_fix(report,
			   "both hosts' firewalls must admit TCP port %d, and iwpmd must run on both or on neither",
			   service_port());
		return;
	}
	report_add(report, FAIL, "iWARP is off");
	report_fix(report,
		   "turn it on at both ends, whose firewalls must admit TCP port %d",
		   service_port());
	report_command(report, "sysctl -w net.sdp.iwarp=1");
}

/* Under the policy sdp, bind() needs the service. Returns 0 or an errno. */
static int probe(const struct in6_addr *address)
{
	struct sockaddr_in6 local = { AF_INET6, .sin6_addr = *address };
	struct sockaddr_in local4 = {
		AF_INET, .sin_addr.s_addr = address->s6_addr32[3]
	};
	bool ipv4 = address_is_ipv4(address);
	int fd = socket(ipv4 ? AF_INET_SDP : AF_INET6_SDP, SOCK_STREAM, 0);
	int error = 0;

	if (fd < 0)
		return errno;
	if (ipv4 ? bind(fd, (struct sockaddr *)&local4, sizeof(local4)) :
		   bind(fd, (struct sockaddr *)&local, sizeof(local)))
		error = errno;
	close(fd);
	return error;
}

/* Returns true if the service listens on the address. */
static bool check_address(struct report *report, const struct port *port,
			  const struct in6_addr *address)
{
	struct address_text text = address_format(address);
	int error = probe(address);

	if (error == EADDRINUSE) {
		report_add(report, FAIL, "port %d of %s is in use",
			   service_port(), text.text);
		report_fix(report,
			   "stop its user, or give all hosts another net.sdp.service_port");
		report_command(report, "%s",
			       port->transport == SDP_TRANSPORT_IWARP ?
			       text_format("ss -tanp sport = %d",
					   service_port()).s :
			       "rdma resource show cm_id");
	} else if (error) {
		report_add(report, FAIL, "the module cannot use %s", text.text);
		report_fix(report, "see dmesg; in a container, %s",
			   reason_for_fallback("namespace").cure);
	}
	return !error;
}

/* One good address is enough. */
void check_service(struct report *report, const struct port *port)
{
	size_t first = report->count;
	bool listens = false;

	if (!host_is_ours() || !service_port())
		return;
	report->check = "service";
	for (size_t i = 0; i < port->nr_interfaces; i++) {
		const struct interface *interface = &port->interfaces[i];
		const struct in6_addr *address = interface->addresses;

		for (size_t j = 0; j < interface->nr_addresses; j++, address++)
			if (!IN6_IS_ADDR_LINKLOCAL(address))
				listens |= check_address(report, port, address);
	}
	if (!listens)
		return;
	report_soften(report, first);
	report_add(report, OK, "the module takes requests for links on port %d",
		   service_port());
}
