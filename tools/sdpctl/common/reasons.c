// SPDX-License-Identifier: GPL-2.0
/* The module's names for why it used TCP, or copied, put into words. */
#include <string.h>

#include "reasons.h"

static const struct reason fallbacks[] = {
	{ "policy", "the policy is tcp", "see the rules in libsdp.conf" },
	{ "loopback", "the address is loopback", NULL },
	{ "no_device", "this host has no RDMA device", "run \"sdpctl check\"" },
	{ "no_route", "no RDMA device leads to the peer",
	  "connect to the address of the peer's RDMA interface" },
	{ "iwarp", "iWARP cannot share a port with TCP",
	  "use the policy sdp at both ends" },
	{ "namespace", "the device cannot serve this namespace",
	  "run the program in the host's network namespace" },
	{ "no_listener", "the server does not listen for SDP",
	  "start the server with \"sdpctl run\"" },
	{ "no_resources", "one end was short of resources",
	  "see limit_refusals and net.sdp.max_* at both ends" },
	{ "timeout", "the peer did not answer over RDMA",
	  "run \"sdpctl check HOST\"" },
	{ "cached", "the peer was silent a short while ago",
	  "RDMA is tried again after net.sdp.fallback_cache_ms" },
	{ "handshake", "the peer's answer was not SDP's",
	  "see whether another RDMA service has that port" },
	{ "tcp_peer", "the client came by TCP",
	  "run \"sdpctl stats\" on the client, which knows why" },
	{ "denied", "the peer's subnet is not allowed",
	  "add it to net.sdp.allowed_subnets" },
	{ 0 }
};

static const struct reason copies[] = {
	{ "timeout", "the reader came too late",
	  "read sooner, or raise net.sdp.zcopy_grace_ms" },
	{ "declined", "the receiver asked for a copy",
	  "read with larger buffers; see \"sdpctl stats\" at the receiver" },
	{ "crossed", "both ends were sending at once", NULL },
	{ "backoff", "the reader has often been late", NULL },
	{ "pin", "the buffer could not be pinned or mapped",
	  "use ordinary memory, not a mapping of a file or a device" },
	{ "memlock", "a limit on locked memory was reached",
	  MEMLOCK_CURE "; see also net.sdp.max_pinned_mb" },
	{ 0 }
};

static struct reason find(const struct reason *reason, const char *name)
{
	for (; reason->name; reason++)
		if (!strcmp(reason->name, name))
			return *reason;
	return (struct reason){ .name = name, .cause = name };
}

struct reason reason_for_fallback(const char *name)
{
	return find(fallbacks, name);
}

struct reason reason_for_copy(const char *name)
{
	return find(copies, name);
}
