// SPDX-License-Identifier: GPL-2.0
/*
 * Times one kind of traffic between two processes, and prints a line of JSON.
 *
 * Every socket call goes through a struct transport, so that the same loops
 * measure every kind of socket.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/sdp.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define PAGE_BYTES		4096
#define BACKLOG			128

struct socket_calls {
	typeof(socket) *socket;
	typeof(setsockopt) *setsockopt;
	typeof(bind) *bind;
	typeof(getsockname) *getsockname;
	typeof(listen) *listen;
	typeof(accept) *accept;
	typeof(connect) *connect;
	typeof(send) *send;
	typeof(recv) *recv;
	typeof(close) *close;
};

struct transport {
	const char *name;
	int family;
	const struct socket_calls *calls;
};

struct run {
	const struct socket_calls *calls;
	int family;
	struct sockaddr_in address;
	int listener;
	/* The connection, for a test that keeps one. */
	int fd;
	size_t size;
	unsigned char *pattern;
	unsigned char *received;
};

/* Each function does @count operations, and leaves none in flight. */
struct test {
	const char *name;
	void (*client)(struct run *run, long count);
	void (*server)(struct run *run, long count);
};

static const struct socket_calls system_calls = {
	.socket		= socket,
	.setsockopt	= setsockopt,
	.bind		= bind,
	.getsockname	= getsockname,
	.listen		= listen,
	.accept		= accept,
	.connect	= connect,
	.send		= send,
	.recv		= recv,
	.close		= close,
};

static const struct transport transports[] = {
	{ "tcp", AF_INET, &system_calls },
	{ "sdp", AF_SDP, &system_calls },
};

static long check(long result, const char *call)
{
	if (result < 0)
		err(1, "%s", call);
	return result;
}

static int open_socket(struct run *run)
{
	int fd = check(run->calls->socket(run->family, SOCK_STREAM, 0),
		       "socket");
	int on = 1;

	check(run->calls->setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on,
				     sizeof(on)), "TCP_NODELAY");
	return fd;
}

static void open_listener(struct run *run)
{
	struct sockaddr *address = (struct sockaddr *)&run->address;
	socklen_t length = sizeof(run->address);

	run->listener = open_socket(run);
	check(run->calls->bind(run->listener, address, length), "bind");
	check(run->calls->listen(run->listener, BACKLOG), "listen");
	check(run->calls->getsockname(run->listener, address, &length),
	      "getsockname");
}

static void ensure_connected(struct run *run)
{
	if (run->fd >= 0)
		return;
	run->fd = open_socket(run);
	check(run->calls->connect(run->fd, (struct sockaddr *)&run->address,
				  sizeof(run->address)), "connect");
}

static void ensure_accepted(struct run *run)
{
	if (run->fd < 0)
		run->fd = check(run->calls->accept(run->listener, NULL, NULL),
				"accept");
}

static void disconnect(struct run *run)
{
	if (run->fd >= 0)
		check(run->calls->close(run->fd), "close");
	run->fd = -1;
}

static void send_all(struct run *run, size_t size)
{
	for (size_t done = 0; done < size;)
		done += check(run->calls->send(run->fd, run->pattern + done,
					       size - done, 0), "send");
}

static void receive_all(struct run *run, size_t size)
{
	for (size_t done = 0; done < size;) {
		long got = check(run->calls->recv(run->fd, run->received + done,
						  size - done, 0), "recv");

		if (!got)
			errx(1, "the peer closed early");
		done += got;
	}
}

static void stream_client(struct run *run, long count)
{
	ensure_connected(run);
	while (count--)
		send_all(run, run->size);
	receive_all(run, 1);
}

static void stream_server(struct run *run, long count)
{
	ensure_accepted(run);
	while (count--)
		receive_all(run, run->size);
	send_all(run, 1);
}

static void pingpong_client(struct run *run, long count)
{
	ensure_connected(run);
	while (count--) {
		send_all(run, run->size);
		receive_all(run, run->size);
	}
}

static void pingpong_server(struct run *run, long count)
{
	ensure_accepted(run);
	while (count--) {
		receive_all(run, run->size);
		send_all(run, run->size);
	}
}

static void connect_client(struct run *run, long count)
{
	while (count--) {
		pingpong_client(run, 1);
		disconnect(run);
	}
}

static void connect_server(struct run *run, long count)
{
	while (count--) {
		pingpong_server(run, 1);
		disconnect(run);
	}
}

static const struct test tests[] = {
	{ "stream", stream_client, stream_server },
	{ "pingpong", pingpong_client, pingpong_server },
	{ "connect", connect_client, connect_server },
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* After fork(), so that no page is shared or first touched while timed. */
static void allocate_buffers(struct run *run)
{
	if (posix_memalign((void **)&run->pattern, PAGE_BYTES, run->size) ||
	    posix_memalign((void **)&run->received, PAGE_BYTES, run->size))
		errx(1, "out of memory");
	srandom(1);
	for (size_t i = 0; i < run->size; i++)
		run->pattern[i] = random();
	memset(run->received, 0, run->size);
}

static long warm_up_count(long count)
{
	return count / 8 + 1;
}

/* Comparing every message would be timed too, so the last stands for all. */
static void serve(struct run *run, const struct test *test, long count)
{
	check(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
	allocate_buffers(run);
	test->server(run, warm_up_count(count));
	test->server(run, count);
	/* Sleep until the client has read its clock and closed. */
	if (run->fd >= 0 && run->calls->recv(run->fd, run->received, 1, 0))
		errx(1, "the stream did not end where it should");
	if (memcmp(run->received, run->pattern, run->size) != 0)
		errx(1, "the data arrived corrupted");
	disconnect(run);
}

static double measure(struct run *run, const struct test *test, long count)
{
	double seconds;

	allocate_buffers(run);
	test->client(run, warm_up_count(count));
	seconds = now();
	test->client(run, count);
	seconds = now() - seconds;
	disconnect(run);
	return seconds;
}

static _Noreturn void bad_arguments(void)
{
	errx(2, "usage: tcp|sdp stream|pingpong|connect IPV4 SIZE COUNT");
}

static const struct transport *parse_transport(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(transports); i++)
		if (!strcmp(transports[i].name, name))
			return &transports[i];
	bad_arguments();
}

static const struct test *parse_test(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		if (!strcmp(tests[i].name, name))
			return &tests[i];
	bad_arguments();
}

static long parse_positive(const char *text)
{
	char *end;
	long value;

	errno = 0;
	value = strtol(text, &end, 10);
	if (errno || *end || value <= 0)
		errx(2, "not a positive number: %s", text);
	return value;
}

int main(int argc, char **argv)
{
	struct run run = { .address.sin_family = AF_INET, .fd = -1 };
	const struct transport *transport;
	const struct test *test;
	double seconds;
	pid_t server;
	long count;
	int status;

	if (argc != 6 || !inet_aton(argv[3], &run.address.sin_addr))
		bad_arguments();
	transport = parse_transport(argv[1]);
	test = parse_test(argv[2]);
	run.calls = transport->calls;
	run.family = transport->family;
	run.size = parse_positive(argv[4]);
	count = parse_positive(argv[5]);

	open_listener(&run);
	server = check(fork(), "fork");
	if (!server) {
		serve(&run, test, count);
		exit(0);
	}
	run.calls->close(run.listener);
	seconds = measure(&run, test, count);
	check(waitpid(server, &status, 0), "waitpid");
	if (status)
		errx(1, "the server failed");

	printf("{\"count\": %ld, \"seconds\": %.9f}\n", count, seconds);
	return 0;
}
