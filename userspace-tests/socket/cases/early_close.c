// SPDX-License-Identifier: GPL-2.0
/* A "both" end that writes and closes before its "sdp" peer has a link. */
#include "../harness/harness.h"

static const long sizes[] = { 0, 1, 1000, BULK };

/* As shipped, the "both" end does not ask. With no kept link it has a lead. */
static void give_a_head_start(void)
{
	set_sysctl("attach_bytes", 256 * KIB);
	set_sysctl("keep_ms", 0);
}

static void send_and_close(int fd, long len)
{
	make_room(fd);
	send_data(fd, 0, len);
	OK(close(fd));
}

/* Returns true if the peer was done before any link came. */
static bool check_all_arrives(int fd, long len)
{
	CHECK_EQ(recv_until_eof(fd, 0), len);
	CHECK_EQ(socket_error(fd), 0);
	check_carried(fd, 0, len);
	return !has_link(fd);
}

static int both_client_of(int listener)
{
	int fd = socket_with_policy(AF_INET, SDP_POLICY_BOTH);

	OK(try_connect(fd, local_name(listener)));
	return fd;
}

/* The listener is full, so it cannot have asked. */
POLICY_TEST(client_behind_full_backlog, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4);

	give_a_head_start();
	OK(listen(listener, 0));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int ahead = both_client_of(listener), child;

		wait_for(listener, POLLIN);
		send_and_close(both_client_of(listener), sizes[i]);
		exchange(ahead, accept_from(listener));
		child = accept_from(listener);
		CHECK(check_all_arrives(child, sizes[i]));
		CHECK_EQ(sdp_info(child).tcp_rx_bytes, sizes[i]);
	}
}

/* The close falls anywhere in the server's Dial and Attach. */
POLICY_TEST(client_races_attach, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4);

	set_sysctl("attach_bytes", 256 * KIB);
	for (int i = 0; i < repeats(64); i++) {
		long len = sizes[i % ARRAY_SIZE(sizes)];
		int client = both_client_of(listener), child;

		send_data(client, 0, 1);
		usleep(chance_below(1 + (20000 >> chance_below(6))));
		make_room(client);
		send_data(client, 1, len);
		OK(close(client));
		child = accept_from(listener);
		check_all_arrives(child, 1 + len);
		OK(close(child));
	}
}

static long serve_and_close(const struct job *job)
{
	send_and_close(accept_from(job->fd), (long)job->len);
	return 0;
}

/* Nothing can hold the client back, so this goes on until the server wins. */
POLICY_TEST(server, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_BOTH, HOST4);
	long deadline = now_ms() + MAX_WAIT_MS;

	give_a_head_start();
	for (size_t i = 0; i < ARRAY_SIZE(sizes);) {
		int client = socket_with_policy(AF_INET, SDP_POLICY_SDP);
		struct job *job = START(serve_and_close, .fd = listener,
					.len = sizes[i]);

		CHECK_LT(now_ms(), deadline);
		wait_blocked(job);
		OK(try_connect(client, local_name(listener)));
		i += check_all_arrives(client, sizes[i]);
		finish(job);
		OK(close(client));
	}
}

/* A half close is no reason to go without a link: the reply needs one. */
POLICY_TEST(half_closed_client_gets_reply, ON_RDMA)
{
	int listener = listener_with(SDP_POLICY_SDP, HOST4), client, child;

	give_a_head_start();
	client = both_client_of(listener);
	send_data(client, 0, 1000);
	OK(shutdown(client, SHUT_WR));
	child = accept_from(listener);
	CHECK_EQ(recv_until_eof(child, 0), 1000);
	send_and_close(child, BULK);
	CHECK_EQ(recv_until_eof(client, 0), BULK);
	CHECK_EQ(link_received(client), BULK);
}
