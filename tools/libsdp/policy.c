// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Applies the rules to a socket that is about to listen or connect, or that has
 * been inherited.
 *
 * Nothing is remembered about a socket. Ours are born with the policy "both"
 * and native ones with "sdp", which tells them apart after any dup, fork or
 * exec. The kernel moves each connection between TCP and RDMA, so the log can
 * give only its policy.
 *
 * These functions clobber errno.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "choice.h"
#include "convert.h"
#include "option.h"
#include "policy.h"

/* Where systemd puts the first of a service's sockets. */
#define LISTEN_FDS_START 3

struct call {
	const struct settings *settings;
	const struct caller *caller;
	const struct request *request;
	struct choice choice;
};

/* Whether the address of a listen() or connect() needs to be seen at all. */
bool policy_has_work(const struct settings *settings)
{
	const struct conf *conf = &settings->conf;

	for (size_t i = 0; i < conf->nr_rules; i++)
		if (conf->rules[i].policy != SDP_POLICY_BOTH)
			return true;
	return settings->policy != SDP_POLICY_BOTH || settings->fault ||
	       conf->garbled_line || conf->log.min_level <= LEVEL_DECISION;
}

static bool may_be_sdp(enum sdp_unseen action)
{
	return action == SDP_UNSEEN_SDP || action == SDP_UNSEEN_FAIL;
}

/* Whether any call of @caller's may be one that must not use TCP. */
bool policy_may_be_sdp(const struct settings *settings,
		       const struct caller *caller)
{
	const char *program = caller->program;

	return may_be_sdp(choice_if_unseen(settings, program, CONF_SERVER)) ||
	       may_be_sdp(choice_if_unseen(settings, program, CONF_CLIENT));
}

/* Returns 0 unless it is TCP, SDP or MPTCP. */
static int tcp_state(int fd)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(fd, SOL_TCP, TCP_INFO, &info, &len))
		return 0;
	return info.tcpi_state;
}

static bool is_plain_tcp(int fd, int state)
{
	return option_get(fd, SOL_SDP, SDP_POLICY) < 0 &&
	       tcp_state(fd) == state;
}

/* For a process without rules: adopts @fd if need be, or says why not. */
void policy_default(const struct settings *settings,
		    const struct caller *caller, int fd, const char *call)
{
	struct obstacle obstacle;

	if (!is_plain_tcp(fd, TCP_CLOSE) || convert_adopt(settings, fd))
		return;
	obstacle = convert_obstacle(fd);
	log_line(&settings->conf.log, caller, convert_level(caller, obstacle),
		 "%s: on TCP, as %s", call, obstacle.cause);
}

static void log_call(const struct call *call, enum conf_level level,
		     const char *outcome, const char *cause)
{
	const struct request *request = call->request;

	log_line(&call->settings->conf.log, call->caller, level,
		 "%s %s:%u: use %s%s%s%s",
		 request->role == CONF_SERVER ? "listen" : "connect",
		 address_format(&request->endpoint.address).text,
		 request->endpoint.port, conf_policy_name(call->choice.policy),
		 outcome, *cause ? ", as " : "", cause);
}

static enum verdict refuse(const struct call *call, const char *cause)
{
	log_call(call, LEVEL_ERROR, ": refused", cause);
	return VERDICT_REFUSE;
}

static enum verdict pass(const struct call *call)
{
	const char *doubt = call->choice.doubt;

	log_call(call, *doubt ? log_level_once(call->caller, SURPRISE_DOUBT) :
				LEVEL_DECISION, "", doubt);
	return call->choice.policy == SDP_POLICY_SDP ? VERDICT_STRICT :
						       VERDICT_PASS;
}

/* A real TCP socket suits every policy but "sdp", even once it is adopted. */
static enum verdict apply_to_tcp(const struct call *call, int fd)
{
	struct obstacle obstacle;

	if (call->choice.policy == SDP_POLICY_TCP ||
	    (call->choice.policy == SDP_POLICY_BOTH &&
	     convert_adopt(call->settings, fd)))
		return pass(call);

	obstacle = convert_obstacle(fd);
	if (call->choice.policy == SDP_POLICY_SDP)
		return refuse(call, obstacle.cause);
	log_call(call, convert_level(call->caller, obstacle), ": on TCP",
		 obstacle.cause);
	return VERDICT_PASS;
}

static enum verdict apply(const struct settings *settings,
			  const struct caller *caller, int fd,
			  const struct request *request)
{
	struct call call = { settings, caller, request, { 0 } };
	int current = option_get(fd, SOL_SDP, SDP_POLICY);

	/* A repeated call is the kernel's to answer. */
	if (current == SDP_POLICY_SDP || tcp_state(fd) != TCP_CLOSE)
		return VERDICT_PASS;

	call.choice = choice_for_call(settings, caller, request);
	if (call.choice.policy == SDP_POLICY_SDP && *call.choice.doubt)
		return refuse(&call, call.choice.doubt);
	/* The policy "tcp" is for good. */
	if (current != SDP_POLICY_BOTH)
		return apply_to_tcp(&call, fd);

	if (!option_set(fd, SOL_SDP, SDP_POLICY, call.choice.policy))
		return pass(&call);
	if (errno == EISCONN)
		return VERDICT_PASS;
	return refuse(&call, "the kernel does not take this policy");
}

