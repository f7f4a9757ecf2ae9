// SPDX-License-Identifier: GPL-2.0
/* SDP_INFO, /proc/net/sdp, /proc/net/sdpstats and /proc/net/tcp. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "../harness/harness.h"

/* The column must hold HOST4 and @port, as /proc/net/tcp prints them. */
static void check_address_column(int fd, enum column column, int port)
{
	check_column(fd, column, "%08X:%04X",
		     address(HOST4, 0).in.sin_addr.s_addr, port);
}

static bool listed(unsigned long inode)
{
	struct row row;

	return find_row(inode, &row);
}

SDP_TEST(info_without_connection)
{
	struct sdp_info info = sdp_info(new_client(AF_INET));

	CHECK_EQ(info.policy, SDP_POLICY_SDP);
	CHECK_EQ(info.transport, SDP_TRANSPORT_NONE);
	CHECK_EQ(info.fallback, SDP_FALLBACK_NONE);
	CHECK_EQ(info.port, 0);
	check_zeroed(info.device, sizeof(info.device));
	check_carried(new_client(AF_INET), 0, 0);
	CHECK_EQ(sdp_info(new_listener()).transport, SDP_TRANSPORT_NONE);
}

SDP_TEST(info_names_device)
{
	struct sdp_info info = sdp_info(new_pair().a);
	char path[128];

	OK(snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%d",
		    info.device, info.port));
	OK(access(path, F_OK));
}

SDP_TEST(info_fits_any_length)
{
	const socklen_t part = offsetof(struct sdp_info, device);
	int fd = socket_with_policy(AF_INET, SDP_POLICY_BOTH);
	char *buf = new_buffer(PAGE);
	socklen_t len = 1;

	OK(getsockopt(fd, SOL_SDP, SDP_INFO, buf, &len));
	CHECK_EQ(len, 1);
	CHECK_EQ(buf[0], SDP_POLICY_BOTH);
	check_zeroed(buf + 1, part);
	len = PAGE;
	OK(getsockopt(fd, SOL_SDP, SDP_INFO, buf, &len));
	CHECK_EQ(len, sizeof(struct sdp_info));
	FAILS(getsockopt(fd, SOL_SDP, SDP_INFO, NULL, &len), EFAULT);
	len = -1;
	FAILS(getsockopt(fd, SOL_SDP, SDP_INFO, buf, &len), EINVAL);
}

SDP_TEST(row_of_listener)
{
	int fd;

	drop_root();
	fd = new_listener();
	check_address_column(fd, COLUMN_LOCAL, local_port(fd));
	check_column(fd, COLUMN_REMOTE, "00000000:0000");
	check_column(fd, COLUMN_UID, "%d", NOBODY);
	check_column(fd, COLUMN_STATE, "%02X", TCP_LISTEN);
	check_column(fd, COLUMN_POLICY, "sdp");
	check_column(fd, COLUMN_TRANSPORT, "-");
	check_column(fd, COLUMN_FALLBACK, "-");
}

SDP_TEST(row_of_connection)
{
	struct pair p = long_grace_pair();
	struct sdp_info info;

	transfer(p.a, p.b, 0, LARGE);
	send_data(p.b, 0, 0x123);
	wait_queued(p.a, 0x123);
	check_column(p.a, COLUMN_QUEUES, "00000123:00000000");
	recv_data(p.a, 0, 0x123);

	info = sdp_info(p.a);
	check_address_column(p.a, COLUMN_LOCAL, local_port(p.a));
	check_address_column(p.a, COLUMN_REMOTE, local_port(p.b));
	check_column(p.a, COLUMN_STATE, "%02X", TCP_ESTABLISHED);
	check_column(p.a, COLUMN_TRANSPORT,
		     settings.device == ON_SIW ? "iwarp" :
		     settings.device == ON_IB ? "ib" : "roce");
	check_column(p.a, COLUMN_DEVICE, "%s", info.device);
	check_column(p.a, COLUMN_FALLBACK, "-");
	check_column(p.a, COLUMN_BCOPY_TX, "%llu", info.bcopy_tx_bytes);
	check_column(p.a, COLUMN_BCOPY_RX, "%d", 0x123);
	check_column(p.a, COLUMN_ZCOPY_TX, "%ld", zcopy_sent(p.a));
	check_column(p.a, COLUMN_ZCOPY_RX, "0");
	check_column(p.b, COLUMN_ZCOPY_RX, "%ld", zcopy_sent(p.a));
	check_column(p.a, COLUMN_TCP_TX, "0");
	check_column(p.a, COLUMN_TCP_RX, "0");
}

