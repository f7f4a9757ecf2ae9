// SPDX-License-Identifier: GPL-2.0
/* Why the module used TCP, copied, lost a link or failed, put into words. */
#include <errno.h>
#include <string.h>

#include "../sdpctl.h"
#include "reasons.h"

#define CHECK_PATH							\
	"let TCP through to the server's ephemeral ports, and run "	\
	"\"sdpctl check HOST\""

static const struct reason fallbacks[] = {
	{ "policy", "the policy is tcp", "see the rules in libsdp.conf" },
	{ "loopback", "the address is loopback", NULL },
	{ "no_device", "this host has no RDMA device", "run \"sdpctl check\"" },
	{ "no_route", "TCP's route is not by an RDMA device",
	  "connect to the address of the peer's RDMA interface" },
	{ "iwarp", "iWARP is off", "set net.sdp.iwarp to 1 at both ends" },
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
	  "see whether another RDMA service has net.sdp.service_port there" },
	{ "tcp_peer", "the client does not use SDP",
	  "start the client with \"sdpctl run\"" },
	{ "denied", "the server does not allow the client's subnet",
	  "add it to net.sdp.allowed_subnets at the server" },
	{ "idle", "it is not busy enough for RDMA",
	  "to move sooner, lower net.sdp.attach_bytes or attach_calls" },
	{ "nat", "NAT has rewritten its addresses",
	  "connect to the server's own address and port, without NAT" },
	{ "ipsec", "IPsec covers it",
	  "exempt it from IPsec, if its bytes may go in clear" },
	{ "link_lost", "its RDMA link has failed",
	  "a busy one gets another by itself; link_loss_* has the cause" },
	{ "urgent", "it has sent urgent data",
	  "use the policy sdp, which sends urgent data by RDMA" },
	{ "option", "a socket option needs TCP",
	  "do without keys, pacing, filters, timestamps and in-kernel users" },
	{ "blocked", "its TCP packets no longer pass",
	  "look for a firewall rule that drops them, at both ends" },
	{ "unseen", "it went round libsdp's rules, as by io_uring",
	  "give the program one policy, as with \"sdpctl run --policy\"" },
	{ 0 }
};

/* Of sockets that the module never sees. */
static const struct reason plain_sockets[] = {
	{ "unreached", "libsdp does not reach the program; try --seccomp",
	  NULL },
	{ "mptcp", "the program asked for MPTCP", NULL },
	{ "plain", "the policy is tcp, or the socket was made past libsdp",
	  NULL },
	{ 0 }
};

static const struct reason losses[] = {
	{ "error", "the queue pair failed",
	  "see dmesg and the adapter's error counters, on both hosts" },
	{ "peer", "the other end gave the link up",
	  "see \"sdpctl stats\" there for the cause" },
	{ "device", "the device, port or address went away",
	  "run \"sdpctl check\"" },
	{ "silence", "the peer fell silent over RDMA",
	  "run \"sdpctl check HOST\"" },
	{ "stall", "a call could wait no longer for the peer",
	  "if the peer is only slow, raise net.sdp.read_wait_ms" },
	{ 0 }
};

static const struct reason copies[] = {
	{ "timeout", "the reader came too late",
	  "read sooner, or raise net.sdp.zcopy_grace_ms" },
	{ "declined", "the receiver asked for a copy",
	  "see \"sdpctl stats\" at the receiver" },
	{ "crossed", "both ends were sending at once", NULL },
	{ "backoff", "the reader has often been late", NULL },
	{ "pin", "the buffer could not be pinned or mapped",
	  "use ordinary memory, not a mapping of a file or a device" },
	{ "memlock", "a limit on locked memory was reached",
	  MEMLOCK_CURE "; see also net.sdp.max_pinned_mb" },
	{ "slower", "on this path a copy is faster than ZCopy's round trips",
	  "send more at a time; or clear net.sdp.zcopy_adaptive to save CPU" },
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
	struct reason reason = find(fallbacks, name);

	return reason.cause == name ? find(plain_sockets, name) : reason;
}

/* The table is in the order of enum sdp_fallback, and ends with no name. */
struct reason reason_for_number(enum sdp_fallback number)
{
	if (number == SDP_FALLBACK_NONE || number >= ARRAY_SIZE(fallbacks))
		return (struct reason){ "", "the reason is unknown here",
					"install the module's own sdpctl" };
	return fallbacks[number - 1];
}

struct reason reason_for_copy(const char *name)
{
	return find(copies, name);
}

struct reason reason_for_loss(const char *name)
{
	return find(losses, name);
}

static struct reason because(const char *cause, const char *cure)
{
	return (struct reason){ .cause = cause, .cure = cure };
}

struct reason reason_for_error(int error)
{
	switch (error) {
	case EAFNOSUPPORT:
		return because("ib_sdp is not loaded",
			       "run \"modprobe ib_sdp\" on both hosts");
	case ENETUNREACH:
	case EADDRNOTAVAIL:
	case ENODEV:
		return because("no RDMA device serves that address",
			       reason_for_fallback("no_route").cure);
	case EHOSTUNREACH:
		return because("no host answers to that address",
			       "see that it is up, and that ping reaches it");
	case ETIMEDOUT:
		return because("no answer came", CHECK_PATH);
	case ECONNREFUSED:
		return because("the connection was refused", CHECK_PATH);
	case ENOBUFS:
		return reason_for_fallback("no_resources");
	default:
		return because(strerror(error),
			       "run \"sdpctl check\" on both hosts");
	}
}
