// SPDX-License-Identifier: GPL-2.0
/*
 * A reader that waits after a bulk transfer lends its buffer, by a SinkAvail.
 * However that loan ends, the program must see only what it would on TCP.
 */
#include <sys/mman.h>

#include "harness/harness.h"

/* SinkAvail, SinkAvailCancel and SinkCancelAck. */
#define RECALL_MESSAGES	3

struct loan {
	struct pair p;
	char *buf;		/* of BULK bytes, for the reader to lend */
	long messages;		/* the count before it did */
	long sent;
	struct job reader;
};

static void prepare_loan(struct loan *loan)
{
	loan->p = patient_pair();
	/* Shared, so that it outlives a child that reads into it. */
	loan->buf = map_file(new_pattern_file(BULK), BULK,
			     PROT_READ | PROT_WRITE);
	memset(loan->buf, 0, BULK);
	transfer(loan->p.a, loan->p.b, 0, BULK);
	loan->sent = BULK;
	loan->messages = messages_besides_credits();
}

static void wait_messages(const struct loan *loan, long count)
{
	count += loan->messages;
	if (over_rdma())
		WAIT_UNTIL(messages_besides_credits() >= count);
}

static void start_reader(struct loan *loan)
{
	loan->reader = (struct job){
		.run = call_recv,
		.fd = loan->p.b,
		.buf = loan->buf,
		.len = BULK,
	};
	wait_blocked(start_job(&loan->reader));
}

static void start_loan(struct loan *loan)
{
	prepare_loan(loan);
	start_reader(loan);
	wait_messages(loan, 1);
}

/* What is sent from now on must all be received, and none of it there. */
static void check_returned(struct loan *loan)
{
	struct job *job = START(sender, .fd = loan->p.a, .len = BULK);
	char *buf = new_buffer(BULK);

	/* After SHUT_RD a receive does not wait. */
	for (long pos = 0; pos < BULK;) {
		WAIT_UNTIL(ioctl_value(loan->p.b, FIONREAD) > 0);
		pos += OK(recv(loan->p.b, buf + pos, BULK - pos, 0));
	}
	finish(job);
	verify(buf, 0, BULK);
	check_zeroed(loan->buf, BULK);
	check_zcopied(loan->p, loan->sent + BULK);
}

/* The waiting reader must get the start of the next @len bytes. */
static void serve_reader(struct loan *loan, long len)
{
	struct job *job = START(sender, .fd = loan->p.a, .len = len);
	long got = OK(finish(&loan->reader));

	CHECK_GT(got, 0);
	verify(loan->buf, 0, got);
	check_zeroed(loan->buf + got, BULK - got);
	memset(loan->buf, 0, got);
	recv_data(loan->p.b, got, len - got);
	finish(job);
	loan->sent += len;
}

/* More than one try is needed only if the loan is recalled as idle. */
static void check_writes_to_waiting_reader(struct loan *loan)
{
	__u64 before = sdp_info(loan->p.b).zcopy_write_rx_bytes, written;
	long deadline = now_ms() + PATIENCE_MS;

	do {
		CHECK_LT(now_ms(), deadline);
		start_reader(loan);
		serve_reader(loan, BULK);
		written = sdp_info(loan->p.b).zcopy_write_rx_bytes - before;
	} while (!written);
	CHECK_EQ(written, BULK);
}

SDP_TEST(waiting_reader_is_written_to)
{
	struct loan loan;

	prepare_loan(&loan);
	CHECK_EQ(sdp_info(loan.p.b).zcopy_read_rx_bytes, BULK);
	check_writes_to_waiting_reader(&loan);
}

SDP_TEST(read_mode_lends_nothing)
{
	struct loan loan;

	prepare_loan(&loan);
	set_zcopy_mode(loan.p.b, SDP_ZCOPY_READ);
	start_reader(&loan);
	CHECK_EQ(messages_besides_credits(), loan.messages);
	serve_reader(&loan, BULK);
	check_zcopied(loan.p, 2 * BULK);
}

TEST(reader_times_out)
{
	struct loan loan;

	prepare_loan(&loan);
	set_timeout(loan.p.b, SO_RCVTIMEO, 10);
	FAILS(recv(loan.p.b, loan.buf, BULK, 0), EAGAIN);
	wait_messages(&loan, RECALL_MESSAGES);
	check_returned(&loan);
}

