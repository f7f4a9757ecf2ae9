// SPDX-License-Identifier: GPL-2.0
/*
 * The command echo, and those that call it. Each end prints a line for each
 * connection: its transport and its fallback reason, on which SDP_INFO,
 * /proc/net/sdp and the counters have to agree.
 */
#include <stdio.h>
#include <sys/epoll.h>

#include "checked.h"

#define MESSAGE		20000
#define RECALL_MS	200

static const char *const transports[] = { "-", "tcp", "ib", "roce", "iwarp" };
static const char *const reasons[] = {
	"-", "policy", "loopback", "no_device", "no_route", "iwarp",
	"namespace", "no_listener", "no_resources", "timeout", "cached",
	"handshake", "tcp_peer", "denied",
};

static long before[ARRAY_SIZE(reasons)];

static long fallbacks(size_t reason)
{
	char name[32];

	OK(snprintf(name, sizeof(name), "fallback_%s", reasons[reason]));
	return counter(name);
}

static void note_fallbacks(void)
{
	for (size_t reason = 1; reason < ARRAY_SIZE(reasons); reason++)
		before[reason] = fallbacks(reason);
}

/* Call this when the message has arrived. */
static enum sdp_fallback report(int fd)
{
	struct sdp_info info = sdp_info(fd);
	const char *transport = transports[info.transport];
	size_t reason = info.fallback;
	struct row row;

	CHECK(find_row(inode_of(fd), &row));
	CHECK(!strcmp(row.column[COLUMN_TRANSPORT], transport));
	CHECK(!strcmp(row.column[COLUMN_FALLBACK], reasons[reason]));
	CHECK_EQ(number(row.column[COLUMN_BCOPY_RX]) +
		 number(row.column[COLUMN_ZCOPY_RX]), reason ? 0 : MESSAGE);
	if (reason)
		CHECK_EQ(fallbacks(reason), before[reason] + 1);
	printf("%s %s\n", transport, reasons[reason]);
	return reason;
}

void echo(void)
{
	char message[MESSAGE];

	open_counters();
	note_fallbacks();
	for (int listener = plain_listener();;) {
		int fd = OK(accept(listener, NULL, NULL));

		CHECK_EQ(OK(recv(fd, message, MESSAGE, MSG_WAITALL)), MESSAGE);
		report(fd);
		note_fallbacks();
		CHECK_EQ(OK(send(fd, message, MESSAGE, 0)), MESSAGE);
		OK(close(fd));
	}
}

/* First prints the transport that was chosen when connect() returned. */
static int connect_with_epoll(int fd, struct address to)
{
	struct epoll_event event = { .events = EPOLLOUT | EPOLLET };
	int epoll = OK(epoll_create1(0));

	set_nonblocking(fd, true);
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	FAILS(try_connect(fd, to), EINPROGRESS);
	puts(transports[sdp_info(fd).transport]);
	CHECK_EQ(OK(epoll_wait(epoll, &event, 1, -1)), 1);
	CHECK_EQ(event.events, EPOLLOUT);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
	CHECK(OK(fcntl(fd, F_GETFL)) & O_NONBLOCK);
	set_nonblocking(fd, false);
	return close(epoll);
}

/* If it cannot connect, the line is the error's name. */
static enum sdp_fallback call_one(struct address to)
{
	enum sdp_fallback reason = SDP_FALLBACK_NONE;
	int fd = plain_socket(to);
	size_t pos = now_ms();

	note_fallbacks();
	if (options.epoll ? connect_with_epoll(fd, to) : try_connect(fd, to)) {
		puts(strerrorname_np(errno));
	} else {
		send_data(fd, pos, MESSAGE);
		recv_data(fd, pos, MESSAGE);
		reason = report(fd);
	}
	OK(close(fd));
	return reason;
}

void call_each(void)
{
	open_counters();
	for (char **host = options.words; *host; host++)
		call_one(address(*host, options.port));
}

/* Last prints the milliseconds from the first call to the last one. */
void call_while_cached(void)
{
	struct address to = address(*options.words, options.port);
	long start = now_ms();

	open_counters();
	call_one(to);
	while (call_one(to) == SDP_FALLBACK_CACHED)
		sleep_ms(RECALL_MS);
	printf("%ld\n", now_ms() - start);
}
