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

#define CASE_TIMEOUT_S	60
/* For a case that is stuck where its own alarm cannot reach it. */
#define KILL_TIMEOUT_MS	((CASE_TIMEOUT_S + 30) * 1000)
#define EXIT_USAGE	2

static const struct mode modes[] = {
	{ "tcp", "plain TCP, the oracle",
	  SUITE_BEHAVIOUR, PLAIN_TCP, PLAIN_TCP, false },
	{ "sdp", "native SDP sockets (the default)",
	  SUITE_BEHAVIOUR | SUITE_SDP, SDP_POLICY_SDP, SDP_POLICY_SDP, true },
	{ "both", "policy both at each end, over RDMA",
	  SUITE_BEHAVIOUR, SDP_POLICY_BOTH, SDP_POLICY_BOTH, true },
	{ "fallback", "clients find no SDP listener and fall back",
	  SUITE_BEHAVIOUR, SDP_POLICY_BOTH, SDP_POLICY_TCP, false },
	{ "policy", "the cases about choosing a transport",
	  SUITE_POLICY, SDP_POLICY_SDP, SDP_POLICY_SDP, false },
	{ "wire", "halves of cases, one for each of two guests",
	  SUITE_WIRE, SDP_POLICY_SDP, SDP_POLICY_SDP, true },
};

struct settings settings = { .mode = &modes[1], .device = ON_RXE, .seed = 1 };

static struct test *tests;
static bool list_only;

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

static void __attribute__((noreturn)) run_case(const struct test *test, int log)
{
	struct sigaction action = { .sa_handler = on_alarm };
	long before;

	OK(setpgid(0, 0));
	OK(dup2(log, STDOUT_FILENO));
	OK(dup2(log, STDERR_FILENO));
	OK(sigaction(SIGALRM, &action, NULL));
	alarm(CASE_TIMEOUT_S);

	/* Opened now, for cases that go on to drop root or leave the netns. */
	open_counters();
	before = rdma_bytes_received();
	test->run();
	if (over_rdma())
		CHECK_GE(rdma_bytes_received() - before, bytes_verified());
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
	pid = OK(fork());
	if (!pid)
		run_case(test, log);
	status = end_case(pid);
	restore_sysctls();

	print_diagnostics(log);
	if (WIFSIGNALED(status))
		printf("# ended by signal: %s\n", strsignal(WTERMSIG(status)));
	printf("%s %d %s # %ld ms\n", status ? "not ok" : "ok", number,
	       full_name(test), now_ms() - start);
	return !status;
}

static int run_tests(char **patterns, int count)
{
	int number = 0, failures = 0;

	require_test_guest();
	init_data();
	save_sysctls();
	printf("TAP version 13\n1..%d\n", count);
	for (struct test *test = tests; test; test = test->next)
		if (selected(test, patterns))
			failures += !run_test(test, ++number);
	printf("# %d passed, %d failed\n", count - failures, failures);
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
	     "  --seed NUMBER    for the random cases (default 1)\n"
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

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "light", no_argument, NULL, 'L' },
		{ "list", no_argument, NULL, 'l' },
		{ "mode", required_argument, NULL, 'm' },
		{ "seed", required_argument, NULL, 's' },
		{ "swap", no_argument, NULL, 'S' },
		{ }
	};

	for (;;) {
		switch (getopt_long(argc, argv, "h", options, NULL)) {
		case -1:
			return;
		case 'd':
			settings.device = parse_device(optarg);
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
