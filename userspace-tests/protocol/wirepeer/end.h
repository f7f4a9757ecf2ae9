/* SPDX-License-Identifier: GPL-2.0 */
/* The module's end of a connection, as a program uses it. */
#ifndef WIREPEER_END_H
#define WIREPEER_END_H

#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>

#include <linux/sdp.h>

/* In place of a policy: a socket of AF_INET. */
#define NOT_SDP		(-1)

/* Enough for ZCopy. The margins share pages with it. */
#define CALL_BYTES	(80 * 1024)
#define CALL_MARGIN	1000

/* A blocking send or receive, in a thread of its own. */
struct call {
	pthread_t thread;
	bool running;
	bool sending;
	size_t len;
	ssize_t result;		/* or -errno */
	uint8_t before[CALL_MARGIN];
	uint8_t bytes[CALL_BYTES];
	uint8_t after[CALL_MARGIN];
};

struct end {
	int fd;
	size_t sent, received;	/* stream bytes */
	struct call call;
};

int bound_socket(int family, struct sockaddr_in *at);
void close_socket(int *fd);
void set_option(int fd, int level, int name, int value);
int socket_error(int fd);
bool is_ready(int fd, short events, int seconds);

int end_listen(int policy, struct sockaddr_in *at);
void end_accept(struct end *end, int listener);
void end_connect(struct end *end, int policy, struct in_addr from,
		 const struct sockaddr_in *to);
int end_await_connect(struct end *end);
struct sdp_info end_info(struct end *end);
void end_await_fallback(struct end *end, enum sdp_fallback why);

void end_start_send(struct end *end, size_t len);
void end_start_recv(struct end *end, size_t len);
ssize_t end_finish(struct end *end);
ssize_t end_recv(struct end *end, size_t len);
void end_send(struct end *end, size_t len);

#endif /* WIREPEER_END_H */
