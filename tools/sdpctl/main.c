// SPDX-License-Identifier: GPL-2.0
/* sdpctl: hands the command line to a subcommand. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/cli.h"
#include "sdpctl.h"

static const struct command {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", run_main, "run a TCP program over SDP" },
	{ "adopt", adopt_main, "put a cgroup's TCP sockets on SDP" },
	{ "enable", enable_main, "put a systemd service on SDP" },
	{ "disable", disable_main, "take a systemd service off SDP" },
	{ "sockets", sockets_main, "list sockets, and what carries each" },
	{ "links", links_main, "list RDMA links, attached and free" },
	{ "top", top_main, "watch the busiest programs and connections" },
	{ "stats", stats_main, "show counters and rates" },
	{ "check", check_main, "find what keeps SDP from working" },
	{ "holders", holders_main, "name what keeps the module loaded" },
	{ "bench", bench_main, "measure SDP beside TCP and raw verbs" },
	{ "tune", tune_main, "find the best threshold for ZCopy" },
};

static void usage(FILE *out)
{
	fputs("Usage: sdpctl [--json] COMMAND [ARGUMENT...]\n"
	      "       sdpctl --help | --version\n"
	      "\n"
	      "Commands:\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name,
			commands[i].summary);
	fputs("\n\"sdpctl COMMAND --help\" describes a command.\n", out);
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return !strcmp(word, one) || !strcmp(word, other);
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i].name))
			return &commands[i];
	cli_fail("no %s \"%s\"", *word == '-' ? "option" : "command", word);
}

static int dispatch(int argc, char **argv)
{
	const struct command *command;

	for (; argc && is_either(*argv, "--json", "-j"); argc--, argv++)
		cli_json = true;
	if (!argc) {
		usage(stderr);
		return EXIT_USAGE;
	}
	if (is_either(*argv, "--help", "-h") || !strcmp(*argv, "help")) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (is_either(*argv, "--version", "-V")) {
		cli_json |= argc > 1 && is_either(argv[1], "--json", "-j");
		return version_main();
	}

	command = find_command(*argv);
	if (cli_json && command->main == run_main)
		cli_fail("run has no --json");
	return command->main(argc, argv);
}

int main(int argc, char **argv)
{
	int status;

	if (!strcmp(program_invocation_short_name, "sdpnetstat"))
		status = netstat_main(argc, argv);
	else
		status = dispatch(argc - 1, argv + 1);

	/* A file of metrics that was cut short must not pass for a good one. */
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
