// SPDX-License-Identifier: GPL-2.0
/* Runs each case in a process of its own, and reports in TAP. */
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "harness.h"

/* For a case that is stuck where its own alarm cannot reach it. */
#define KILL_TIMEOUT_MS	(3 * CASE_TIMEOUT_S * 1000)
#define EXIT_USAGE	2
/* A random run that has moved this much must have switched both ways. */
#define SURE_TO_SWITCH	(4 * MIB)

#define SUITES_MAY_LINK	(SUITE_BEHAVIOUR | SUITE_WRITE)
#define SUITES_ON_LINK	(SUITES_MAY_LINK | SUITE_RDMA)

static const struct mode modes[] = {
	{ "sdp", "policy sdp at each end (the default)",
	  SUITES_ON_LINK | SUITE_SDP,
	  SDP_POLICY_SDP, SDP_POLICY_SDP, ASK_WHEN_BUSY },
	{ "tcp", "plain TCP, the oracle",
	  SUITE_BEHAVIOUR | SUITE_SWITCH, PLAIN_TCP, PLAIN_TCP, ASK_WHEN_BUSY },
	{ "both", "policy both at each end, with a link from the start",
	  SUITES_ON_LINK, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AT_ONCE },
	{ "sdp-both", "an sdp client and a both server",
	  SUITES_ON_LINK, SDP_POLICY_SDP, SDP_POLICY_BOTH, ASK_WHEN_BUSY },
	{ "both-sdp", "a both client and an sdp server",
	  SUITES_ON_LINK, SDP_POLICY_BOTH, SDP_POLICY_SDP, ASK_WHEN_BUSY },
	{ "shipped", "policy both at each end, with the shipped sysctls",
	  SUITES_MAY_LINK, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AS_SHIPPED },
	{ "random", "the same, switching as --seed says (debug kernel)",
	  SUITES_MAY_LINK, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AT_RANDOM },
	{ "fallback", "a both client whom a tcp server refuses a link",
	  SUITE_BEHAVIOUR, SDP_POLICY_BOTH, SDP_POLICY_TCP, ASK_AT_ONCE },
	{ "switch", "the cases that move a stream between TCP and a link",
	  SUITE_SWITCH | SUITE_BOTH,
	  SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_WHEN_BUSY },
	{ "policy", "the cases about choosing a transport",
	  SUITE_POLICY, SDP_POLICY_SDP, SDP_POLICY_SDP, ASK_AT_ONCE },
	{ "features", "the cases that need TCP-MD5, TLS or sockmap",
	  SUITE_FEATURE, SDP_POLICY_SDP, SDP_POLICY_SDP, ASK_AT_ONCE },
	{ "loss", "the cases that kill links (ib, or the debug kernel)",
	  SUITE_LOSS, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AT_ONCE },
	{ "bound", "the cases that time calls (ib, counting instructions)",
	  SUITE_BOUND, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AT_ONCE },
	{ "differential", "random calls beside TCP (ib, or the debug kernel)",
	  SUITE_DIFFERENTIAL, SDP_POLICY_BOTH, SDP_POLICY_BOTH, ASK_AT_ONCE },
	{ "wire", "halves of cases, one for each of two guests",
	  SUITE_WIRE, SDP_POLICY_SDP, SDP_POLICY_SDP, ASK_WHEN_BUSY },
};

struct settings settings = { .mode = modes, .device = ON_RXE, .seed = 1 };

static struct test *tests;
static bool list_only;
static bool fail_fast;

void register_test(struct test *test)
{
	static struct test **tail = &tests;

	*tail = test;
	tail = &test->next;
}

/* "subject.case", where the subject is the file's name. */
static const char *full_name(const struct test *test)
{
	static char name[128];

	OK(snprintf(name, sizeof(name), "%.*s.%s",
		    (int)strcspn(test->file, "."), test->file, test->name));
	return name;
}

static bool selected(const struct test *test, char **patterns)
{
	if (!(test->suite & settings.mode->suites) ||
	    !(test->devices & settings.device))
		return false;
	if (!*patterns)
		return true;
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, full_name(test), 0))
			return true;
	return false;
}

