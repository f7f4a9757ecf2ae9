// SPDX-License-Identifier: GPL-2.0
/*
 * Random sequences of calls give the same results on SDP as on TCP, while links
 * come, go back and fail. One that does not is cut down, and printed.
 */
#include <linux/net_tstamp.h>
#include <stdio.h>

#include "../harness/harness.h"
#include "../harness/lockstep.h"

#define STEPS		40
#define SEQUENCES	16
#define PATIENCE_MS	15000
#define SHRINK_MS	90000
#define SHRINK_WAIT_MS	1500
#define ONE_OF(...) ({							\
	static const long choices_[] = { __VA_ARGS__ };			\
									\
	choices_[chance_below(ARRAY_SIZE(choices_))];			\
})

static long random_size(void)
{
	long most = ONE_OF(4, 100, 100, 3000, 20 * KIB, BULK, 200 * KIB);

	return chance_below(most + 1);
}

static void draw_send(struct step *step)
{
	step->what = (int)ONE_OF(0, 0, 0, MSG_NOSIGNAL, MSG_DONTWAIT,
				 MSG_DONTWAIT, MSG_DONTWAIT, MSG_EOR,
				 MSG_ZEROCOPY, MSG_ZEROCOPY);
	/* These two cost a timer's wait. */
	if (!chance_below(20))
		step->what = chance_below(3) ? MSG_OOB : MSG_MORE;
}

static void draw_socket_option(struct step *step, struct policies policies)
{
	step->what = (int)ONE_OF(SO_RCVLOWAT, SO_RCVLOWAT, SO_RCVLOWAT,
				 SO_OOBINLINE, SO_OOBINLINE, SO_PEEK_OFF,
				 SO_KEEPALIVE, SO_BUSY_POLL, SO_PRIORITY,
				 SO_MAX_PACING_RATE, SO_TIMESTAMPING);
	step->size = chance_below(2);
	if (step->what == SO_RCVLOWAT)
		step->size = ONE_OF(1, 1, 2, 50, 3000, 20000);
	else if (step->what == SO_PEEK_OFF)
		step->size = ONE_OF(-1, 0, 0, 10);
	/* What keeps one end on TCP makes an "sdp" peer fail. */
	else if (policies.client != policies.server)
		step->what = step->what == SO_OOBINLINE ? SO_OOBINLINE :
							  SO_KEEPALIVE;
	else if (step->what == SO_MAX_PACING_RATE)
		step->size = ONE_OF(1 << 30, -1);
	else if (step->what == SO_TIMESTAMPING)
		step->size *= SOF_TIMESTAMPING_SOFTWARE;
}

static void draw_tcp_option(struct step *step)
{
	step->what = (int)ONE_OF(TCP_NODELAY, TCP_NODELAY, TCP_INQ, TCP_INQ,
				 TCP_CORK, TCP_NOTSENT_LOWAT);
	step->size = chance_below(2);
	if (step->what == TCP_NOTSENT_LOWAT)
		step->size = ONE_OF(0, 1000, BULK);
}

/* Only the second half of a sequence may end the stream. */
static struct step draw_step(struct policies policies, bool late)
{
	struct step step = { .end = (int)chance_below(2) };

	step.action = ONE_OF(DO_SEND, DO_SEND, DO_SEND, DO_SEND, DO_SEND,
			     DO_SEND, DO_SENDFILE, DO_RECV, DO_RECV, DO_RECV,
			     DO_AWAIT, DO_AWAIT, DO_AWAIT, DO_SPLICE,
			     DO_SOCKET_OPTION, DO_SOCKET_OPTION, DO_TCP_OPTION,
			     DO_ATTACH, DO_IDLE, DO_KILL);
	if (!chance_below(STEPS))
		step.action = ONE_OF(DO_NOTICES, DO_DRAIN);
	if (late && !chance_below(6))
		step.action = ONE_OF(DO_SHUTDOWN, DO_SHUTDOWN, DO_SHUTDOWN,
				     DO_CLOSE, DO_CLOSE, DO_ABORT, DO_ERROR);