/* A server is known by its own address, and a client by its peer's. */
static bool describe(struct request *request, int fd)
{
	struct sockaddr_storage storage = { 0 };
	struct sockaddr *address = (struct sockaddr *)&storage;
	socklen_t len = sizeof(storage);

	if (request->role == CONF_SERVER ? getsockname(fd, address, &len) :
					   getpeername(fd, address, &len))
		return false;
	request->dual_stack = storage.ss_family == AF_INET6 &&
			      !option_get(fd, IPPROTO_IPV6, IPV6_V6ONLY);
	return endpoint_from_sockaddr(&request->endpoint, address, len);
}

enum verdict policy_listen(const struct settings *settings,
			   const struct caller *caller, int fd)
{
	struct request request = { .role = CONF_SERVER };

	if (!describe(&request, fd))
		return VERDICT_PASS;
	return apply(settings, caller, fd, &request);
}

enum verdict policy_connect(const struct settings *settings,
			    const struct caller *caller, int fd,
			    const struct sockaddr *peer, socklen_t len)
{
	struct request request = { .role = CONF_CLIENT };

	if (!endpoint_from_sockaddr(&request.endpoint, peer, len))
		return VERDICT_PASS;
	return apply(settings, caller, fd, &request);
}

/* A listener that was adopted earlier yields to a rule that is newer. */
static void keep_on_tcp(const struct settings *settings,
			const struct caller *caller, int fd)
{
	struct request request = { .role = CONF_SERVER };
	struct call call = { settings, caller, &request, { 0 } };

	if (!describe(&request, fd))
		return;
	call.choice = choice_for_call(settings, caller, &request);
	if (call.choice.policy == SDP_POLICY_TCP &&
	    !option_set(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_TCP))
		pass(&call);
}

/* Applies the rules to a listener that some other program may have made. */
void policy_accept(const struct settings *settings, const struct caller *caller,
		   int fd)
{
	struct request request = { .role = CONF_SERVER };
	struct call call = { settings, caller, &request, { 0 } };

	if (option_get(fd, SOL_SDP, SDP_POLICY) == SDP_POLICY_BOTH) {
		keep_on_tcp(settings, caller, fd);
		return;
	}
	if (!is_plain_tcp(fd, TCP_LISTEN) || !describe(&request, fd))
		return;
	call.choice = choice_for_call(settings, caller, &request);
	if (call.choice.policy != SDP_POLICY_SDP) {
		apply_to_tcp(&call, fd);
		return;
	}
	if (!*call.choice.doubt)
		convert_adopt(settings, fd);
	log_call(&call, log_level_once(caller, SURPRISE_PLAIN),
		 ": not enforced", "the listener is inherited");
}

/* This program may only be starting another, so all programs' rules count. */
static bool may_adopt(const struct settings *settings,
		      const struct caller *caller, int fd, enum conf_role role)
{
	struct request request = { .role = role };
	struct in6_addr *address = &request.endpoint.address;
	struct choice choice;

	if (!describe(&request, fd))
		return false;
	/* A connection's listener may have had the wildcard, and its rules. */
	if (role == CONF_SERVER && tcp_state(fd) != TCP_LISTEN)
		*address = address_is_ipv4(address) && !request.dual_stack ?
			   address_from_ipv4((struct in_addr){ INADDR_ANY }) :
			   in6addr_any;
	choice = choice_in_advance(settings, NULL, &request);
	if (choice.policy == SDP_POLICY_BOTH)
		return true;
	log_line(&settings->conf.log, caller, LEVEL_DECISION,
		 "descriptor %d: not adopted at the start, as %s", fd,
		 choice.doubt);
	return false;
}

static void inherit(const struct settings *settings,
		    const struct caller *caller, int fd)
{
	int state = tcp_state(fd), policy;

	if (state != TCP_LISTEN && state != TCP_ESTABLISHED)
		return;
	policy = option_get(fd, SOL_SDP, SDP_POLICY);
	if (policy == SDP_POLICY_BOTH && state == TCP_LISTEN)
		keep_on_tcp(settings, caller, fd);
	if (policy >= 0 || !may_adopt(settings, caller, fd, CONF_SERVER) ||
	    (state == TCP_ESTABLISHED &&
	     !may_adopt(settings, caller, fd, CONF_CLIENT)) ||
	    !convert_adopt(settings, fd))
		return;

	if (policy_may_be_sdp(settings, caller))
		log_line(&settings->conf.log, caller,
			 log_level_once(caller, SURPRISE_PLAIN),
			 "descriptor %d: adopted as both, as no inherited socket can have the policy sdp",
			 fd);
	else
		log_line(&settings->conf.log, caller, LEVEL_DECISION,
			 "descriptor %d: adopted", fd);
}

static long number_in(const char *variable)
{
	return strtol(getenv(variable) ?: "", NULL, 10);
}

/* Adopts the sockets that inetd or systemd has handed to this process. */
void policy_inherit(const struct settings *settings,
		    const struct caller *caller)
{
	long count = number_in("LISTEN_FDS");

	inherit(settings, caller, STDIN_FILENO);
	if (count <= 0 || number_in("LISTEN_PID") != getpid())
		return;
	for (int fd = LISTEN_FDS_START; count-- && fd < getdtablesize(); fd++)
		inherit(settings, caller, fd);
}
