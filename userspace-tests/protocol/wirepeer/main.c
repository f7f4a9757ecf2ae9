// SPDX-License-Identifier: GPL-2.0
/*
 * wirepeer ADDRESS PATTERN...
 *
 * A second implementation of SDP, in user space, for testing the module on the
 * same machine. ADDRESS is the machine's own IPv4 address on an RDMA device.
 * It runs the cases whose names match, as in "key.*", and prints a line for
 * each. A connection between two sockets has to live through them all.
 *
 * It is for a test guest, and for root. While it runs it has more addresses on
 * that network and changes sysctls, and nothing else may use SDP.
 */
#include <arpa/inet.h>
#include <fnmatch.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

#define RUNS_MAX	512

static const struct group {
	const char *name;
	const struct test_case *cases;
} groups[] = {
	{ "silence", silence_cases },
	{ "transfer", transfer_cases },
	{ "dial", dial_cases },
	{ "attach", attach_cases },
	{ "free", free_cases },
	{ "switch", switch_cases },
	{ "detach", detach_cases },
	{ "record", record_cases },
	{ "repeat", repeat_cases },
	{ "overlap", overlap_cases },
	{ "claim", claim_cases },
	{ "message", message_cases },
	{ "key", key_cases },
	{ "flood", flood_cases },
};

static struct run {
	char name[64];
	const struct test_case *test;
	pthread_t thread;
	struct rig *rig;
	bool aside;
} runs[RUNS_MAX];

static size_t run_count;
static _Thread_local struct run *current;
static atomic_bool failed;
static sem_t next_turn;
static struct end healthy[2];

/* A failed case leaves its connection as it is. */
void report_failure(const char *file, int line, const char *cause)
{
	printf("FAIL %s: %s:%d: %s\n",
	       current ? current->name : "healthy connection", file, line,
	       cause);
	if (!current)
		exit(EXIT_FAILURE);
	failed = true;
	if (current->rig)
		host_give_back(current->rig->host);
	if (!current->aside)
		sem_post(&next_turn);
	pthread_exit(NULL);
}

void step_aside(void)
{
	current->aside = true;
	sem_post(&next_turn);
}

static void *run_case(void *arg)
{
	struct rig *rig;

	current = arg;
	rig = rig_create();
	current->rig = rig;
	current->test->run(rig, current->test->arg);
	if (!current->aside)
		rig_expect_count(rig, "protocol_errors", rig->faults);
	current->rig = NULL;
	rig_destroy(rig);
	printf("ok %s\n", current->name);
	if (!current->aside)
		sem_post(&next_turn);
	return NULL;
}

static void open_healthy(void)
{
	struct sockaddr_in at = { .sin_addr = module_address };
	int listener = end_listen(SDP, &at);

	end_connect(&healthy[0], SDP, module_address, &at);
	end_accept(&healthy[1], listener);
	check_equal(end_await_connect(&healthy[0]), 0);
	close_socket(&listener);

	/* Both ends may have dialled, and no case is to count those links. */
	set_sysctl("sdp/keep_ms", "0");
	for (int us = 0; counter_now("host_links") != 2; us += POLL_US) {
		require(us < MAX_WAIT_MS * 1000, "other links are in use");
		usleep(POLL_US);
	}
	reset_sysctls();
}

static void use_healthy(size_t len)
{
	struct end *from = &healthy[run_count % 2];
	struct end *to = &healthy[!(run_count % 2)];

	end_start_send(from, len);
	check_equal(end_recv(to, len), len);
	check_equal(end_finish(from), len);
}

static bool is_wanted(const char *name, char **patterns)
{
	while (*patterns && fnmatch(*patterns, name, 0))
		patterns++;
	return *patterns;
}

static void run_group(const struct group *group, char **patterns)
{
	for (const struct test_case *test = group->cases; test->name; test++) {
		struct run *run = &runs[run_count];

		check(run_count < RUNS_MAX);
		snprintf(run->name, sizeof(run->name), "%s.%s", group->name,
			 test->name);
		if (!is_wanted(run->name, patterns))
			continue;
		run_count++;
		run->test = test;
		check(!pthread_create(&run->thread, NULL, run_case, run));
		check_call(!sem_wait(&next_turn));
		if (!run->aside)
			pthread_join(run->thread, NULL);
		reset_sysctls();
		use_healthy(100);
	}
}

int main(int argc, char **argv)
{
	struct sdp_info info;

	if (argc < 3 || inet_pton(AF_INET, argv[1], &module_address) != 1) {
		fputs("usage: wirepeer ADDRESS PATTERN...\n", stderr);
		return 2;
	}
	setlinebuf(stdout);

	sem_init(&next_turn, 0, 0);
	machine_set_up();
	open_healthy();
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		run_group(&groups[i], argv + 2);
	for (size_t i = 0; i < run_count; i++)
		if (runs[i].aside)
			pthread_join(runs[i].thread, NULL);

	use_healthy(CALL_BYTES);
	info = end_info(&healthy[run_count % 2]);
	check(info.zcopy_read_tx_bytes && !info.tcp_tx_bytes);
	if (!run_count)
		fputs("wirepeer: no case matches\n", stderr);
	return failed || !run_count;
}
