// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whether a rule covers a listen() or a connect(). */
#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdint.h>

#include "match.h"

static bool covers(const struct conf_rule *rule, const struct in6_addr *address)
{
	return address_in_subnet(address, &rule->address, rule->prefix);
}

/* Loopback does not count, or a rule for it would catch every server. */
static int covers_an_interface(const struct conf_rule *rule)
{
	struct ifaddrs *list;
	bool found = false;

	if (getifaddrs(&list))
		return -errno;

	for (struct ifaddrs *ifa = list; ifa && !found; ifa = ifa->ifa_next) {
		struct endpoint local;

		found = !(ifa->ifa_flags & IFF_LOOPBACK) &&
			endpoint_from_sockaddr(&local, ifa->ifa_addr,
					       sizeof(struct sockaddr_in6)) &&
			covers(rule, &local.address);
	}
	freeifaddrs(list);
	return found;
}

/* A server on the wildcard listens on every address of its families. */
static int covers_wildcard(const struct conf_rule *rule,
			   const struct request *request)
{
	struct in6_addr wildcard = request->endpoint.address;

	if (request->dual_stack && address_is_ipv4(&rule->address))
		wildcard = address_from_ipv4((struct in_addr){ INADDR_ANY });
	if (address_is_ipv4(&wildcard) != address_is_ipv4(&rule->address))
		return 0;
	return covers(rule, &wildcard) ? 1 : covers_an_interface(rule);
}

/* A NULL @program stands for any, here and in rule_matches(). */
bool rule_concerns(const struct conf_rule *rule, const char *program,
		   enum conf_role role)
{
	return rule->role == role &&
	       (!program || !fnmatch(rule->program, program, FNM_CASEFOLD));
}

bool rule_covers_all(const struct conf_rule *rule)
{
	return rule->any_address && !rule->first_port &&
	       rule->last_port == UINT16_MAX;
}

/* Returns 1 or 0, or -errno if this host's addresses cannot be listed. */
int rule_matches(const struct conf_rule *rule, const char *program,
		 const struct request *request)
{
	const struct endpoint *endpoint = &request->endpoint;

	if (endpoint->port < rule->first_port ||
	    endpoint->port > rule->last_port ||
	    !rule_concerns(rule, program, request->role))
		return 0;

	if (rule->any_address)
		return 1;
	if (rule->role == CONF_SERVER &&
	    address_is_wildcard(&endpoint->address))
		return covers_wildcard(rule, request);
	return covers(rule, &endpoint->address);
}
