// SPDX-License-Identifier: GPL-2.0
/* io_uring, which tries each call without blocking and then polls. */
#include <liburing.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "../harness/harness.h"

#define ENTRIES		4

static struct io_uring ring;

/* The request's result goes to @result, once run() has seen it complete. */
static struct io_uring_sqe *request(int *result)
{
	struct io_uring_sqe *sqe;

	if (!ring.sq.ring_ptr)
		CHECK_EQ(io_uring_queue_init(ENTRIES, &ring, 0), 0);
	sqe = io_uring_get_sqe(&ring);
	CHECK(sqe);
	*result = -EINPROGRESS;
	io_uring_sqe_set_data(sqe, result);
	return sqe;
}

/* Submits the new requests, and waits for this many completions. */
static void run(int completions)
{
	CHECK_GE(io_uring_submit(&ring), 0);
	while (completions--) {
		struct io_uring_cqe *cqe;

		CHECK_EQ(io_uring_wait_cqe(&ring, &cqe), 0);
		*(int *)io_uring_cqe_get_data(cqe) = cqe->res;
		io_uring_cqe_seen(&ring, cqe);
	}
}

TEST(accept_and_connect)
{
	int listener = new_listener(), client = new_client(AF_INET);
	struct address to = local_name(listener);
	struct address peer = { .len = sizeof(peer.in6) };
	int child, connected;

	io_uring_prep_accept(request(&child), listener, &peer.sa, &peer.len, 0);
	run(0);
	io_uring_prep_connect(request(&connected), client, &to.sa, to.len);
	run(2);
	CHECK_EQ(connected, 0);
	CHECK_GE(child, 0);
	check_client(client);
	check_address(peer, local_name(client));
	exchange(client, child);
}

TEST(connect_refused)
{
	struct address to = local_name(bound_server());
	int result;

	io_uring_prep_connect(request(&result), new_client(AF_INET), &to.sa,
			      to.len);
	run(1);
	CHECK_EQ(result, -ECONNREFUSED);
}

/* As on any real wire, the answer comes after the request has begun to poll. */
TEST(connect_is_answered_late)
{
	int admits = full_listener(), refuses = bound_server();
	struct address to = local_name(admits), nowhere = local_name(refuses);
	int client = new_client(AF_INET), connected, refused;

	set_filter(refuses, 0);
	OK(listen(refuses, 1));
	io_uring_prep_connect(request(&connected), client, &to.sa, to.len);
	io_uring_prep_connect(request(&refused), new_client(AF_INET),
			      &nowhere.sa, nowhere.len);
	run(0);

	OK(close(refuses));
	for (int i = 0; i < full_backlog(); i++)
		accept_from(admits);
	run(2);
	CHECK_EQ(connected, 0);
	CHECK_EQ(refused, -ECONNREFUSED);
	check_client(client);
	exchange(client, accept_from(admits));
}

TEST(connect_is_shut_down)
{
	struct address to = local_name(full_listener());
	int client = new_client(AF_INET), result;

	io_uring_prep_connect(request(&result), client, &to.sa, to.len);
	run(0);
	OK(shutdown(client, SHUT_RDWR));
	run(1);
	CHECK_EQ(result, -ECONNRESET);
}

static void check_send_and_recv(struct pair p, long len)
{
	char *buf = new_buffer(len);
	int sent, received;

	io_uring_prep_recv(request(&received), p.b, buf, len, MSG_WAITALL);
	run(0);
	io_uring_prep_send(request(&sent), p.a, new_pattern(0, len), len,
			   MSG_WAITALL);
	run(2);
	CHECK_EQ(sent, len);
	CHECK_EQ(received, len);
	verify(buf, 0, len);
}

TEST(send_and_recv)
{
	check_send_and_recv(new_pair(), 1000);
}

TEST(send_waits_for_space)
{
	check_send_and_recv(narrow_pair(), TOO_MUCH);
}

TEST(recv_from_blocking_sender)
{
	struct pair p = long_grace_pair();
	struct job *job = START(sender, .fd = p.a, .len = LARGE);
	char *buf = new_buffer(LARGE);
	int received;

	io_uring_prep_recv(request(&received), p.b, buf, LARGE, MSG_WAITALL);
	run(1);
	CHECK_EQ(received, LARGE);
	verify(buf, 0, LARGE);
	finish(job);
	check_zcopied(p, LARGE);
}

TEST(cancelled_recv_takes_nothing)
{
	struct pair p = new_pair();
	int received, cancelled;
	char buf[100];

	io_uring_prep_recv(request(&received), p.b, buf, sizeof(buf), 0);
	run(0);
	io_uring_prep_cancel(request(&cancelled), &received, 0);
	run(2);
	CHECK_EQ(cancelled, 0);
	CHECK_EQ(received, -ECANCELED);
	exchange(p.a, p.b);
}

