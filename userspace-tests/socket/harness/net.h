/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, sockets and connections of the kind that the mode asks for. */
#ifndef NET_H
#define NET_H

#include <linux/sdp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>

/* The guest's own addresses, on the interface that has the RDMA device. */
#define HOST4		"192.0.2.1"
#define HOST6		"2001:db8::1"
#define HOST_MAPPED	"::ffff:" HOST4
#define SECOND_HOST4	"192.0.2.2"
#define ANY4		"0.0.0.0"
#define ANY6		"::"

/* What narrow_pair() asks for; the kernel doubles it. */
#define NARROW_BUFFER	(64 * 1024)

struct address {
	union {
		struct sockaddr sa;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	};
	socklen_t len;
};

/* By custom @a sends first. It is the connecting end, unless swapped. */
struct pair {
	int a;
	int b;
};

void require_test_guest(void);

struct address address(const char *host, int port);
struct address local_name(int fd);
struct address peer_name(int fd);
int local_port(int fd);
void check_address(struct address got, struct address expected);

/* @family is AF_INET or AF_INET6, whatever socket() is then given. */
int socket_family(int family, int policy);
int socket_with_policy(int family, int policy);
int new_client(int family);
int new_server(int family);

/* These return what the system call does. */
int try_bind(int fd, const char *host, int port);
int try_connect(int fd, struct address to);
int try_disconnect(int fd);

/* Listens on a free port, and returns @fd. */
int listen_on(int fd, const char *host);
int new_listener(void);
int listener_with(int policy, const char *host);
/* A listener that keeps the next connect pending. It holds full_backlog(). */
#define SMALL_BACKLOG	1
int full_listener(void);
int full_backlog(void);
/* Holds a port, but refuses connections until it is told to listen. */
int bound_server(void);

/* Makes @fd non-blocking and begins to connect it; returns @fd. */
int start_connect(int fd, struct address to);
void finish_connect(int fd);

/* Over RDMA, an "sdp" client must have its link before it is accepted. */
void check_client(int fd);
int connect_to(int listener);
/* These wait until the connection has the mode's transport. */
int accept_from(int listener);
struct pair join(int client, int listener, const char *host);
struct pair new_pair(void);
/* Each end has a policy of its own. They need not have a link yet. */
struct pair pair_with(int client_policy, int server_policy);
/* Fixed, small buffers, so that a little data blocks the sender. */
struct pair narrow_pair(void);
/* Over RDMA a send waits long for the reader, so ZCopy is not left to luck. */
struct pair long_grace_pair(void);
/* A long_grace_pair() whose ends both receive in @mode. */
struct pair zcopy_pair(enum sdp_zcopy_mode mode);

/* Lets @fd queue a few MiB with no reader. */
void make_room(int fd);

/* Closes @fd with a reset. */
void abort_connection(int fd);

int get_option(int fd, int level, int name);
int try_option(int fd, int level, int name, int value);
void set_option(int fd, int level, int name, int value);
void set_timeout(int fd, int name, long ms);
void set_linger(int fd, int seconds);
/* The socket keeps the first @keep bytes of each packet; 0 drops it. */
void set_filter(int fd, unsigned int keep);
void set_nonblocking(int fd, bool on);
int socket_error(int fd);
int ioctl_value(int fd, unsigned long request);

/* What poll() reports at once, when asked about everything. */
int poll_now(int fd);
/* Waits for one of @events, and returns poll_now(). */
int wait_for(int fd, int events);
void check_quiet(int fd, int events);
/* Waits until exactly @len bytes can be read. */
void wait_queued(int fd, long len);

/* An epoll instance that watches @fd. */
int new_epoll(int fd, unsigned int events);
/* The events of its next report, or 0 if there is none within @ms. */
unsigned int next_events(int epoll, int ms);

#endif /* NET_H */
