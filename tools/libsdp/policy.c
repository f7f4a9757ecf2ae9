// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turns TCP sockets into SDP sockets, and applies the rules to them.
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
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "match.h"
#include "policy.h"

static atomic_bool module_missed;
static atomic_flag warned = ATOMIC_FLAG_INIT;

static int get_option(int fd, int level, int name)
{
	socklen_t len = sizeof(int);
	int value;

	return getsockopt(fd, level, name, &value, &len) ? -1 : value;
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/*
 * Asks for a type that SDP refuses, which loads the module if it can be loaded
 * and makes no socket. Each miss costs a run of modprobe, so after the first
 * one the question waits until the module shows itself.
 */
bool policy_module_present(void)
{
	int fd;

	if (module_missed && access("/proc/net/sdp", F_OK))
		return false;

	fd = socket(AF_INET_SDP, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd >= 0) {
		close(fd);
		return true;
	}
	if (errno != EAFNOSUPPORT)
		return true;
	module_missed = true;
	return false;
}

bool policy_is_tcp(int domain, int type, int protocol)
{
	return (domain == AF_INET || domain == AF_INET6) &&
	       (type & SOCKET_TYPE_MASK) == SOCK_STREAM &&
	       (!protocol || protocol == IPPROTO_TCP);
}

/* Whether listen() and connect() need to be seen at all. */
bool policy_has_work(const struct settings *settings)
{
	const struct conf *conf = &settings->conf;

	for (size_t i = 0; i < conf->nr_rules; i++)
		if (conf->rules[i].policy != SDP_POLICY_BOTH)
			return true;
	return settings->policy != SDP_POLICY_BOTH ||
	       conf->log.min_level <= LEVEL_DECISION;
}

int policy_set(int fd, enum sdp_policy policy)
{
	return set_option(fd, SOL_SDP, SDP_POLICY, policy);
}

static int open_socket(const struct settings *settings, int domain, int type)
{
	int threshold = settings->zcopy_threshold;
	int family = domain == AF_INET ? AF_INET_SDP : AF_INET6_SDP;
	int fd = socket(family, type, 0);

	if (fd < 0)
		return -errno;
	if (policy_set(fd, SDP_POLICY_BOTH) ||
	    (threshold >= 0 &&
	     set_option(fd, SOL_TCP, SDP_ZCOPY_THRESH, threshold))) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}

/* Returns an SDP socket to stand in for a TCP one, or -1 to stay with TCP. */
int policy_socket(const struct settings *settings, const struct caller *caller,
		  int domain, int type)
{
	const struct conf_log *log = &settings->conf.log;
	int fd;

	/* Without ib_sdp, family 28 would load mpls_router. */
	if (!policy_module_present()) {
		if (!atomic_flag_test_and_set(&warned))
			log_line(log, caller, LEVEL_WARNING,
				 "ib_sdp is not loaded; sockets stay TCP");
		return -1;
	}

	fd = open_socket(settings, domain, type);
	if (fd < 0) {
		log_line(log, caller, LEVEL_WARNING,
			 "no SDP socket: %s; trying TCP", strerror(-fd));
		return -1;
	}
	log_line(log, caller, LEVEL_CALL, "socket: SDP in place of TCP");
	return fd;
}

static enum sdp_policy choose(const struct settings *settings,
			      const struct caller *caller,
			      const struct request *request)
{
	const struct conf *conf = &settings->conf;

	for (size_t i = 0; i < conf->nr_rules; i++) {
		const struct conf_rule *rule = &conf->rules[i];

		if (rule_matches(rule, caller->program, request)) {
			log_line(&conf->log, caller, LEVEL_MATCH,
				 "line %u matches", rule->line);
			return rule->policy;
		}
		log_line(&conf->log, caller, LEVEL_MISS,
			 "line %u does not match", rule->line);
	}
	return settings->policy;
}

static void log_request(const struct settings *settings,
			const struct caller *caller, enum conf_level level,
			const struct request *request, enum sdp_policy policy,
			const char *remark)
{
	log_line(&settings->conf.log, caller, level, "%s %s:%u: use %s%s",
		 request->role == CONF_SERVER ? "listen" : "connect",
		 address_format(&request->endpoint.address).text,
		 request->endpoint.port, conf_policy_name(policy), remark);
}

static bool is_unused_tcp_socket(int fd)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	return !getsockopt(fd, SOL_TCP, TCP_INFO, &info, &len) &&
	       info.tcpi_state == TCP_CLOSE;
}

/* A real TCP socket suits every policy but "sdp". */
static enum verdict apply_to_tcp(const struct settings *settings,
				 const struct caller *caller,
				 const struct request *request)
{
	enum sdp_policy policy = choose(settings, caller, request);

	if (policy != SDP_POLICY_SDP) {
		log_request(settings, caller, LEVEL_DECISION, request, policy,
			    ", on a plain TCP socket");
		return VERDICT_PASS;
	}
	log_request(settings, caller, LEVEL_ERROR, request, policy,
		    policy_module_present() ?
		    ": refused, as the socket was made as plain TCP" :
		    ": refused, as ib_sdp is not loaded (modprobe ib_sdp)");
	return VERDICT_REFUSE;
}

static enum verdict apply(const struct settings *settings,
			  const struct caller *caller, int fd,
			  const struct request *request)
{
	int current = get_option(fd, SOL_SDP, SDP_POLICY);
	enum sdp_policy policy;

	if (current < 0 && is_unused_tcp_socket(fd))
		return apply_to_tcp(settings, caller, request);
	if (current < 0 || current == SDP_POLICY_SDP)
		return VERDICT_PASS;

	/* "tcp" was somebody's choice, and yields only to "sdp". */
	policy = choose(settings, caller, request);
	if (current == SDP_POLICY_TCP && policy != SDP_POLICY_SDP)
		return VERDICT_PASS;

	if (policy_set(fd, policy)) {
		/* A repeated call is the kernel's to answer. */
		if (errno == EISCONN)
			return VERDICT_PASS;
		log_request(settings, caller, LEVEL_ERROR, request, policy,
			    ": the kernel does not take this policy");
		return policy == SDP_POLICY_SDP ? VERDICT_REFUSE : VERDICT_PASS;
	}
	log_request(settings, caller, LEVEL_DECISION, request, policy, "");
	return policy == SDP_POLICY_BOTH ? VERDICT_PASS : VERDICT_CHANGED;
}

enum verdict policy_listen(const struct settings *settings,
			   const struct caller *caller, int fd)
{
	struct request request = { .role = CONF_SERVER };
	struct sockaddr_storage storage = { 0 };
	struct sockaddr *local = (struct sockaddr *)&storage;
	socklen_t len = sizeof(storage);

	if (getsockname(fd, local, &len) ||
	    !endpoint_from_sockaddr(&request.endpoint, local, len))
		return VERDICT_PASS;

	request.dual_stack = storage.ss_family == AF_INET6 &&
			     !get_option(fd, IPPROTO_IPV6, IPV6_V6ONLY);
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
