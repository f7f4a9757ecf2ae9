// SPDX-License-Identifier: GPL-2.0
/*
 * A getifaddrs() to preload, which reports ADDRESSES="ib0=192.0.2.1 ...". IPv4
 * prefixes have 24 bits.
 */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ADDRESSES 8

int getifaddrs(struct ifaddrs **list)
{
	static const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	static struct ifaddrs entries[MAX_ADDRESSES];
	static struct sockaddr_in mask;
	static char text[512];
	char *rest = text;

	snprintf(text, sizeof(text), "%s", getenv("ADDRESSES") ?: "");
	mask.sin_addr.s_addr = htonl(IN_CLASSC_NET);
	*list = NULL;
	for (int i = 0; i < MAX_ADDRESSES && rest && *rest; i++) {
		struct addrinfo *address;

		entries[i].ifa_name = strsep(&rest, "=");
		if (getaddrinfo(strsep(&rest, " "), NULL, &hints, &address))
			abort();
		entries[i].ifa_addr = address->ai_addr;
		entries[i].ifa_netmask = (struct sockaddr *)&mask;
		entries[i].ifa_flags = IFF_UP;
		entries[i].ifa_next = *list;
		*list = &entries[i];
	}
	return 0;
}

void freeifaddrs(struct ifaddrs *list)
{
	(void)list;
}
