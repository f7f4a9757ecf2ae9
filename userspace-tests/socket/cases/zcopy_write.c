// SPDX-License-Identifier: GPL-2.0
/*
 * Under SDP_ZCOPY_WRITE, a reader that waits advertises its buffer by
 * SinkAvail. However that ends, the program must see only what it would on TCP.
 */
#include <sys/mman.h>

#include "../harness/harness.h"

/* SinkAvail, SinkAvailCancel and SinkCancelAck. */
#define CANCEL_MESSAGES	3

struct sink {
	struct pair p;
	char *buf;		/* of BULK bytes, for the SinkAvail */
	long messages;		/* the count before it did */
	long sent;
	struct job reader;
};

static void prepare_sink(struct sink *sink)
{
	sink->p = zcopy_pair(SDP_ZCOPY_WRITE);
	/* Shared, so that it outlives a child that reads into it. */
	sink->buf = map_file(new_pattern_file(BULK), BULK,
			     PROT_READ | PROT_WRITE);
	memset(sink->buf, 0, BULK);
	transfer(sink->p.a, sink->p.b, 0, BULK);
	sink->sent = BULK;
	sink->messages = messages_besides_credits();
}

static void wait_messages(const struct sink *sink, long count)
{
	count += sink->messages;
	if (over_rdma())
		WAIT_UNTIL(messages_besides_credits() >= count);
}

static void start_reader(struct sink *sink)
{
	sink->reader = (struct job){
		.run = call_recv,
		.fd = sink->p.b,
		.buf = sink->buf,
		.len = BULK,
	};
	wait_blocked(start_job(&sink->reader));
}

static void start_sink(struct sink *sink)
{
	prepare_sink(sink);
	start_reader(sink);
	wait_messages(sink, 1);
}

/* What is sent from now on must all be received, and none of it there. */
static void check_returned(struct sink *sink)
{
	struct job *job = START(sender, .fd = sink->p.a, .len = BULK);
	char *buf = new_buffer(BULK);
	long pos = 0;

	set_timeout(sink->p.b, SO_RCVTIMEO, 0);
	/* After SHUT_RD a receive does not wait. */
	WAIT_UNTIL((pos += OK(recv(sink->p.b, buf + pos, BULK - pos, 0))) ==
		   BULK);
	finish(job);
	verify(buf, 0, BULK);
	check_zeroed(sink->buf, BULK);
	check_carried(sink->p.b, 0, sink->sent + BULK);
	if (over_rdma())
		CHECK_EQ(zcopy_received(sink->p.b), 2 * BULK);
}

/* The waiting reader must get the start of the next @len bytes. */
static void serve_reader(struct sink *sink, long len)
{
	struct job *job = START(sender, .fd = sink->p.a, .len = len);
	long got = OK(finish(&sink->reader));

	CHECK_GT(got, 0);
	verify(sink->buf, 0, got);
	check_zeroed(sink->buf + got, BULK - got);
	memset(sink->buf, 0, got);
	recv_data(sink->p.b, got, len - got);
	finish(job);
	sink->sent += len;
}

/* More than one try is needed only if an idle SinkAvail is cancelled. */
static void check_writes_to_waiting_reader(struct sink *sink)
{
	__u64 before = sdp_info(sink->p.b).zcopy_write_rx_bytes, written;
	long deadline = now_ms() + MAX_WAIT_MS;

	do {
		CHECK_LT(now_ms(), deadline);
		start_reader(sink);
		serve_reader(sink, BULK);
		written = sdp_info(sink->p.b).zcopy_write_rx_bytes - before;
	} while (!written);
	CHECK_EQ(written, BULK);
}

RDMA_TEST(waiting_reader_is_written_to)
{
	struct sink sink;

	prepare_sink(&sink);
	CHECK_EQ(sdp_info(sink.p.b).zcopy_write_rx_bytes, BULK);
	check_writes_to_waiting_reader(&sink);
}

/* The reader waits first, and after bulk, which is where Write would pay. */
static void check_never_written_to(struct pair p)
{
	struct sink sink = { .p = p, .buf = new_buffer(BULK) };

	for (int i = 0; i < 4; i++) {
		sink.messages = messages_besides_credits();
		start_reader(&sink);
		check_quiet(p.b, POLLIN);
		CHECK_EQ(messages_besides_credits(), sink.messages);
		serve_reader(&sink, BULK);
	}
	CHECK_EQ(sdp_info(p.b).zcopy_read_rx_bytes, 4 * BULK);
	CHECK_EQ(sdp_info(p.b).zcopy_write_rx_bytes, 0);
	CHECK_EQ(sdp_info(p.a).zcopy_write_tx_bytes, 0);
}

RDMA_TEST(default_mode_never_uses_write)
{
	struct pair p = long_grace_pair();

	/* Only the receiver can ask. */
	set_zcopy_mode(p.a, SDP_ZCOPY_WRITE);
	check_never_written_to(p);
}

RDMA_TEST(read_mode_never_uses_write)
{
	check_never_written_to(zcopy_pair(SDP_ZCOPY_READ));
}

TEST(reader_times_out)
{
	struct sink sink;

	prepare_sink(&sink);
	set_timeout(sink.p.b, SO_RCVTIMEO, 10);
	FAILS(recv(sink.p.b, sink.buf, BULK, 0), EAGAIN);
	wait_messages(&sink, CANCEL_MESSAGES);
	check_returned(&sink);
}

TEST(reader_is_interrupted)
{
	struct sink sink;

	start_sink(&sink);
	FAILS(interrupt(&sink.reader), EINTR);
	check_returned(&sink);
}

