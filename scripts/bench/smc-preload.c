// SPDX-License-Identifier: GPL-2.0
/* Preloaded, this gives a program SMC sockets in place of TCP's. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SMCPROTO_SMC	0
#define SMCPROTO_SMC6	1

int socket(int family, int type, int protocol)
{
	if ((family == AF_INET || family == AF_INET6) &&
	    (type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) == SOCK_STREAM &&
	    (!protocol || protocol == IPPROTO_TCP)) {
		protocol = family == AF_INET ? SMCPROTO_SMC : SMCPROTO_SMC6;
		family = AF_SMC;
	}
	return syscall(SYS_socket, family, type, protocol);
}
