// SPDX-License-Identifier: GPL-2.0
/* Command lines. */
#include <err.h>
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../libsdp/size.h"
#include "cli.h"
#include "text.h"

/* The Makefile takes it from the file VERSION. */
#ifndef SDPCTL_VERSION
#define SDPCTL_VERSION "unknown"
#endif

#define COMMON_OPTIONS 3

const char cli_version_number[] = SDPCTL_VERSION;
bool cli_json;

static const char *command = "sdpctl";

static void __attribute__((noreturn)) point_to_help(void)
{
	fprintf(stderr, "Try \"%s --help\".\n", command);
	exit(EXIT_USAGE);
}

void cli_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	point_to_help();
}

void cli_version(void)
{
	puts("sdpctl " SDPCTL_VERSION);
}

/* Returns the next of the command's own options, or 0 after the last. */
int cli_option(const struct cli *cli, int argc, char **argv)
{
	struct text letters = text_format("jhV%s", cli->letters);
	struct option options[COMMON_OPTIONS + CLI_OPTIONS_MAX + 1] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
	};
	int key;

	memcpy(options + COMMON_OPTIONS, cli->options, sizeof(cli->options));
	command = cli->name;
	setlocale(LC_CTYPE, "");
	/* getopt starts its messages with this. */
	argv[0] = program_invocation_short_name;
	for (;;) {
		key = getopt_long(argc, argv, letters.s, options, NULL);
		switch (key) {
		case 'j':
			cli_json = true;
			break;
		case 'h':
			fputs(cli->help, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			cli_version();
			exit(EXIT_SUCCESS);
		case '?':
			point_to_help();
		default:
			return key < 0 ? 0 : key;
		}
	}
}

/* Takes the next word after the options, if there is one. */
const char *cli_operand(int argc, char **argv)
{
	return optind < argc ? argv[optind++] : NULL;
}

void cli_end(int argc, char **argv)
{
	if (optind < argc)
		cli_fail("unexpected argument \"%s\"", argv[optind]);
}

long cli_integer(const char *option, long min, long max)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (end == optarg || *end || value < min || value > max)
		cli_fail("%s %s: expected a whole number from %ld to %ld",
			 option, optarg, min, max);
	return value;
}

double cli_seconds(const char *option, double min, double max)
{
	char *end;
	double value = strtod(optarg, &end);

	/* Written so that "nan" fails. */
	if ((*end && strcmp(end, "s") != 0) || !(value >= min && value <= max))
		cli_fail("%s %s: expected seconds from %g to %g", option,
			 optarg, min, max);
	return value;
}

size_t cli_size(const char *option, size_t min, size_t max)
{
	unsigned long long size;

	if (!size_parse(optarg, &size) || size < min || size > max)
		cli_fail("%s %s: expected a size from %s to %s, such as 64K",
			 option, optarg, text_size(min).s, text_size(max).s);
	return size;
}
