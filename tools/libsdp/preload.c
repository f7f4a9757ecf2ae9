// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The three calls that libsdp.so wraps. Each leaves errno as the call that the
 * program asked for left it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "policy.h"

#define EXPORT __attribute__((visibility("default")))

/* Written once, by load(). */
static struct caller self = { .stderr_fd = STDERR_FILENO };
static struct settings settings;
static bool has_work;
static typeof(socket) *next_socket;
static typeof(listen) *next_listen;
static typeof(connect) *next_connect;

static void load(void)
{
	int saved_errno = errno;

	next_socket = dlsym(RTLD_NEXT, "socket");
	next_listen = dlsym(RTLD_NEXT, "listen");
	next_connect = dlsym(RTLD_NEXT, "connect");

	snprintf(self.program, sizeof(self.program), "%s",
		 program_invocation_short_name);
	settings_load(&settings, &self);
	has_work = policy_has_work(&settings);
	errno = saved_errno;
}

/*
 * Runs before the program can change its name, environment or root directory.
 * The wrappers call it too, since another library's constructor may be first.
 */
static void __attribute__((constructor)) init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
}

EXPORT int socket(int domain, int type, int protocol)
{
	int saved_errno = errno, fd = -1;

	init();
	if (policy_is_tcp(domain, type, protocol))
		fd = policy_socket(&settings, &self, domain, type);

	errno = saved_errno;
	return fd >= 0 ? fd : next_socket(domain, type, protocol);
}

static int refuse(void)
{
	errno = POLICY_REFUSAL;
	return -1;
}

/* After a failure, lets the rules judge the next attempt afresh. */
static int finish(int fd, enum verdict verdict, int result)
{
	int error = errno;

	/* After these two errors, the connection is still being made. */
	if (result && verdict == VERDICT_CHANGED && error != EINPROGRESS &&
	    error != EINTR) {
		policy_set(fd, SDP_POLICY_BOTH);
		errno = error;
	}
	return result;
}

EXPORT int listen(int fd, int n)
{
	enum verdict verdict = VERDICT_PASS;
	int saved_errno = errno;

	init();
	if (has_work)
		verdict = policy_listen(&settings, &self, fd);
	if (verdict == VERDICT_REFUSE)
		return refuse();

	errno = saved_errno;
	return finish(fd, verdict, next_listen(fd, n));
}

/* glibc declares the address as a transparent union. */
EXPORT int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	enum verdict verdict = VERDICT_PASS;
	int saved_errno = errno;

	init();
	if (has_work)
		verdict = policy_connect(&settings, &self, fd,
					 addr.__sockaddr__, len);
	if (verdict == VERDICT_REFUSE)
		return refuse();

	errno = saved_errno;
	return finish(fd, verdict, next_connect(fd, addr, len));
}
