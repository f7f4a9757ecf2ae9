// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The calls that libsdp.so wraps. Each leaves errno as the call that the
 * program asked for left it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "convert.h"
#include "policy.h"

#define EXPORT __attribute__((visibility("default")))

/* Written once, by load(). */
static struct caller self = { .stderr_fd = STDERR_FILENO };
static struct settings settings;
static bool has_work;
static typeof(socket) *next_socket;
static typeof(listen) *next_listen;
static typeof(accept) *next_accept;
static typeof(accept4) *next_accept4;
static typeof(connect) *next_connect;
static typeof(sendto) *next_sendto;
static typeof(sendmsg) *next_sendmsg;
static typeof(sendmmsg) *next_sendmmsg;

static void load(void)
{
	int saved_errno = errno;

	next_socket = dlsym(RTLD_NEXT, "socket");
	next_listen = dlsym(RTLD_NEXT, "listen");
	next_accept = dlsym(RTLD_NEXT, "accept");
	next_accept4 = dlsym(RTLD_NEXT, "accept4");
	next_connect = dlsym(RTLD_NEXT, "connect");
	next_sendto = dlsym(RTLD_NEXT, "sendto");
	next_sendmsg = dlsym(RTLD_NEXT, "sendmsg");
	next_sendmmsg = dlsym(RTLD_NEXT, "sendmmsg");

	snprintf(self.program, sizeof(self.program), "%s",
		 program_invocation_short_name);
	settings_load(&settings, &self);
	has_work = policy_has_work(&settings);
	policy_inherit(&settings, &self);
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
	if (convert_is_wanted(&settings, &self, domain, type, protocol))
		fd = convert_socket(&settings, &self, domain, type);

	errno = saved_errno;
	return fd >= 0 ? fd : next_socket(domain, type, protocol);
}

static int refuse(void)
{
	errno = POLICY_REFUSAL;
	return -1;
}

/* After a failure, lets the rules judge the next attempt afresh. */
static ssize_t finish(int fd, enum verdict verdict, ssize_t result)
{
	int error = errno;

	/* After these two errors, the connection is still being made. */
	if (result < 0 && verdict == VERDICT_STRICT && error != EINPROGRESS &&
	    error != EINTR) {
		convert_reset(&settings, &self, fd);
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
	else
		policy_default(&settings, &self, fd, "listen");
	if (verdict == VERDICT_REFUSE)
		return refuse();

	errno = saved_errno;
	return finish(fd, verdict, next_listen(fd, n));
}

/*
 * Looks at a descriptor only once, to spare each connection a system call. If
 * its number is used again for another's listener, that merely stays on TCP.
 */
static void judge_accept(int fd)
{
	static atomic_bool judged[1024];
	int saved_errno = errno;

	init();
	if ((size_t)fd >= sizeof(judged) || !atomic_exchange(judged + fd, true))
		policy_accept(&settings, &self, fd);
	errno = saved_errno;
}

EXPORT int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
	judge_accept(fd);
	return next_accept(fd, addr, addr_len);
}

EXPORT int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len,
		   int flags)
{
	judge_accept(fd);
	return next_accept4(fd, addr, addr_len, flags);
}

static enum verdict judge_connect(int fd, const struct sockaddr *peer,
				  socklen_t len)
{
	enum verdict verdict = VERDICT_PASS;
	int saved_errno = errno;

	if (has_work)
		verdict = policy_connect(&settings, &self, fd, peer, len);
	else
		policy_default(&settings, &self, fd, "connect");
	errno = saved_errno;
	return verdict;
}

/* glibc declares the address as a transparent union. */
EXPORT int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	enum verdict verdict;

	init();
	verdict = judge_connect(fd, addr.__sockaddr__, len);
	if (verdict == VERDICT_REFUSE)
		return refuse();
	return finish(fd, verdict, next_connect(fd, addr, len));
}

/* A send with MSG_FASTOPEN is a connect as well. */
static enum verdict judge_send(int fd, const struct msghdr *message, int flags)
{
	init();
	if (!(flags & MSG_FASTOPEN) || !message)
		return VERDICT_PASS;
	return judge_connect(fd, message->msg_name, message->msg_namelen);
}

EXPORT ssize_t sendto(int fd, const void *buf, size_t n, int flags,
		      __CONST_SOCKADDR_ARG addr, socklen_t addr_len)
{
	const struct msghdr message = {
		.msg_name = (void *)addr.__sockaddr__,
		.msg_namelen = addr_len,
	};
	enum verdict verdict = judge_send(fd, &message, flags);

	if (verdict == VERDICT_REFUSE)
		return refuse();
	return finish(fd, verdict,
		      next_sendto(fd, buf, n, flags, addr, addr_len));
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	enum verdict verdict = judge_send(fd, message, flags);

	if (verdict == VERDICT_REFUSE)
		return refuse();
	return finish(fd, verdict, next_sendmsg(fd, message, flags));
}

/* Only the first message can connect: its failure ends the call. */
EXPORT int sendmmsg(int fd, struct mmsghdr *vmessages, unsigned int vlen,
		    int flags)
{
	const struct msghdr *first = vlen ? &vmessages->msg_hdr : NULL;
	enum verdict verdict = judge_send(fd, first, flags);

	if (verdict == VERDICT_REFUSE)
		return refuse();
	return finish(fd, verdict, next_sendmmsg(fd, vmessages, vlen, flags));
}