static void on_alarm(int signo)
{
	FAIL("timed out after %d s (signal %d)", CASE_TIMEOUT_S, signo);
}

/* The same for a case whichever others are run with it; never 0. */
static unsigned int seed_for(const struct test *test)
{
	unsigned int seed = settings.seed;

	for (const char *letter = full_name(test); *letter; letter++)
		seed = seed * 31 + *letter;
	return seed ?: 1;
}

static void __attribute__((noreturn)) run_case(const struct test *test, int log)
{
	struct sigaction action = { .sa_handler = on_alarm };
	long by_rdma = rdma_bytes_received(), by_tcp = counter("tcp_rx_bytes");
	long faults = counter("protocol_errors");

	OK(setpgid(0, 0));
	OK(dup2(log, STDOUT_FILENO));
	OK(dup2(log, STDERR_FILENO));
	OK(sigaction(SIGALRM, &action, NULL));
	alarm(CASE_TIMEOUT_S);

	seed_chance(seed_for(test));
	test->run();

	by_rdma = rdma_bytes_received() - by_rdma;
	by_tcp = counter("tcp_rx_bytes") - by_tcp;
	if (over_rdma() && !tcp_is_allowed())
		CHECK_GE(by_rdma, bytes_verified());
	else if (settings.mode->suites & (SUITE_WRITE | SUITE_BOTH))
		CHECK_GE(by_rdma + by_tcp, bytes_verified());
	if (test->suite & (SUITE_LOSS | SUITE_DIFFERENTIAL)) {
		OK(dprintf(log, "%d kills\n", kills_made()));
		CHECK_GT(by_rdma, 0);
		CHECK_EQ(counter("protocol_errors"), faults);
	}
	_exit(EXIT_SUCCESS);
}

/* Ends the case and whatever it has left running; returns its wait status. */
static int end_case(pid_t pid)
{
	struct pollfd ended = { OK(pidfd_open(pid, 0)), POLLIN, 0 };
	int status;

	OK(poll(&ended, 1, KILL_TIMEOUT_MS));
	OK(close(ended.fd));
	OK(kill(-pid, SIGKILL));
	OK(waitpid(pid, &status, 0));
	return status;
}

static void print_diagnostics(int log)
{
	FILE *file = fdopen(log, "r");
	char line[512];

	CHECK(file);
	OK(fseek(file, 0, SEEK_SET));
	while (fgets(line, sizeof(line), file))
		printf("# %s", line);
	OK(fclose(file));
}

/* So that the kernel's log shows which case a report came from. */
static void announce(const struct test *test)
{
	int kmsg = OK(open("/dev/kmsg", O_WRONLY));
	char line[160];
	int len = OK(snprintf(line, sizeof(line), "socket-tests: %s\n",
			      full_name(test)));

	OK(write(kmsg, line, len));
	OK(close(kmsg));
}

static bool run_test(const struct test *test, int number)
{
	int log = OK(memfd_create("log", MFD_CLOEXEC));
	long start = now_ms();
	int status;
	pid_t pid;

	announce(test);
	reset_bytes_verified();
	prepare_sysctls();
	if (at_random())
		switch_by_seed(seed_for(test));
	pid = OK(fork());
	if (!pid)
		run_case(test, log);
	status = end_case(pid);
	if (at_random())
		switch_by_seed(0);
	if (test->suite & (SUITE_LOSS | SUITE_BOUND | SUITE_DIFFERENTIAL))
		end_losses();
	restore_sysctls();

	print_diagnostics(log);
	if (WIFSIGNALED(status))
		printf("# ended by signal: %s\n", strsignal(WTERMSIG(status)));
	printf("%s %d %s # %ld ms\n", status ? "not ok" : "ok", number,
	       full_name(test), now_ms() - start);
	return !status;
}

static bool report_switches(struct switches before, long bytes)
{
	struct switches made = switches_since(before);
	bool enough = (made.to_link && made.to_tcp) || bytes < SURE_TO_SWITCH;

	printf("# seed %u: %ld switches, %ld detaches, ", settings.seed,
	       made.to_link, made.to_tcp);
	printf("%ld of %ld bytes by link\n", made.by_link, bytes);
	if (!enough)
		puts("# so the cases have not been tested in a switch");
	return enough;
}