	if (step.action <= DO_SPLICE)
		step.size = random_size();
	if (step.action == DO_SEND)
		draw_send(&step);
	else if (step.action == DO_RECV)
		step.what = (int)ONE_OF(0, 0, 0, 0, MSG_PEEK, MSG_PEEK,
					MSG_TRUNC, MSG_OOB, MSG_OOB | MSG_PEEK);
	else if (step.action == DO_SOCKET_OPTION)
		draw_socket_option(&step, policies);
	else if (step.action == DO_TCP_OPTION)
		draw_tcp_option(&step);
	else if (step.action == DO_SHUTDOWN)
		step.what = (int)ONE_OF(SHUT_WR, SHUT_WR, SHUT_RD, SHUT_RDWR);
	else if (step.action == DO_IDLE)
		step.size = chance_below(20000);
	else if (step.action == DO_KILL)
		step.size = 1 + chance_below(ONE_OF(2, 10, 60));
	return step;
}

/* It ends by reading all, which an urgent byte can divide. */
static int draw_sequence(struct policies policies, struct step *steps)
{
	const int last_reads = 4;
	int count = 0;

	steps[count++] = (struct step){ .action = DO_ATTACH };
	for (; count < STEPS - last_reads; count++) {
		const struct step *last = &steps[count - 1];

		steps[count] = draw_step(policies, count > STEPS / 2);
		/* Only a prompt reader gets ZCopy. */
		if (last->action <= DO_SENDFILE && last->size >= THRESHOLD &&
		    chance_below(2))
			steps[count] = (struct step){ DO_AWAIT, !last->end, 0,
						      LARGE + random_size() };
	}
	for (; count < STEPS; count++)
		steps[count] = (struct step){ .action = DO_RECV,
					      .end = count % 2,
					      .size = LOCKSTEP_BYTES };
	return count;
}

static void print_sequence(const struct step *steps, int count,
			   const char *difference)
{
	for (int i = 0; i < count; i++)
		print_step(&steps[i]);
	printf("At the last of these, or after it, %s.\n", difference);
}

/* Leaves out ever smaller runs of steps, as long as a difference remains. */
static void shrink(struct policies policies, struct step *steps, int count,
		   const char *found)
{
	long deadline = now_ms() + SHRINK_MS;
	const char *difference = strdupa(found);
	struct step fewer[STEPS];

	alarm(0);
	for (int gap = 8; gap; gap /= 2) {
		for (int i = count - gap; i >= 0 && now_ms() < deadline;) {
			int left = count - gap;

			memcpy(fewer, steps, i * sizeof(*steps));
			memcpy(fewer + i, steps + i + gap,
			       (left - i) * sizeof(*steps));
			found = run_in_lockstep(policies, fewer, &left,
						SHRINK_WAIT_MS);
			if (found) {
				difference = strdupa(found);
				memcpy(steps, fewer, left * sizeof(*steps));
				count = left;
			}
			i = (i < count ? i : count) - gap;
		}
	}
	print_sequence(steps, count, difference);
}

POLICIES_TEST(random_calls, SUITE_DIFFERENTIAL, ON_RDMA)
{
	long by_zcopy = counter("zcopy_read_rx_bytes");
	long returns = counter("link_returns");
	int made = 0;

	set_sysctl("fallback_cache_ms", 0);
	/* It goes on until ZCopy has carried bytes, and a lost link is back. */
	for (; made < repeats(SEQUENCES) ||
	     counter("link_returns") == returns ||
	     counter("zcopy_read_rx_bytes") == by_zcopy; made++) {
		struct step steps[STEPS];
		int count = draw_sequence(policies, steps);
		const char *difference;

		alarm(CASE_TIMEOUT_S);
		difference = run_in_lockstep(policies, steps, &count,
					     PATIENCE_MS);
		if (difference) {
			printf("Sequence %d: %s.\n", made, difference);
			shrink(policies, steps, count, difference);
			FAIL("SDP differs from TCP");
		}
	}
	printf("%d sequences\n", made);
}
