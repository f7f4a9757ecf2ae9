// SPDX-License-Identifier: GPL-2.0
/*
 * When a "both" connection takes a link, and when it gives it back. How each
 * call fares in the middle of that is in its own subject, as a SWITCH_TEST.
 */
#include <endian.h>
#include <linux/sockios.h>
#include <stdint.h>

#include "../harness/harness.h"

#define SHORT_IDLE_MS	50
#define RESUME_TYPE	1

static void check_no_link_comes(struct pair p, long attaches)
{
	check_quiet(p.a, POLLIN);
	check_fallback(p.a, SDP_FALLBACK_IDLE);
	check_fallback(p.b, SDP_FALLBACK_IDLE);
	CHECK_EQ(counter("attaches"), attaches);
}

BOTH_TEST(short_connection_holds_no_link)
{
	long attaches = counter("attaches"), links = counter("links_made");
	long ends = counter("host_connections");
	long idle = counter("fallback_idle");
	struct pair p = new_pair();

	exchange(p.a, p.b);
	transfer(p.a, p.b, 0, LARGE);
	check_no_link_comes(p, attaches);
	CHECK_LE(counter("host_connections"), ends);
	CHECK_EQ(sdp_info(p.a).tcp_tx_bytes, 100 + LARGE);
	CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, 100 + LARGE);
	check_column(p.a, COLUMN_FALLBACK, "idle");
	check_column(p.a, COLUMN_DEVICE, "-");
	OK(close(p.a));
	OK(close(p.b));
	WAIT_UNTIL(counter("fallback_idle") >= idle + 2);
	CHECK_EQ(counter("fallback_idle"), idle + 2);
	CHECK_EQ(counter("links_made"), links);
}

/* In all it makes more calls than attach_calls, but never within idle_ms. */
BOTH_TEST(trickle_holds_no_link)
{
	long attaches = counter("attaches");
	struct pair p;

	set_sysctl("idle_ms", SHORT_IDLE_MS);
	set_sysctl("attach_calls", 5);
	p = new_pair();
	for (int i = 0; i < 5; i++) {
		exchange(p.a, p.b);
		OK(poll(NULL, 0, 3 * SHORT_IDLE_MS));
	}
	check_no_link_comes(p, attaches);
}

BOTH_TEST(calls_that_move_nothing_do_not_count)
{
	long attaches = counter("attaches");
	struct pair p = new_pair();
	char byte = 0;

	for (long i = 0; i < 2 * get_sysctl("attach_calls"); i++) {
		CHECK_EQ(send(p.a, &byte, 0, 0), 0);
		FAILS(recv(p.a, &byte, 1, MSG_DONTWAIT), EAGAIN);
	}
	check_no_link_comes(p, attaches);
}

static void check_one_more_byte_attaches(struct pair p, long pos)
{
	transfer(p.a, p.b, pos, 1);
	wait_rdma(p.a);
	wait_rdma(p.b);
	transfer(p.a, p.b, pos + 1, 100);
	CHECK_LE(sdp_info(p.b).tcp_rx_bytes, pos + 1);
	CHECK_GE(link_received(p.b), 100);
}

BOTH_TEST(attaches_at_64_calls)
{
	long attaches = counter("attaches");
	struct pair p;

	set_sysctl("idle_ms", MAX_IDLE_MS);
	p = new_pair();
	for (long pos = 0; pos < 63; pos++) {
		send_data(p.a, pos, 1);
		recv_data(p.b, pos, 1);
	}
	check_no_link_comes(p, attaches);
	check_one_more_byte_attaches(p, 63);
}

BOTH_TEST(attaches_at_256_kib)
{
	long attaches = counter("attaches");
	struct pair p;

	set_sysctl("idle_ms", MAX_IDLE_MS);
	p = new_pair();
	transfer(p.a, p.b, 0, 256 * KIB - 1);
	check_no_link_comes(p, attaches);
	check_one_more_byte_attaches(p, 256 * KIB - 1);
}

/* Streams each way until both use a link; returns the new position. */
static long keep_busy(struct pair p, long pos)
{
	long from_a = link_received(p.b), from_b = link_received(p.a);
	long deadline = now_ms() + MAX_WAIT_MS;

	while (link_received(p.b) == from_a || link_received(p.a) == from_b) {
		long len = 1 + chance_below(LARGE);

		CHECK_LT(now_ms(), deadline);
		transfer(p.a, p.b, pos, len);
		transfer(p.b, p.a, pos, len);
		pos += len;
	}
	return pos;
}

/* So that neither end is still dialling when the other's link goes back. */
static void keep_two_links(void)
{
	struct switches before = count_switches();
	struct pair pairs[2];

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		pairs[i] = pair_with(SDP_POLICY_SDP, SDP_POLICY_SDP);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		OK(close(pairs[i].a));
		OK(close(pairs[i].b));
	}
	WAIT_UNTIL(switches_since(before).to_tcp >= 4);
}