static int run_tests(char **patterns, int count)
{
	int number = 0, failures = 0;
	struct switches before;
	long bytes = 0;

	require_test_guest();
	init_data();
	/* Opened now, for cases that go on to drop root or leave the netns. */
	open_counters();
	before = count_switches();
	save_sysctls();
	printf("TAP version 13\n1..%d\n", count);
	for (struct test *test = tests; test; test = test->next) {
		if (!selected(test, patterns) || (failures && fail_fast))
			continue;
		failures += !run_test(test, ++number);
		bytes += bytes_verified();
	}
	printf("# %d passed, %d failed\n", number - failures, failures);
	if (at_random() && !report_switches(before, bytes))
		return EXIT_FAILURE;
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void usage(void)
{
	puts("Usage: socket-tests [OPTION]... [PATTERN]...\n"
	     "Run the cases that match a PATTERN, or all, as root in a guest.\n"
	     "\n"
	     "  --list           only print their names\n"
	     "  --device DEVICE  the guest's: rxe (default), siw, ib or none\n"
	     "  --swap           exchange the connecting and accepting ends\n"
	     "  --light          repeat less, for a slow kernel\n"
	     "  --fail-fast      stop at the first failure\n"
	     "  --seed NUMBER    for all that is random (default 1)\n"
	     "  --mode MODE      the sockets to use:");
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		printf("      %-12s %s\n", modes[i].name, modes[i].help);
}

static void __attribute__((noreturn)) refuse(const char *why, const char *what)
{
	OK(fprintf(stderr, "socket-tests: %s '%s'; try --help\n", why, what));
	exit(EXIT_USAGE);
}

static const struct mode *parse_mode(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		if (!strcmp(name, modes[i].name))
			return &modes[i];
	refuse("unknown mode", name);
}

static enum device parse_device(const char *name)
{
	if (!strcmp(name, "rxe"))
		return ON_RXE;
	if (!strcmp(name, "siw"))
		return ON_SIW;
	if (!strcmp(name, "ib"))
		return ON_IB;
	if (!strcmp(name, "none"))
		return ON_NO_DEVICE;
	refuse("unknown device", name);
}

static unsigned int parse_seed(const char *text)
{
	char *end;
	unsigned long seed = strtoul(text, &end, 0);

	if (end == text || *end || seed != (unsigned int)seed)
		refuse("bad seed", text);
	return seed;
}

static const struct option options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "fail-fast", no_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ "light", no_argument, NULL, 'L' },
	{ "list", no_argument, NULL, 'l' },
	{ "mode", required_argument, NULL, 'm' },
	{ "seed", required_argument, NULL, 's' },
	{ "swap", no_argument, NULL, 'S' },
	{ }
};

static void parse_options(int argc, char **argv)
{
	for (;;) {
		switch (getopt_long(argc, argv, "h", options, NULL)) {
		case -1:
			return;
		case 'd':
			settings.device = parse_device(optarg);
			break;
		case 'f':
			fail_fast = true;
			break;
		case 'h':
			usage();
			exit(EXIT_SUCCESS);
		case 'L':
			settings.light = true;
			break;
		case 'l':
			list_only = true;
			break;
		case 'm':
			settings.mode = parse_mode(optarg);
			break;
		case 's':
			settings.seed = parse_seed(optarg);
			break;
		case 'S':
			settings.swap = true;
			break;
		default:
			exit(EXIT_USAGE);
		}
	}
}

int main(int argc, char **argv)
{
	char **patterns;
	int count = 0;

	setlinebuf(stdout);
	parse_options(argc, argv);
	patterns = argv + optind;
	for (struct test *test = tests; test; test = test->next) {
		if (!selected(test, patterns))
			continue;
		count++;
		if (list_only)
			puts(full_name(test));
	}
	if (!count)
		refuse("no such case in mode", settings.mode->name);
	return list_only ? EXIT_SUCCESS : run_tests(patterns, count);
}