TEST(reader_is_interrupted)
{
	struct loan loan;

	start_loan(&loan);
	FAILS(interrupt(&loan.reader), EINTR);
	check_returned(&loan);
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
	struct loan loan;

	start_loan(&loan);
	OK(shutdown(loan.p.b, SHUT_RD));
	CHECK_EQ(finish(&loan.reader), 0);
	check_returned(&loan);
}

TEST(reader_is_killed)
{
	struct loan loan;
	pid_t child;

	prepare_loan(&loan);
	child = OK(fork());
	if (!child)
		_exit(recv(loan.p.b, loan.buf, BULK, 0) < 0);
	wait_asleep(child);
	wait_messages(&loan, 1);
	kill_child(child);
	check_returned(&loan);
}

TEST(data_ends_the_loan)
{
	struct loan loan;

	start_loan(&loan);
	serve_reader(&loan, 100);
	check_returned(&loan);
}

/* Each small send sets out just as the reader's next SinkAvail does. */
TEST(data_crosses_the_loan)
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

TEST(eof_ends_the_loan)
{
	struct loan loan;

	start_loan(&loan);
	OK(shutdown(loan.p.a, SHUT_WR));
	CHECK_EQ(finish(&loan.reader), 0);
	check_zeroed(loan.buf, BULK);
	transfer(loan.p.b, loan.p.a, 0, BULK);
}

TEST(reset_ends_the_loan)
{
	struct loan loan;

	start_loan(&loan);
	abort_connection(loan.p.a);
	FAILS(finish(&loan.reader), ECONNRESET);
	check_zeroed(loan.buf, BULK);
}

TEST(second_reader_keeps_its_own_time)
{
	char *buf = new_buffer(BULK);
	struct loan loan;
	int fd;

	start_loan(&loan);
	fd = loan.p.b;
	FAILS(recv(fd, buf, BULK, MSG_DONTWAIT), EAGAIN);
	FAILS(interrupt(START(call_recv, .fd = fd, .buf = buf, .len = BULK)),
	      EINTR);
	set_timeout(fd, SO_RCVTIMEO, 10);
	FAILS(recv(fd, buf, BULK, 0), EAGAIN);
	set_timeout(fd, SO_RCVTIMEO, 0);
	serve_reader(&loan, BULK);
	check_zeroed(buf, BULK);
	check_zcopied(loan.p, 2 * BULK);
}

TEST(second_reader_takes_over)
{
	struct job *second;
	struct loan loan;

	start_loan(&loan);
	second = START(receiver, .fd = loan.p.b, .len = BULK);
	wait_blocked(second);
	FAILS(interrupt(&loan.reader), EINTR);
	send_data(loan.p.a, 0, BULK);
	finish(second);
	check_zeroed(loan.buf, BULK);
	check_zcopied(loan.p, 2 * BULK);
}

SDP_TEST(idle_loan_is_recalled)
{
	struct loan loan;

	start_loan(&loan);
	wait_messages(&loan, RECALL_MESSAGES);
	/* The call waits on, and does not lend again. */
	check_quiet(loan.p.b, POLLIN);
	wait_blocked(&loan.reader);
	CHECK_EQ(messages_besides_credits() - loan.messages, RECALL_MESSAGES);
	serve_reader(&loan, BULK);
	CHECK_EQ(sdp_info(loan.p.b).zcopy_read_rx_bytes, 2 * BULK);
	check_writes_to_waiting_reader(&loan);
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

SDP_TEST(ping_pong_into_large_buffers_lends_nothing)
{
	const long rounds = repeats(100);
	struct pair p = patient_pair();
	char *buf = new_buffer(LARGE);
	struct job *job;
	long before;

	transfer(p.a, p.b, 0, BULK);
	transfer(p.b, p.a, 0, BULK);
	job = START(echo, .fd = p.b, .buf = new_buffer(LARGE), .len = LARGE);
	/* Each end still expects bulk, once. */
	ping(p.a, buf, 0);
	before = messages_besides_credits();
	for (long i = 1; i <= rounds; i++)
		ping(p.a, buf, i);
	CHECK_EQ(messages_besides_credits() - before, 2 * rounds);
	OK(shutdown(p.a, SHUT_WR));
	finish(job);
}