TEST(reader_is_interrupted_halfway)
{
	char *buf = new_buffer(2 * BULK);
	struct pair p = zcopy_pair(SDP_ZCOPY_WRITE);
	struct job *job = START(call_recv, .fd = p.b, .buf = buf,
				.len = 2 * BULK, .flags = MSG_WAITALL);

	send_data(p.a, 0, BULK);
	WAIT_UNTIL(__atomic_load_n(&buf[BULK - 1], __ATOMIC_RELAXED));
	CHECK_EQ(interrupt(job), BULK);
	verify(buf, 0, BULK);
	transfer(p.a, p.b, BULK, BULK);
	check_zeroed(buf + BULK, BULK);
	check_zcopied(p, 2 * BULK);
}

TEST(reader_is_shut_down)
{
	struct sink sink;

	start_sink(&sink);
	OK(shutdown(sink.p.b, SHUT_RD));
	CHECK_EQ(finish(&sink.reader), 0);
	check_returned(&sink);
}

TEST(reader_is_killed)
{
	struct sink sink;
	pid_t child;

	prepare_sink(&sink);
	child = OK(fork());
	if (!child)
		_exit(recv(sink.p.b, sink.buf, BULK, 0) < 0);
	wait_asleep(child);
	wait_messages(&sink, 1);
	kill_child(child);
	check_returned(&sink);
}

TEST(data_ends_the_sink_avail)
{
	struct sink sink;

	start_sink(&sink);
	serve_reader(&sink, 100);
	check_returned(&sink);
}

/* Each small send sets out just as the reader's next SinkAvail does. */
TEST(data_crosses_the_sink_avail)
{
	struct pair p = zcopy_pair(SDP_ZCOPY_WRITE);
	const long len = repeats(32) * (BULK + 100);
	struct job *job = START(receiver, .fd = p.b, .len = len);
	const char *buf = new_pattern(0, len);

	for (long pos = 0; pos < len; pos += BULK + 100) {
		CHECK_EQ(send(p.a, buf + pos, BULK, 0), BULK);
		CHECK_EQ(send(p.a, buf + pos + BULK, 100, 0), 100);
	}
	finish(job);
	check_zcopied(p, len);
}

TEST(eof_ends_the_sink_avail)
{
	struct sink sink;

	start_sink(&sink);
	OK(shutdown(sink.p.a, SHUT_WR));
	CHECK_EQ(finish(&sink.reader), 0);
	check_zeroed(sink.buf, BULK);
	transfer(sink.p.b, sink.p.a, 0, BULK);
}

TEST(reset_ends_the_sink_avail)
{
	struct sink sink;

	start_sink(&sink);
	abort_connection(sink.p.a);
	FAILS(finish(&sink.reader), ECONNRESET);
	check_zeroed(sink.buf, BULK);
}

TEST(second_reader_keeps_its_own_time)
{
	char *buf = new_buffer(BULK);
	struct sink sink;
	int fd;

	start_sink(&sink);
	fd = sink.p.b;
	FAILS(recv(fd, buf, BULK, MSG_DONTWAIT), EAGAIN);
	FAILS(interrupt(START(call_recv, .fd = fd, .buf = buf, .len = BULK)),
	      EINTR);
	set_timeout(fd, SO_RCVTIMEO, 10);
	FAILS(recv(fd, buf, BULK, 0), EAGAIN);
	set_timeout(fd, SO_RCVTIMEO, 0);
	serve_reader(&sink, BULK);
	check_zeroed(buf, BULK);
	check_zcopied(sink.p, 2 * BULK);
}

TEST(second_reader_takes_over)
{
	struct job *second;
	struct sink sink;

	start_sink(&sink);
	second = START(receiver, .fd = sink.p.b, .len = BULK);
	wait_blocked(second);
	FAILS(interrupt(&sink.reader), EINTR);
	send_data(sink.p.a, 0, BULK);
	finish(second);
	check_zeroed(sink.buf, BULK);
	check_zcopied(sink.p, 2 * BULK);
}

RDMA_TEST(idle_sink_avail_is_cancelled)
{
	struct sink sink;

	start_sink(&sink);
	wait_messages(&sink, CANCEL_MESSAGES);
	/* The call waits on, and does not advertise again. */
	check_quiet(sink.p.b, POLLIN);
	wait_blocked(&sink.reader);
	CHECK_EQ(messages_besides_credits() - sink.messages, CANCEL_MESSAGES);
	serve_reader(&sink, BULK);
	check_writes_to_waiting_reader(&sink);
}

static long echo(const struct job *job)
{
	long got;

	while ((got = OK(recv(job->fd, job->buf, job->len, 0))))
		CHECK_EQ(send(job->fd, job->buf, got, 0), got);
	return 0;
}

static void ping(int fd, char *buf, long pos)
{
	send_data(fd, pos, 100);
	CHECK_EQ(recv(fd, buf, LARGE, 0), 100);
	verify(buf, pos, 100);
}

RDMA_TEST(ping_pong_into_large_buffers_advertises_nothing)
{
	const long rounds = repeats(100);
	struct pair p = long_grace_pair();
	char *buf = new_buffer(LARGE);
	struct job *job;
	long before;

	transfer(p.a, p.b, 0, BULK);
	transfer(p.b, p.a, 0, BULK);
	job = START(echo, .fd = p.b, .buf = new_buffer(LARGE), .len = LARGE);
	before = messages_besides_credits();
	for (long i = 1; i <= rounds; i++)
		ping(p.a, buf, i);
	CHECK_EQ(messages_besides_credits() - before, 2 * rounds);
	OK(shutdown(p.a, SHUT_WR));
	finish(job);
}
