// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "traffic.h"

#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))

static const char help[] =
	"usage: fault-traffic COMMAND [OPTION]...\n"
	"\n"
	"Each of the first five uses BCopy, Read and Write side by side.\n"
	"The first four print \"flowing\", and finish after SIGUSR1.\n"
	"\n"
	"  send, receive  the ends of three streams; SIGTERM kills them\n"
	"  churn          short connections, one after another\n"
	"  park           orphans and unaccepted children with unread data\n"
	"  fail-nth       fail each allocation of a connection in turn\n"
	"  crowd          hold --count connections at once\n"
	"  unload         remove the module as soon as no socket holds it\n"
	"\n"
	"  --address IPV4  --port FIRST  --seed N  --count N\n"
	"  --pause MS                  between sends, or connections\n"
	"  --idle                      send nothing more until SIGUSR1\n"
	"  --meddle unmap|fork|close   from a second thread, during calls;\n"
	"                              \"flowing\" waits for --count of them\n"
	"  --keepalive IDLE,INTERVAL,COUNT  --user-timeout MS\n";

const char *const path_names[PATHS] = { "bcopy", "read", "write" };
struct options options;
atomic_bool finishing;

pthread_t spawn(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
	return thread;
}

void join(pthread_t thread)
{
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

void sleep_ms(long ms)
{
	if (ms)
		usleep(ms * 1000);
}

/* Quicker than rmmod in a loop, so that it meets connections still closing. */
static void unload(void)
{
	while (syscall(SYS_delete_module, "ib_sdp", O_NONBLOCK)) {
		CHECK_EQ(errno, EWOULDBLOCK);
		sleep_ms(2);
	}
}

static void __attribute__((noreturn)) usage(void)
{
	fputs(help, stderr);
	exit(2);
}

/* Reads a number that @stop follows, and steps over both. */
static unsigned int take_number(char **text, char stop)
{
	char *start = *text;
	unsigned long value = strtoul(start, text, 10);

	if (*text == start || *(*text)++ != stop || value > INT32_MAX)
		usage();
	return value;
}

static enum meddling meddling_named(const char *name)
{
	static const char *const names[] = { "not", "unmap", "fork", "close" };

	for (size_t i = 0; i < COUNT(names); i++)
		if (!strcmp(name, names[i]))
			return i;
	usage();
}

static void set_option(int letter, char *text)
{
	switch (letter) {
	case 'a':
		if (!inet_aton(text, &options.address.sin_addr))
			usage();
		break;
	case 'p':
		options.address.sin_port = htons(take_number(&text, 0));
		break;
	case 's':
		options.seed = take_number(&text, 0);
		break;
	case 'c':
		options.count = take_number(&text, 0);
		break;
	case 'w':
		options.pause_ms = take_number(&text, 0);
		break;
	case 'i':
		options.idle = true;
		break;
	case 'm':
		options.meddling = meddling_named(text);
		break;
	case 'k':
		options.keep_idle = take_number(&text, ',');
		options.keep_interval = take_number(&text, ',');
		options.keep_count = take_number(&text, 0);
		break;
	case 'u':
		options.user_timeout_ms = take_number(&text, 0);
		break;
	default:
		usage();
	}
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "address", required_argument, NULL, 'a' },
		{ "port", required_argument, NULL, 'p' },
		{ "seed", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'c' },
		{ "pause", required_argument, NULL, 'w' },
		{ "idle", no_argument, NULL, 'i' },
		{ "meddle", required_argument, NULL, 'm' },
		{ "keepalive", required_argument, NULL, 'k' },
		{ "user-timeout", required_argument, NULL, 'u' },
		{}
	};
	int letter;

	options.address.sin_family = AF_INET;
	while ((letter = getopt_long(argc, argv, "", known, NULL)) >= 0)
		set_option(letter, optarg);
	if (optind != argc - 1)
		usage();
}

static void finish(int signal __attribute__((unused)))
{
	finishing = true;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} commands[] = {
		{ "send", send_streams },
		{ "receive", receive_streams },
		{ "churn", churn },
		{ "park", park },
		{ "fail-nth", fail_each_allocation },
		{ "crowd", crowd },
		{ "unload", unload },
	};

	parse_options(argc, argv);
	setlinebuf(stdout);
	signal(SIGUSR1, finish);
	init_data();
	for (size_t i = 0; i < COUNT(commands); i++) {
		if (!strcmp(argv[optind], commands[i].name)) {
			commands[i].run();
			return 0;
		}
	}
	usage();
}
