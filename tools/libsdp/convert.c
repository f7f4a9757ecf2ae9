// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes SDP sockets in place of TCP sockets, or out of them; or tells why not.
 *
 * These functions clobber errno.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "choice.h"
#include "convert.h"
#include "option.h"

static const struct obstacle no_module = {
	"ib_sdp is not loaded (modprobe ib_sdp)", SURPRISE_NONE
};

static const struct obstacle barred = {
	"the process may not use the families 27 and 28 (RestrictAddressFamilies)",
	SURPRISE_NO_SOCKET
};

static const struct obstacle multipath = {
	"the program asked for MPTCP", SURPRISE_MPTCP
};

static const struct obstacle plain = {
	"the socket is plain TCP (made past libsdp, or given the policy tcp)",
	SURPRISE_PLAIN
};

static atomic_bool module_missed, module_served, ulp_missed;
static atomic_flag warned = ATOMIC_FLAG_INIT;

/* systemd's ProcSubset= hides /proc/net, but not this. */
static bool module_shows(void)
{
	return !access("/proc/self/net/sdp", F_OK);
}

/*
 * Asks for a type that SDP refuses, which loads the module if it can be loaded
 * and makes no socket. Each miss costs a run of modprobe, so after the first
 * one the question waits until the module shows itself.
 */
bool convert_module_present(void)
{
	int fd;

	if (module_missed && !module_shows())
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

/* Returns NULL if this process can have SDP sockets. */
static const struct obstacle *process_obstacle(void)
{
	if (convert_module_present())
		return NULL;
	return module_shows() ? &barred : &no_module;
}

/* Whether it can have them only by adoption. */
bool convert_is_barred(void)
{
	return process_obstacle() == &barred;
}

/* Why it cannot make any, in words; or NULL. */
const char *convert_process_obstacle(void)
{
	const struct obstacle *obstacle = process_obstacle();

	return obstacle ? obstacle->cause : NULL;
}

struct obstacle convert_obstacle(int fd)
{
	const struct obstacle *obstacle = process_obstacle();

	if (obstacle)
		return *obstacle;
	if (option_get(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_MPTCP)
		return multipath;
	return plain;
}

/* The level at which to log that a call goes on over TCP. */
enum conf_level convert_level(const struct caller *caller,
			      struct obstacle obstacle)
{
	if (obstacle.surprise == SURPRISE_NONE)
		return LEVEL_DECISION;
	return log_level_once(caller, obstacle.surprise);
}

/* Whether the arguments of a socket() ask for TCP. MPTCP is left alone. */
bool convert_is_wanted(const struct settings *settings,
		       const struct caller *caller, int domain, int type,
		       int protocol)
{
	if ((domain != AF_INET && domain != AF_INET6) ||
	    (type & SOCKET_TYPE_MASK) != SOCK_STREAM)
		return false;

	/* The supervisor may never hear of this socket again. */
	if (protocol == IPPROTO_MPTCP && settings->policy != SDP_POLICY_TCP &&
	    !process_obstacle())
		log_line(&settings->conf.log, caller,
			 convert_level(caller, multipath),
			 "socket: no SDP, as %s", multipath.cause);
	return !protocol || protocol == IPPROTO_TCP;
}

static int set_unseen(int fd, int name, enum sdp_unseen action)
{
	if (action == SDP_UNSEEN_BOTH)
		return 0;
	return option_set(fd, SOL_SDP, name, action);
}

/*
 * Leaves an SDP socket for the rules to judge. If its listen or connect goes
 * round them, as by io_uring, the kernel does what is safe.
 */
int convert_reset(const struct settings *settings, const struct caller *caller,
		  int fd)
{
	const char *program = caller->program;

	return option_set(fd, SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH) ||
	       set_unseen(fd, SDP_UNSEEN_LISTEN,
			  choice_if_unseen(settings, program, CONF_SERVER)) ||
	       set_unseen(fd, SDP_UNSEEN_CONNECT,
			  choice_if_unseen(settings, program, CONF_CLIENT));
}

static int set_threshold(const struct settings *settings, int fd)
{
	if (settings->zcopy_threshold < 0)
		return 0;
	return option_set(fd, SOL_TCP, SDP_ZCOPY_THRESH,
			  settings->zcopy_threshold);
}

/* Returns true if the plain TCP socket @fd now has the policy "both". */
bool convert_adopt(const struct settings *settings, int fd)
{
	/* For root, each miss costs a run of modprobe. */
	if (ulp_missed && !module_shows())
		return false;
	if (setsockopt(fd, SOL_TCP, TCP_ULP, SDP_ULP_NAME,
		       sizeof(SDP_ULP_NAME))) {
		ulp_missed = errno == ENOENT;
		return false;
	}
	set_threshold(settings, fd);
	return true;
}

static int open_socket(const struct settings *settings,
		       const struct caller *caller, int domain, int type)
{
	int family = domain == AF_INET ? AF_INET_SDP : AF_INET6_SDP;
	int fd = socket(family, type, 0);

	if (fd < 0)
		return -errno;
	if (convert_reset(settings, caller, fd) ||
	    set_threshold(settings, fd)) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}

static void log_failure(const struct conf_log *log, const struct caller *caller,
			int error)
{
	/* TCP will fare no better with these. */
	bool general = error == EMFILE || error == ENFILE || error == EINVAL;

	log_line(log, caller, general ? LEVEL_WARNING :
		 log_level_once(caller, SURPRISE_NO_SOCKET),
		 "no SDP socket: %s; trying TCP",
		 error == ENOPROTOOPT ? "ib_sdp is older than libsdp" :
					strerror(error));
}

static int open_if_possible(const struct settings *settings,
			    const struct caller *caller, int domain, int type)
{
	const struct obstacle *obstacle = process_obstacle();
	const struct conf_log *log = &settings->conf.log;
	int fd;

	/* Without ib_sdp, family 28 would load mpls_router. */
	if (obstacle == &no_module) {
		if (!atomic_flag_test_and_set(&warned))
			log_line(log, caller, LEVEL_WARNING,
				 "ib_sdp is not loaded; sockets stay TCP");
		return -1;
	}
	if (obstacle) {
		log_line(log, caller, LEVEL_CALL,
			 "socket: TCP until it is adopted, as %s",
			 obstacle->cause);
		return -1;
	}

	fd = open_socket(settings, caller, domain, type);
	if (fd >= 0)
		return fd;
	log_failure(log, caller, -fd);
	return -1;
}

/* Returns an SDP socket to stand in for a TCP one, or -1 to stay with TCP. */
int convert_socket(const struct settings *settings, const struct caller *caller,
		   int domain, int type)
{
	int fd = -1;

	/* To ask first would cost each connection another socket. */
	if (module_served && domain == AF_INET)
		fd = open_socket(settings, caller, domain, type);
	if (fd < 0)
		fd = open_if_possible(settings, caller, domain, type);
	module_served = fd >= 0;
	if (fd >= 0)
		log_line(&settings->conf.log, caller, LEVEL_CALL,
			 "socket: SDP in place of TCP");
	return fd;
}