/* The command's number takes the place of the offset. */
static int command(int fd, int number)
{
	int result;

	io_uring_prep_rw(IORING_OP_URING_CMD, request(&result), fd, NULL, 0,
			 number);
	run(1);
	return result;
}

TEST(commands_count_the_queues)
{
	enum { OP_SIOCINQ, OP_SIOCOUTQ };
	int idle = command(socket_with_policy(AF_INET, PLAIN_TCP), OP_SIOCINQ);
	struct pair p = narrow_pair();
	size_t sent;

	CHECK_EQ(command(p.b, OP_SIOCINQ), idle);
	/* They came with Linux 6.7. */
	if (idle == -EOPNOTSUPP)
		return;
	sent = send_until_stuck(p.a);
	WAIT_UNTIL(command(p.a, OP_SIOCOUTQ) + command(p.b, OP_SIOCINQ) ==
		   (int)sent);
	CHECK_GT(command(p.a, OP_SIOCOUTQ), 0);
	CHECK_GT(command(p.b, OP_SIOCINQ), 0);
	recv_data(p.b, 0, sent);
}

/* Returns false if the kernel cannot have zcrx without a device, as 7.3 can. */
static bool open_zcrx_ring(void)
{
	enum { REGISTER_ZCRX_IFQ = 32, NO_DEVICE = 2, USER_MEMORY = 1 };
	/* Debian's headers lack these structs. */
	uint64_t area[6] = { (uintptr_t)new_buffer(BULK), BULK };
	uint64_t region[8] = { (uintptr_t)new_buffer(PAGE), PAGE, USER_MEMORY };
	struct {
		uint32_t ifindex, queue, entries, flags;
		uint64_t *area, *region, rest[8];
	} ifq = { .entries = ENTRIES, .flags = NO_DEVICE, .area = area,
		  .region = region };

	CHECK_EQ(io_uring_queue_init(ENTRIES, &ring, IORING_SETUP_CQE32 |
				     IORING_SETUP_SINGLE_ISSUER |
				     IORING_SETUP_DEFER_TASKRUN), 0);
	if (!syscall(SYS_io_uring_register, ring.ring_fd, REGISTER_ZCRX_IFQ,
		     &ifq, 1))
		return true;
	CHECK_EQ(errno, EINVAL);
	return false;
}

/* Returns the first completion's result. */
static int receive_by_zcrx(int policy)
{
	enum { OP_RECV_ZC = 58 };
	struct pair p = pair_with(policy, policy);
	struct io_uring_sqe *sqe;
	static int result;

	send_data(p.a, 0, 100);
	wait_queued(p.b, 100);
	sqe = request(&result);
	io_uring_prep_rw(OP_RECV_ZC, sqe, p.b, NULL, 0, 0);
	sqe->ioprio = IORING_RECV_MULTISHOT;
	run(1);
	if (result < 0)
		recv_data(p.b, 0, 100);
	return result;
}

/* It reads TCP's queue by itself, and would miss a link's bytes. */
POLICY_TEST(zcrx_needs_the_policy_tcp, ON_RDMA)
{
	if (!open_zcrx_ring()) {
		puts("This kernel has no zcrx without a device.");
		return;
	}
	CHECK_EQ(receive_by_zcrx(SDP_POLICY_SDP), -EPROTONOSUPPORT);
	CHECK_EQ(receive_by_zcrx(SDP_POLICY_BOTH), -EPROTONOSUPPORT);
	CHECK_EQ(receive_by_zcrx(SDP_POLICY_TCP), 100);
}

SWITCH_TEST(recv_waits)
{
	char *buf = new_buffer(BEFORE + AFTER);
	int received;

	io_uring_prep_recv(request(&received), p.b, buf, BEFORE + AFTER,
			   MSG_WAITALL);
	run(0);
	send_across_switch(p);
	run(1);
	CHECK_EQ(received, BEFORE + AFTER);
	verify(buf, 0, BEFORE + AFTER);
	check_paths(p.b, BEFORE, AFTER);
}

SWITCH_TEST(send_waits_for_space)
{
	char *buf = new_buffer(BEFORE + TOO_MUCH);
	int sent, received;

	send_data(p.a, 0, BEFORE);
	switch_path(p);
	io_uring_prep_send(request(&sent), p.a, new_pattern(BEFORE, TOO_MUCH),
			   TOO_MUCH, MSG_WAITALL);
	run(0);
	io_uring_prep_recv(request(&received), p.b, buf, BEFORE + TOO_MUCH,
			   MSG_WAITALL);
	run(2);
	CHECK_EQ(sent, TOO_MUCH);
	CHECK_EQ(received, BEFORE + TOO_MUCH);
	verify(buf, 0, BEFORE + TOO_MUCH);
	check_paths(p.b, BEFORE, TOO_MUCH);
}