SDP_TEST(row_of_pending_connect)
{
	int listener = listener_with(SDP_POLICY_BOTH, HOST4), fd;
	struct address to = local_name(listener);

	/* The first client fills the queue, so the second's SYN is dropped. */
	OK(listen(listener, 0));
	connect_to(listener);
	fd = start_connect(new_client(AF_INET), to);
	check_address_column(fd, COLUMN_REMOTE, ntohs(to.in.sin_port));
	check_column(fd, COLUMN_STATE, "%02X", TCP_SYN_SENT);
}

SDP_TEST(row_comes_and_goes)
{
	int fd = bound_server();
	unsigned long inode = inode_of(fd);

	CHECK(!listed(inode));
	OK(listen(fd, 1));
	CHECK(listed(inode));
	OK(close(fd));
	CHECK(!listed(inode));
}

SDP_TEST(counters_match_sockets)
{
	long active = counter("active_opens");
	long passive = counter("passive_opens");
	long bcopy_tx = counter("bcopy_tx_bytes");
	long bcopy_rx = counter("bcopy_rx_bytes");
	long read_tx = counter("zcopy_read_tx_bytes");
	long read_rx = counter("zcopy_read_rx_bytes");
	long write_tx = counter("zcopy_write_tx_bytes");
	long write_rx = counter("zcopy_write_rx_bytes");
	struct pair p = zcopy_pair(SDP_ZCOPY_READ);
	struct sdp_info from, to;

	transfer(p.a, p.b, 0, 1000);
	transfer(p.a, p.b, 1000, LARGE);
	check_zcopied(p, 1000 + LARGE);
	set_zcopy_mode(p.b, SDP_ZCOPY_WRITE);
	transfer(p.a, p.b, 0, LARGE);
	from = sdp_info(p.a);
	to = sdp_info(p.b);
	CHECK_GT(from.zcopy_read_tx_bytes, 0);
	CHECK_GT(from.zcopy_write_tx_bytes, 0);
	CHECK_EQ(counter("active_opens") - active, 1);
	CHECK_EQ(counter("passive_opens") - passive, 1);
	CHECK_EQ(counter("bcopy_tx_bytes") - bcopy_tx, from.bcopy_tx_bytes);
	CHECK_EQ(counter("bcopy_rx_bytes") - bcopy_rx, to.bcopy_rx_bytes);
	CHECK_EQ(counter("zcopy_read_tx_bytes") - read_tx,
		 from.zcopy_read_tx_bytes);
	CHECK_EQ(counter("zcopy_read_rx_bytes") - read_rx,
		 to.zcopy_read_rx_bytes);
	CHECK_EQ(counter("zcopy_write_tx_bytes") - write_tx,
		 from.zcopy_write_tx_bytes);
	CHECK_EQ(counter("zcopy_write_rx_bytes") - write_rx,
		 to.zcopy_write_rx_bytes);
}

SDP_TEST(failed_connect_is_counted)
{
	long failures = counter("connect_failures");
	int fd = new_client(AF_INET);

	FAILS(try_connect(fd, local_name(bound_server())), ECONNREFUSED);
	CHECK_EQ(counter("connect_failures") - failures, 1);
}

SDP_TEST(per_namespace)
{
	int listener = new_listener();
	struct pair p = join(new_client(AF_INET), listener, HOST4);
	pid_t child = OK(fork());

	if (!child) {
		enter_new_netns();
		open_counters();
		CHECK_EQ(counter("active_opens"), 0);
		CHECK(!listed(inode_of(listener)));
		CHECK(!listed(inode_of(p.a)));
		OK(try_bind(new_server(AF_INET), ANY4, local_port(listener)));
		_exit(0);
	}
	wait_child(child);
	exchange(p.a, p.b);
}

