// SPDX-License-Identifier: GPL-2.0
/* sdpctl: hands the command line to a subcommand. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sdpctl.h"

#define SDPCTL_VERSION	"0.1.0"
#define EXIT_USAGE	2

static const struct command {
	const char *name;
	int (*main)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", run_main, "run a TCP program over SDP" },
};

static void usage(FILE *out)
{
	fputs("Usage: sdpctl COMMAND [ARGUMENT...]\n"
	      "       sdpctl --help | --version\n"
	      "\n"
	      "Commands:\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name,
			commands[i].summary);
	fputs("\n\"sdpctl COMMAND --help\" describes a command.\n", out);
}

int main(int argc, char **argv)
{
	const char *word;

	if (argc < 2) {
		usage(stderr);
		return EXIT_USAGE;
	}

	word = argv[1];
	if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
		puts("sdpctl " SDPCTL_VERSION);
		return EXIT_SUCCESS;
	}

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i].name))
			return commands[i].main(argc - 1, argv + 1);
	errx(EXIT_USAGE, "no command \"%s\"; try \"sdpctl --help\"", word);
}
