// SPDX-License-Identifier: GPL-2.0
/*
 * The check of ARP. By default any interface answers for any of the host's
 * addresses. TCP does not mind, but a request for a link then reaches a device
 * that does not have the address.
 */
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

#include "../common/fabric.h"
#include "../common/host.h"
#include "check.h"

#define IPV4_SETTINGS		"/proc/sys/net/ipv4/conf"
#define IGNORE_OTHER_INTERFACES	1
#define IGNORE_OTHER_SUBNETS	2
#define IGNORE_ALL		8
#define ANNOUNCE_OWN_ADDRESS	2

/* The kernel takes the larger of the interface's own and that for all. */
static int setting(const char *interface, const char *name)
{
	int own = (int)host_number(text_format(IPV4_SETTINGS "/%s",
					       interface).s, name);
	int all = (int)host_number(IPV4_SETTINGS "/all", name);

	return own > all ? own : all;
}

static bool speaks_for_others(const char *interface)
{
	int ignore = setting(interface, "arp_ignore");

	return (ignore != IGNORE_OTHER_INTERFACES &&
		ignore != IGNORE_OTHER_SUBNETS && ignore != IGNORE_ALL) ||
	       setting(interface, "arp_announce") != ANNOUNCE_OWN_ADDRESS;
}

/* An IPv4 address may go by a label, such as ib0:1. */
static struct text name_of(const struct ifaddrs *entry)
{
	return text_format("%.*s", (int)strcspn(entry->ifa_name, ":"),
			   entry->ifa_name);
}

static bool uses_arp(const struct ifaddrs *entry)
{
	return entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET &&
	       entry->ifa_netmask &&
	       (entry->ifa_flags & (IFF_UP | IFF_NOARP | IFF_LOOPBACK)) ==
	       IFF_UP;
}

static in_addr_t ipv4_of(const struct sockaddr *address)
{
	return ((const struct sockaddr_in *)address)->sin_addr.s_addr;
}

static bool share_subnet(const struct ifaddrs *ours,
			 const struct ifaddrs *other)
{
	return uses_arp(ours) && uses_arp(other) &&
	       !((ipv4_of(ours->ifa_addr) ^ ipv4_of(other->ifa_addr)) &
		 ipv4_of(ours->ifa_netmask));
}

/* Is @other on another interface, and in a subnet that @name has too? */
static bool is_rival(const struct ifaddrs *all, const struct ifaddrs *other,
		     const char *name)
{
	if (!strcmp(name_of(other).s, name))
		return false;
	for (const struct ifaddrs *ours = all; ours; ours = ours->ifa_next)
		if (!strcmp(name_of(ours).s, name) && share_subnet(ours, other))
			return true;
	return false;
}

void check_arp(struct report *report, const struct interface *interface)
{
	const char *name = interface->name.s;
	struct text rival = { "" };
	bool speaks = false;
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	for (struct ifaddrs *one = all; one && !speaks; one = one->ifa_next) {
		if (is_rival(all, one, name)) {
			rival = name_of(one);
			speaks = speaks_for_others(rival.s);
		}
	}
	freeifaddrs(all);

	report->check = "arp";
	if (speaks) {
		report_add(report, WARN,
			   "%s is in the subnet of %s, and may use its address in ARP",
			   rival.s, name);
		report_fix(report,
			   "peers that believe it get no link; have each interface speak for itself");
		report_command(report,
			       "sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2");
	} else if (*rival.s) {
		report_add(report, OK,
			   "%s is in the subnet of %s, but leaves its ARP alone",
			   rival.s, name);
	}
}