static long churn(const struct job *job)
{
	for (int i = 0; i < repeats(48); i++) {
		struct pair p = join(new_client(AF_INET), job->fd, HOST4);

		exchange(p.a, p.b);
		if (i % 2)
			abort_connection(p.a);
		else
			OK(close(p.a));
		OK(close(p.b));
	}
	return 0;
}

SDP_TEST(read_during_churn)
{
	int listener = new_listener();
	struct job *job = START(churn, .fd = listener);
	long opens = 0;

	while (!job->done) {
		long now = counter("active_opens");

		CHECK_GE(now, opens);
		opens = now;
		/* No socket has this inode; every row is still checked. */
		CHECK(!listed(-1));
	}
	finish(job);
	CHECK(listed(inode_of(listener)));
}

/* The state in /proc/net/tcp of the end with these ports; 0 if it has none. */
static long tcp_table_state(int local, int remote)
{
	unsigned int host = address(HOST4, 0).in.sin_addr.s_addr;
	FILE *table = fopen("/proc/net/tcp", "r");
	char line[256], wanted[32];
	long state = 0;
	int len;

	CHECK(table);
	len = OK(snprintf(wanted, sizeof(wanted), "%08X:%04X %08X:%04X", host,
			  local, remote ? host : 0, remote));
	while (fgets(line, sizeof(line), table)) {
		const char *found = strstr(line, wanted);

		if (found)
			state = strtol(found + len, NULL, 16);
	}
	OK(fclose(table));
	return state;
}

TEST(tcp_table_follows_to_time_wait)
{
	int listener = new_listener();
	struct pair p = join(new_client(AF_INET), listener, HOST4);
	int client = local_port(p.a), server = local_port(p.b);

	exchange(p.a, p.b);
	CHECK_EQ(tcp_table_state(server, 0), TCP_LISTEN);
	CHECK_EQ(tcp_table_state(client, server), TCP_ESTABLISHED);
	CHECK_EQ(tcp_table_state(server, client), TCP_ESTABLISHED);
	OK(close(p.a));
	recv_eof(p.b);
	CHECK_EQ(tcp_table_state(server, client), TCP_CLOSE_WAIT);
	OK(close(p.b));
	WAIT_UNTIL(tcp_table_state(client, server) == TCP_TIME_WAIT);
	WAIT_UNTIL(!tcp_table_state(server, client));
}

static bool has_line(const char *path, const char *part, const char *end)
{
	FILE *file = fopen(path, "r");
	bool found = false;
	char line[512];

	CHECK(file);
	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, part) && strstr(line, end);
	OK(fclose(file));
	return found;
}

/* Has the end at @port, whose peer is at @peer_port, a row of this @kind? */
static bool has_kind(int port, int peer_port, const char *kind)
{
	char ports[32];

	OK(snprintf(ports, sizeof(ports), ":%04X 010200C0:%04X ", port,
		    peer_port));
	return has_line("/proc/net/sdp", ports, kind);
}

RDMA_TEST(rows_of_children_and_orphans)
{
	int listener = new_listener(), here = local_port(listener), there;
	int client = new_client(AF_INET);
	struct pair p;
	size_t sent;

	OK(try_connect(client, local_name(listener)));
	there = local_port(client);
	WAIT_UNTIL(has_kind(here, there, " unaccepted\n"));
	accept_from(listener);
	CHECK(has_kind(here, there, " open\n"));

	p = narrow_pair();
	here = local_port(p.a);
	there = local_port(p.b);
	sent = send_until_stuck(p.a);
	OK(close(p.a));
	CHECK(has_kind(here, there, " orphan\n"));
	CHECK_EQ(recv_until_eof(p.b, 0), sent);
	OK(close(p.b));
	WAIT_UNTIL(!has_kind(here, there, " orphan\n"));
}

SDP_TEST(fdinfo_names_the_policy)
{
	char path[64];

	OK(snprintf(path, sizeof(path), "/proc/self/fdinfo/%d",
		    socket_with_policy(AF_INET6, SDP_POLICY_TCP)));
	CHECK(has_line(path, "sdp_policy:", "\ttcp\n"));
}