/* Only the wait for idleness is shortened. */
BOTH_TEST(back_and_forth)
{
	const long rounds = repeats(40);
	long opens, links, pos = 0;
	struct switches before;
	struct pair p;

	keep_two_links();
	before = count_switches();
	opens = counter("active_opens");
	links = counter("links_made");
	p = new_pair();
	for (long i = 0; i < rounds; i++) {
		long idle_ms = get_sysctl("idle_ms"), by_tcp;

		pos = keep_busy(p, pos);
		set_sysctl("idle_ms", 1);
		WAIT_UNTIL(!has_link(p.a) && !has_link(p.b));
		set_sysctl("idle_ms", idle_ms);
		by_tcp = (long)sdp_info(p.b).tcp_rx_bytes;
		exchange(p.a, p.b);
		CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, by_tcp + 100);
	}
	check_carried(p.a, pos + rounds * 100, pos + rounds * 100);
	check_carried(p.b, pos + rounds * 100, pos + rounds * 100);
	CHECK_EQ(switches_since(before).to_link, 2 * rounds);
	CHECK_GE(switches_since(before).to_tcp, 2 * rounds);
	CHECK_EQ(counter("active_opens") - opens, 1);
	/* One that is not used may expire. Both ends count each link. */
	CHECK_LE(counter("links_made") - links, 4);
}

/* The reader takes nothing until the end, so every border is in its queue. */
BOTH_TEST(back_and_forth_unread)
{
	const long rounds = repeats(40), len = 2 * rounds * 100;
	struct pair p;

	freeze_paths();
	p = new_pair();
	for (long pos = 0; pos < len; pos += 200) {
		attach_link(p);
		send_data(p.a, pos, 100);
		wait_queued(p.b, pos + 100);
		detach_link(p);
		send_data(p.a, pos + 100, 100);
	}
	OK(shutdown(p.a, SHUT_WR));
	wait_queued(p.b, len);
	CHECK_EQ(recv_until_eof(p.b, 0), len);
	CHECK_EQ(link_received(p.b), len / 2);
	CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, len / 2);
}

/* The urgent byte is in the link's queue, and is not among those peeked at. */
BOTH_TEST(peek_goes_from_an_urgent_byte_into_tcp)
{
	struct pair p;
	char buf[100];

	freeze_paths();
	p = new_pair();
	attach_link(p);
	CHECK_EQ(send(p.a, "!", 1, MSG_OOB), 1);
	wait_for(p.b, POLLPRI);
	detach_link(p);
	send_data(p.a, 0, 2 * sizeof(buf));
	WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
	CHECK_EQ(recv(p.b, buf, sizeof(buf), MSG_PEEK), sizeof(buf));
	check_pattern(buf, 0, sizeof(buf));
	CHECK_EQ(link_received(p.b), 1);
}

/* TCP announces nothing else that is below the low water mark. */
BOTH_TEST(urgent_byte_behind_a_record_shows)
{
	struct pair p;
	char byte;

	freeze_paths();
	p = new_pair();
	attach_link(p);
	CHECK_EQ(send(p.a, "1", 1, MSG_OOB), 1);
	send_data(p.a, 0, 4000);
	set_option(p.b, SOL_SOCKET, SO_RCVLOWAT, 3000);
	WAIT_UNTIL(link_received(p.b) == 4001);
	CHECK_EQ(recv(p.b, &byte, 1, MSG_OOB), 1);
	detach_link(p);
	CHECK_EQ(send(p.a, "..2", 3, MSG_OOB), 3);
	WAIT_UNTIL(poll_now(p.b) & POLLPRI);
	CHECK_EQ(recv(p.b, &byte, 1, MSG_OOB), 1);
	CHECK_EQ(byte, '2');
}

BOTH_TEST(link_that_was_never_used_goes_back)
{
	struct pair p;

	freeze_paths();
	p = new_pair();
	for (int i = 0; i < 2; i++) {
		attach_link(p);
		detach_link(p);
		transfer(p.a, p.b, i * 100L, 100);
	}
	CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, 200);
}

BOTH_TEST(sdp_peer_keeps_the_link)
{
	struct pair pairs[] = {
		pair_with(SDP_POLICY_SDP, SDP_POLICY_BOTH),
		pair_with(SDP_POLICY_BOTH, SDP_POLICY_SDP),
	};

	set_sysctl("idle_ms", 1);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct pair p = pairs[i];

		wait_rdma(p.a);
		wait_rdma(p.b);
		exchange(p.a, p.b);
		check_quiet(p.a, POLLIN);
		check_rdma(p.a);
		check_rdma(p.b);
		exchange(p.a, p.b);
		CHECK_EQ(link_received(p.a), 200);
		CHECK_EQ(link_received(p.b), 200);
	}
}

/* The record that ends the link's share must go, and its double must not. */
BOTH_TEST(stream_may_look_like_a_record)
{
	struct {
		unsigned char mark, type, zeros[6];
		uint64_t offset;
	} twin = { .type = RESUME_TYPE, .offset = htobe64(100) }, got;
	struct pair p;

	twin.mark = ~*new_pattern(0, 1);
	freeze_paths();
	p = new_pair();
	attach_link(p);
	transfer(p.a, p.b, 0, 100);
	detach_link(p);
	CHECK_EQ(send(p.a, &twin, sizeof(twin), 0), sizeof(twin));
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(recv(p.b, &got, sizeof(got), MSG_WAITALL), sizeof(got));
	CHECK(!memcmp(&got, &twin, sizeof(twin)));
	recv_eof(p.b);
}

/* The mark is the complement of a stream byte, and so can be any value. */
BOTH_TEST(any_byte_may_be_at_the_border)
{
	static const char values[] = { 0, 1, (char)0xfe, (char)0xff };
	struct pair p;

	freeze_paths();
	p = new_pair();
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		attach_link(p);
		use_only_byte(values[i]);
		transfer(p.a, p.b, 0, 20);
		detach_link(p);
		use_only_byte((char)~values[i]);
		transfer(p.a, p.b, 0, 20);
	}
	check_carried(p.b, ARRAY_SIZE(values), ARRAY_SIZE(values) * 40);
}
