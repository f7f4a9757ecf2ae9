// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "harness.h"

#define BACKLOG		16

/* The cases change sysctls and open ports, so keep them off real machines. */
void require_test_guest(void)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0));

	if (geteuid() ||
	    (try_bind(fd, HOST4, 0) && try_bind(fd, SECOND_HOST4, 0)))
		errx(EXIT_FAILURE, "run this as root under scripts/guest");
	OK(close(fd));
	if (uses_module() && access("/proc/net/sdpstats", R_OK))
		errx(EXIT_FAILURE, "mode %s needs the ib_sdp module",
		     settings.mode->name);
}

struct address address(const char *host, int port)
{
	struct address addr = { .in6 = { .sin6_port = htons(port) } };

	if (inet_pton(AF_INET, host, &addr.in.sin_addr)) {
		addr.sa.sa_family = AF_INET;
		addr.len = sizeof(addr.in);
	} else {
		CHECK(inet_pton(AF_INET6, host, &addr.in6.sin6_addr));
		addr.sa.sa_family = AF_INET6;
		addr.len = sizeof(addr.in6);
	}
	return addr;
}

struct address local_name(int fd)
{
	struct address addr = { .len = sizeof(addr.in6) };

	OK(getsockname(fd, &addr.sa, &addr.len));
	return addr;
}

struct address peer_name(int fd)
{
	struct address addr = { .len = sizeof(addr.in6) };

	OK(getpeername(fd, &addr.sa, &addr.len));
	return addr;
}

int local_port(int fd)
{
	return ntohs(local_name(fd).in.sin_port);
}

static const char *host_text(const struct address *addr, char *text)
{
	const void *host = &addr->in6.sin6_addr;

	if (addr->sa.sa_family == AF_INET)
		host = &addr->in.sin_addr;
	CHECK(inet_ntop(addr->sa.sa_family, host, text, INET6_ADDRSTRLEN));
	return text;
}

void check_address(struct address got, struct address expected)
{
	char host[INET6_ADDRSTRLEN], wanted[INET6_ADDRSTRLEN];

	CHECK_EQ(got.sa.sa_family, expected.sa.sa_family);
	CHECK_EQ(got.len, expected.len);
	CHECK_EQ(ntohs(got.in.sin_port), ntohs(expected.in.sin_port));
	if (strcmp(host_text(&got, host), host_text(&expected, wanted)) != 0)
		FAIL("the address is %s, not %s", host, wanted);
}

int socket_family(int family, int policy)
{
	if (policy == PLAIN_TCP)
		return family;
	return family == AF_INET ? AF_INET_SDP : AF_INET6_SDP;
}

int socket_with_policy(int family, int policy)
{
	int fd = OK(socket(socket_family(family, policy), SOCK_STREAM, 0));

	if (policy != PLAIN_TCP && policy != SDP_POLICY_SDP)
		set_option(fd, SOL_SDP, SDP_POLICY, policy);
	return fd;
}

int new_client(int family)
{
	return socket_with_policy(family, settings.mode->client_policy);
}

int new_server(int family)
{
	return socket_with_policy(family, settings.mode->server_policy);
}

int try_bind(int fd, const char *host, int port)
{
	struct address addr = address(host, port);

	return bind(fd, &addr.sa, addr.len);
}

int try_connect(int fd, struct address to)
{
	return connect(fd, &to.sa, to.len);
}

int try_disconnect(int fd)
{
	struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	return connect(fd, &nowhere, sizeof(nowhere));
}

int listen_on(int fd, const char *host)
{
	OK(try_bind(fd, host, 0));
	OK(listen(fd, BACKLOG));
	return fd;
}

int new_listener(void)
{
	return listen_on(new_server(AF_INET), HOST4);
}

int listener_with(int policy, const char *host)
{
	int family = address(host, 0).sa.sa_family;

	return listen_on(socket_with_policy(family, policy), host);
}

int bound_server(void)
{
	int fd = new_server(AF_INET);

	OK(try_bind(fd, HOST4, 0));
	return fd;
}

int full_backlog(void)
{
	/* TCP's own queue is behind the children that were accepted early. */
	bool two_queues = settings.mode->server_policy == SDP_POLICY_SDP;

	/* Linux admits one more than it is told to. */
	return (SMALL_BACKLOG + 1) * (two_queues ? 2 : 1);
}

int full_listener(void)
{
	int listener = bound_server();

	OK(listen(listener, SMALL_BACKLOG));
	for (int i = 0; i < full_backlog(); i++) {
		int fd = connect_to(listener);

		/* Such a listener queues its children as they get links. */
		if (settings.mode->server_policy == SDP_POLICY_SDP)
			wait_rdma(fd);
	}
	return listener;
}

int start_connect(int fd, struct address to)
{
	set_nonblocking(fd, true);
	FAILS(try_connect(fd, to), EINPROGRESS);
	return fd;
}

void finish_connect(int fd)
{
	wait_for(fd, POLLOUT);
	CHECK_EQ(socket_error(fd), 0);
}

void check_client(int fd)
{
	if (over_rdma() && sdp_info(fd).policy == SDP_POLICY_SDP)
		check_rdma(fd);
}

