// SPDX-License-Identifier: GPL-2.0
/* SO_BUSY_POLL: a blocked call spins for a while before it sleeps. */
#include <time.h>

#include "../harness/harness.h"

#define SHORT_US	1000
/* Longer than any case waits. */
#define ENDLESS_US	(4 * MAX_WAIT_MS * 1000)

static long cpu_ms(const struct job *job)
{
	struct timespec used;
	clockid_t clock;

	CHECK_EQ(pthread_getcpuclockid(job->thread, &clock), 0);
	OK(clock_gettime(clock, &used));
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void wait_spinning(const struct job *job)
{
	long start;

	WAIT_UNTIL(job->tid);
	start = cpu_ms(job);
	WAIT_UNTIL(cpu_ms(job) - start >= QUIET_MS);
}

TEST(off_by_default_and_inherited)
{
	int listener = new_listener();
	struct pair p;

	set_option(listener, SOL_SOCKET, SO_BUSY_POLL, SHORT_US);
	p = join(new_client(AF_INET), listener, HOST4);
	CHECK_EQ(get_option(p.a, SOL_SOCKET, SO_BUSY_POLL), 0);
	CHECK_EQ(get_option(p.b, SOL_SOCKET, SO_BUSY_POLL), SHORT_US);
}

READ_WRITE_TEST(sleeps_in_the_end)
{
	struct pair p = zcopy_pair(mode);
	struct job *job;

	set_option(p.a, SOL_SOCKET, SO_BUSY_POLL, SHORT_US);
	set_option(p.b, SOL_SOCKET, SO_BUSY_POLL, SHORT_US);
	job = START(receiver, .fd = p.b, .len = LARGE);
	wait_blocked(job);
	send_data(p.a, 0, LARGE);
	finish(job);
	check_zcopied(p, LARGE);
	set_timeout(p.b, SO_RCVTIMEO, 10);
	FAILS(recv(p.b, new_buffer(LARGE), LARGE, 0), EAGAIN);
}

RDMA_TEST(spins_until_data_or_signal)
{
	struct pair p = long_grace_pair();
	struct job *job;
	char byte;

	set_option(p.b, SOL_SOCKET, SO_BUSY_POLL, ENDLESS_US);
	FAILS(recv(p.b, &byte, 1, MSG_DONTWAIT), EAGAIN);
	job = START(receiver, .fd = p.b, .len = 100);
	wait_spinning(job);
	send_data(p.a, 0, 100);
	finish(job);

	catch_signal(SIGUSR1, 0);
	job = START(call_recv, .fd = p.b, .buf = &byte, .len = 1);
	wait_spinning(job);
	CHECK_EQ(pthread_kill(job->thread, SIGUSR1), 0);
	FAILS(finish(job), EINTR);
}
