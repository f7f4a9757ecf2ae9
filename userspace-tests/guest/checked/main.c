// SPDX-License-Identifier: GPL-2.0
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "checked.h"

static const char help[] =
	"usage: checked-traffic COMMAND [OPTION]... [WORD]...\n"
	"\n"
	"  source, sink SIZE...       one blocking send of each size\n"
	"  echo                       return each connection's 20000 bytes\n"
	"  call ADDRESS...            call an echo, and print the transport\n"
	"\n"
	"  --address IP  --port N  --policy sdp|both  --mode auto|read|write\n"
	"  --lockstep    the sink asks for each send, of up to 1 MiB\n"
	"  --letter C    every byte is this one, so that any other stands out\n"
	"\n"
	"If net.sdp.attach_bytes is 0, they send once a link is attached or\n"
	"refused.\n"
	"\n"
	"For faults. The first five use both policies, BCopy, Read and Write.\n"
	"The first four print \"flowing\", and finish after SIGUSR1.\n"
	"\n"
	"  send, receive  the ends of four streams; SIGTERM kills them\n"
	"  churn          short connections, one after another\n"
	"  park           orphans and unaccepted children with unread data\n"
	"  fail-nth       fail each allocation of a connection in turn\n"
	"  crowd          hold --count connections at once\n"
	"  unload         remove the module as soon as no socket holds it\n"
	"\n"
	"  --address IP  --port FIRST  --seed N  --count N\n"
	"  --pause MS                  between sends, or connections\n"
	"  --idle                      send nothing more until SIGUSR1\n"
	"  --meddle unmap|fork|close   from a second thread, during calls;\n"
	"                              \"flowing\" waits for --count of them\n"
	"  --keepalive IDLE,INTERVAL,COUNT  --user-timeout MS\n";

const char *const path_names[PATHS] = { "bcopy", "read", "write" };
struct options options = { .host = ANY4 };
/* For the harness, whose counter() wants a mode that uses the module. */
struct settings settings = { .mode = &(struct mode){ .name = "sdp" } };
atomic_bool finishing;

pthread_t spawn(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
	return thread;
}

void join_thread(pthread_t thread)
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
static unsigned int take_number(const char **text, char stop)
{
	char *rest;
	unsigned long value = strtoul(*text, &rest, 10);

	if (rest == *text || *rest != stop || value > INT32_MAX)
		usage();
	*text = rest + 1;
	return value;
}

unsigned int number(const char *text)
{
	return take_number(&text, 0);
}

/* The index of @name among the names, which are in their enum's order. */
#define CHOICE(name, ...) choice(name, (const char *[]){ __VA_ARGS__, NULL })

static int choice(const char *name, const char **names)
{
	for (int i = 0; names[i]; i++)
		if (!strcmp(name, names[i]))
			return i;
	usage();
}

static void take_option(int letter, const char *text)
{
	if (letter == 'a') {
		options.host = text;
	} else if (letter == 'p') {
		options.port = number(text);
	} else if (letter == 'P') {
		options.policy = CHOICE(text, "sdp", "both");
	} else if (letter == 'z') {
		options.mode = CHOICE(text, "auto", "read", "write");
	} else if (letter == 'l') {
		use_only_byte(*text);
	} else if (letter == 's') {
		options.seed = number(text);
	} else if (letter == 'c') {
		options.count = number(text);
	} else if (letter == 'w') {
		options.pause_ms = number(text);
	} else if (letter == 'm') {
		options.meddling = CHOICE(text, "no", "unmap", "fork", "close");
	} else if (letter == 'k') {
		options.keep_idle = take_number(&text, ',');
		options.keep_interval = take_number(&text, ',');
		options.keep_count = number(text);
	} else if (letter == 'u') {
		options.user_timeout_ms = number(text);
	} else if (letter) {
		usage();
	}
}

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "address", required_argument, NULL, 'a' },
		{ "port", required_argument, NULL, 'p' },
		{ "policy", required_argument, NULL, 'P' },
		{ "mode", required_argument, NULL, 'z' },
		{ "letter", required_argument, NULL, 'l' },
		{ "lockstep", no_argument, &options.lockstep, true },
		{ "seed", required_argument, NULL, 's' },
		{ "count", required_argument, NULL, 'c' },
		{ "pause", required_argument, NULL, 'w' },
		{ "idle", no_argument, &options.idle, true },
		{ "meddle", required_argument, NULL, 'm' },
		{ "keepalive", required_argument, NULL, 'k' },
		{ "user-timeout", required_argument, NULL, 'u' },
		{}
	};
	int letter;

	while ((letter = getopt_long(argc, argv, "", known, NULL)) >= 0)
		take_option(letter, optarg);
	if (optind == argc)
		usage();
	options.words = argv + optind + 1;
	options.address = address(options.host, options.port);
}

static void note_signal(int signal __attribute__((unused)))
{
	finishing = true;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} commands[] = {
		{ "source", source },
		{ "sink", sink },
		{ "echo", echo },
		{ "call", call_each },
		{ "send", send_streams },
		{ "receive", receive_streams },
		{ "churn", churn },
		{ "park", park },
		{ "fail-nth", fail_each_allocation },
		{ "crowd", crowd },
		{ "unload", unload },
	};

	init_data();
	parse_options(argc, argv);
	setlinebuf(stdout);
	signal(SIGUSR1, note_signal);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[optind], commands[i].name)) {
			commands[i].run();
			return 0;
		}
	}
	usage();
}