int connect_to(int listener)
{
	struct address to = local_name(listener);
	int fd = new_client(to.sa.sa_family);

	OK(try_connect(fd, to));
	check_client(fd);
	return fd;
}

int accept_from(int listener)
{
	int fd = OK(accept(listener, NULL, NULL));

	if (over_rdma())
		wait_rdma(fd);
	return fd;
}

struct pair join(int client, int listener, const char *host)
{
	struct pair p = { .a = client };

	OK(try_connect(client, address(host, local_port(listener))));
	check_client(client);
	p.b = accept_from(listener);
	if (over_rdma())
		wait_rdma(client);
	else if (settings.mode->server_policy == SDP_POLICY_TCP &&
		 sdp_info(client).policy == SDP_POLICY_BOTH)
		wait_fallback(client, SDP_FALLBACK_NO_LISTENER);
	return p;
}

static struct pair make_pair(int client, int server)
{
	struct pair p = join(client, listen_on(server, HOST4), HOST4);

	OK(close(server));
	/* Or a short case would nearly always be over before its first link. */
	if (at_random() && chance_below(4))
		WAIT_UNTIL(has_link(p.a));
	return settings.swap ? (struct pair){ p.b, p.a } : p;
}

struct pair pair_with(int client_policy, int server_policy)
{
	return make_pair(socket_with_policy(AF_INET, client_policy),
			 socket_with_policy(AF_INET, server_policy));
}

struct pair new_pair(void)
{
	return make_pair(new_client(AF_INET), new_server(AF_INET));
}

static int narrow(int fd)
{
	set_option(fd, SOL_SOCKET, SO_SNDBUF, NARROW_BUFFER);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, NARROW_BUFFER);
	/* Loopback's huge segments would stall on so small a window. */
	set_option(fd, SOL_TCP, TCP_MAXSEG, 8192);
	return fd;
}

struct pair narrow_pair(void)
{
	return make_pair(narrow(new_client(AF_INET)),
			 narrow(new_server(AF_INET)));
}

struct pair long_grace_pair(void)
{
	struct pair p;

	set_sysctl("zcopy_grace_ms", MAX_GRACE_MS);
	p = new_pair();
	warm_up(p);
	return p;
}

struct pair zcopy_pair(enum sdp_zcopy_mode mode)
{
	struct pair p = long_grace_pair();

	set_zcopy_mode(p.a, mode);
	set_zcopy_mode(p.b, mode);
	return p;
}

void make_room(int fd)
{
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, 2 * MIB);
}

void abort_connection(int fd)
{
	set_linger(fd, 0);
	OK(close(fd));
}

int get_option(int fd, int level, int name)
{
	socklen_t len = sizeof(int);
	int value;

	OK(getsockopt(fd, level, name, &value, &len));
	CHECK_EQ(len, sizeof(value));
	return value;
}

int try_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

void set_option(int fd, int level, int name, int value)
{
	OK(try_option(fd, level, name, value));
}

void set_timeout(int fd, int name, long ms)
{
	struct timeval time = { ms / 1000, ms % 1000 * 1000 };

	OK(setsockopt(fd, SOL_SOCKET, name, &time, sizeof(time)));
}

void set_linger(int fd, int seconds)
{
	struct linger linger = { .l_onoff = 1, .l_linger = seconds };

	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
}

void set_filter(int fd, unsigned int keep)
{
	struct sock_filter code = BPF_STMT(BPF_RET | BPF_K, keep);
	struct sock_fprog program = { 1, &code };

	OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
		      sizeof(program)));
}

void set_nonblocking(int fd, bool on)
{
	int value = on;

	OK(ioctl(fd, FIONBIO, &value));
}

int socket_error(int fd)
{
	return get_option(fd, SOL_SOCKET, SO_ERROR);
}

int ioctl_value(int fd, unsigned long request)
{
	int value;

	OK(ioctl(fd, request, &value));
	return value;
}

static int poll_one(int fd, int events, int ms)
{
	struct pollfd pollfd = { .fd = fd, .events = (short)events };

	OK(poll(&pollfd, 1, ms));
	return pollfd.revents;
}

int poll_now(int fd)
{
	return poll_one(fd, POLLIN | POLLPRI | POLLOUT | POLLRDHUP, 0);
}

int wait_for(int fd, int events)
{
	long deadline = now_ms() + MAX_WAIT_MS;
	int got = poll_one(fd, events, MAX_WAIT_MS);

	if (!(got & events))
		FAIL("poll for %#x gave %#x", events, got);
	/* poll() looks once more as it times out, which would hide this. */
	if (now_ms() >= deadline)
		FAIL("poll for %#x was never woken", events);
	return poll_now(fd);
}

void check_quiet(int fd, int events)
{
	CHECK_EQ(poll_one(fd, events, QUIET_MS), 0);
}

void wait_queued(int fd, long len)
{
	WAIT_UNTIL(ioctl_value(fd, FIONREAD) >= len);
	CHECK_EQ(ioctl_value(fd, FIONREAD), len);
}

int new_epoll(int fd, unsigned int events)
{
	struct epoll_event event = { .events = events };
	int epoll = OK(epoll_create1(0));

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

unsigned int next_events(int epoll, int ms)
{
	struct epoll_event event;

	return OK(epoll_wait(epoll, &event, 1, ms)) ? event.events : 0;
}
