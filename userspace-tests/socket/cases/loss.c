// SPDX-License-Identifier: GPL-2.0
/*
 * A link is killed at a random point of a connection's life, and no program can
 * tell. The storms do the same to long streams in both directions.
 */
#include <linux/sockios.h>
#include <sys/sendfile.h>

#include "../harness/harness.h"

#define STREAM		(3 * LARGE + 1001)
/* More than it takes, with acknowledgements, and the exchanges around it. */
#define STREAM_PACKETS	150
#define NOTICES		6

/* A strict sender must not have got round the loss by TCP. */
static void check_strictness(int fd)
{
	if (sdp_info(fd).policy == SDP_POLICY_SDP)
		CHECK_EQ(sdp_info(fd).tcp_tx_bytes, 0);
}

/* The body closes @p.a if it likes. Each round has a new connection. */
static void kill_during(struct policies policies, void (*body)(struct pair p))
{
	prepare_for_losses();
	while (!killed_enough()) {
		struct pair p = linked_pair(policies, SDP_ZCOPY_READ +
							chance_below(2));

		if (chance_below(2))
			p = (struct pair){ p.b, p.a };
		if (!chance_below(3))
			set_option(p.a, SOL_TCP, SDP_ZCOPY_THRESH, 0);
		arm_kill(STREAM_PACKETS);
		body(p);
		disarm_kill();
		check_strictness(p.b);
		close(p.a);
		OK(close(p.b));
	}
}

static void send_and_answer(struct pair p)
{
	struct job *reader = START(eof_receiver, .fd = p.b);
	char *buf = new_pattern(0, STREAM);

	CHECK_EQ(send(p.a, buf, STREAM, 0), STREAM);
	memset(buf, 0, STREAM);
	OK(shutdown(p.a, SHUT_WR));
	CHECK_EQ(finish(reader), STREAM);

	reader = START(eof_receiver, .fd = p.a);
	send_data(p.b, 0, BULK);
	OK(shutdown(p.b, SHUT_WR));
	CHECK_EQ(finish(reader), BULK);
	check_strictness(p.a);
}

LOSS_TEST(large_send_and_half_close)
{
	kill_during(policies, send_and_answer);
}

static void leave_orphan(struct pair p)
{
	size_t len;

	set_option(p.a, SOL_SOCKET, SO_SNDBUF, NARROW_BUFFER);
	set_option(p.b, SOL_SOCKET, SO_RCVBUF, NARROW_BUFFER);
	len = send_until_full(p.a, 0);
	OK(close(p.a));
	CHECK_EQ(recv_until_eof(p.b, 0), len);
}

LOSS_TEST(orphan)
{
	kill_during(policies, leave_orphan);
}

/* The end that closes has read all, but may not have said so yet. */
static void answer_and_close(struct pair p)
{
	struct job *asker = START(sender, .fd = p.b, .len = BULK);

	recv_data(p.a, 0, BULK);
	send_data(p.a, 0, THRESHOLD - 1);
	OK(close(p.a));
	finish(asker);
	CHECK_EQ(recv_until_eof(p.b, 0), THRESHOLD - 1);
}

LOSS_TEST(answer_and_close)
{
	kill_during(policies, answer_and_close);
}

/* Each buffer is spoiled as soon as its notice has come. */
static void send_with_notices(struct pair p)
{
	struct job *reader = START(receiver, .fd = p.b, .len = NOTICES * BULK);
	char *buf = new_pattern(0, NOTICES * BULK);
	unsigned int seen = 0;

	set_option(p.a, SOL_SOCKET, SO_ZEROCOPY, 1);
	for (int i = 0; i < NOTICES; i++)
		CHECK_EQ(send(p.a, buf + i * BULK, BULK, MSG_ZEROCOPY), BULK);
	while (seen != (1U << NOTICES) - 1) {
		struct notice notice = wait_notice(p.a);

		for (unsigned int i = notice.first; i <= notice.last; i++) {
			CHECK_LT(i, NOTICES);
			CHECK(!(seen & 1U << i));
			seen |= 1U << i;
			memset(buf + i * BULK, 0, BULK);
		}
	}
	finish(reader);
	CHECK_EQ(count_notices(p.a), 0);
}

/* The link fails with the only acknowledgment, which the close was to send. */
LOSS_TEST(read_and_close)
{
	prepare_for_losses();
	for (long after = 1; after <= 4; after++) {
		struct pair p = linked_pair(policies, SDP_ZCOPY_AUTO);

		transfer(p.a, p.b, 0, 100);
		arm_kill_at(after);
		OK(close(p.b));
		CHECK_EQ(recv_until_eof(p.a, 0), 0);
		WAIT_UNTIL(!ioctl_value(p.a, SIOCOUTQ));
		CHECK_EQ(poll_now(p.a) & (POLLERR | POLLHUP), 0);
		disarm_kill();
		OK(close(p.a));
	}
	CHECK_GE(kills_made(), 1);
}

LOSS_TEST(msg_zerocopy)
{
	kill_during(policies, send_with_notices);
}

static void send_file_and_close(struct pair p)
{
	struct job *reader = START(eof_receiver, .fd = p.b);
	int file = new_pattern_file(STREAM);

	for (off_t pos = 0; pos < STREAM;)
		CHECK_GT(sendfile(p.a, file, &pos, STREAM - pos), 0);
	OK(close(p.a));
	OK(close(file));
	CHECK_EQ(finish(reader), STREAM);
}

LOSS_TEST(sendfile)
{
	kill_during(policies, send_file_and_close);
}

/* It falls in the dial, the attach or the switch, as the first bytes go. */
LOSS_TEST(opening)
{
	long before = rdma_bytes_received();

	prepare_for_losses();
	while (!killed_enough() || rdma_bytes_received() == before) {
		struct pair p;

		/* Half of the time, there is no kept link to try first. */
		if (chance_below(2)) {
			set_sysctl("keep_ms", 0);
			WAIT_UNTIL(!counter("host_links"));
			set_sysctl("keep_ms", MAX_WAIT_MS);
		}
		arm_kill(STREAM_PACKETS / 8);
		p = pair_with(policies.client, policies.server);
		for (int i = 0; i < 4; i++)
			exchange(p.a, p.b);
		send_and_answer(p);
		disarm_kill();
		OK(close(p.a));
		OK(close(p.b));
	}
}

static long losses_counted(void)
{
	return counter("link_loss_error") + counter("link_loss_peer");
}

LOSS_TEST(is_reported)
{
	long losses = losses_counted(), returns = counter("link_returns");
	struct pair p;

	prepare_for_losses();
	p = linked_pair(policies, SDP_ZCOPY_AUTO);
	check_column(p.a, COLUMN_LAST_LOSS, "-");
	lose_and_regain(p);

	for (int i = 0; i < 2; i++) {
		int fd = i ? p.a : p.b;
		struct sdp_info info = sdp_info(fd);
		bool here = info.last_loss == SDP_LOSS_ERROR;

		check_rdma(fd);
		CHECK_EQ(info.losses, 1);
		CHECK_EQ(info.returns, 1);
		CHECK(here || info.last_loss == SDP_LOSS_PEER);
		check_column(fd, COLUMN_LOSSES, "1");
		check_column(fd, COLUMN_RETURNS, "1");
		check_column(fd, COLUMN_LAST_LOSS, "%s",
			     here ? "error" : "peer");
	}
	CHECK_EQ(losses_counted() - losses, 2);
	CHECK_EQ(counter("link_returns") - returns, 2);
}
