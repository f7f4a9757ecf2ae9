// SPDX-License-Identifier: GPL-2.0
/*
 * The command echo, and those that call it. Each end prints a line for each
 * connection: its transport and its fallback reason, on which SDP_INFO,
 * /proc/net/sdp and the counters have to agree.
 */
#include <stdio.h>

#include "checked.h"

#define MESSAGE		20000

static const char *const transports[] = { "-", "tcp", "ib", "roce", "iwarp" };
static const char *const reasons[] = {
	"-", "policy", "loopback", "no_device", "no_route", "iwarp",
	"namespace", "no_listener", "no_resources", "timeout", "cached",
	"handshake", "tcp_peer", "denied", "idle", "nat", "ipsec", "link_lost",
	"urgent", "option",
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
static void report(int fd)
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
	/* Only a close counts idleness. The peer may be counted here too. */
	if (reason && reason != SDP_FALLBACK_IDLE)
		CHECK_GT(fallbacks(reason), before[reason]);
	printf("%s %s\n", transport, reasons[reason]);
}

void echo(void)
{
	char message[MESSAGE];

	open_counters();
	note_fallbacks();
	for (int listener = plain_listener();;) {
		int fd = OK(accept(listener, NULL, NULL));
		ssize_t got = recv(fd, message, MESSAGE, MSG_WAITALL);

		/* A client that wanted RDMA, and got none. */
		if (!got || (got < 0 && errno == ECONNRESET)) {
			OK(close(fd));
			continue;
		}
		CHECK_EQ(got, MESSAGE);
		await_answer(fd);
		report(fd);
		note_fallbacks();
		CHECK_EQ(OK(send(fd, message, MESSAGE, 0)), MESSAGE);
		OK(close(fd));
	}
}

/* If it cannot connect, the line is the error's name. */
static void call_one(struct address to)
{
	int fd = plain_socket(to);
	size_t pos = now_ms();

	note_fallbacks();
	if (try_connect(fd, to)) {
		puts(strerrorname_np(errno));
	} else {
		await_answer(fd);
		send_data(fd, pos, MESSAGE);
		recv_data(fd, pos, MESSAGE);
		report(fd);
	}
	OK(close(fd));
}

void call_each(void)
{
	open_counters();
	for (char **host = options.words; *host; host++)
		call_one(address(*host, options.port));
}
