// SPDX-License-Identifier: GPL-2.0
/* A connection's life under the shipped thresholds, which takes 10 s. */
#include "../harness/harness.h"

#define SHIPPED_IDLE_MS	10000

/* Returns once @len bytes of the stream from @pos on have all gone by link. */
static long stream_until_on_link(struct pair p, long pos, long len)
{
	long before;

	transfer(p.a, p.b, pos, len);
	wait_rdma(p.a);
	before = link_received(p.b);
	transfer(p.a, p.b, pos + len, len);
	CHECK_EQ(link_received(p.b) - before, len);
	return pos + 2 * len;
}

BOTH_TEST(busy_then_idle_then_busy)
{
	struct pair p = new_pair();
	long pos = stream_until_on_link(p, 0, MIB), idle_since = now_ms();
	long by_tcp = (long)sdp_info(p.b).tcp_rx_bytes;

	CHECK_GE(by_tcp, 256 * KIB);
	CHECK_EQ(get_sysctl("idle_ms"), SHIPPED_IDLE_MS);
	WAIT_UNTIL(!has_link(p.a) && !has_link(p.b));
	CHECK_GE(now_ms() - idle_since, SHIPPED_IDLE_MS * 9 / 10);
	check_fallback(p.a, SDP_FALLBACK_IDLE);

	transfer(p.a, p.b, pos, 100);
	CHECK_EQ(sdp_info(p.b).tcp_rx_bytes, by_tcp + 100);
	pos = stream_until_on_link(p, pos + 100, MIB);
	check_carried(p.b, 0, pos);
}
