/* SPDX-License-Identifier: GPL-2.0 */
/* Command lines. A bad one ends the program with EXIT_USAGE. */
#ifndef SDPCTL_CLI_H
#define SDPCTL_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

#define EXIT_USAGE	2
#define CLI_OPTIONS_MAX	8

/* Every command has --json, --help and --version besides what it lists. */
#define CLI_HELP						\
	"  -j, --json              print JSON\n"		\
	"  -h, --help              show this text\n"

struct cli {
	const char *name;	/* as typed: "sdpctl stats" */
	const char *help;
	const char *letters;
	struct option options[CLI_OPTIONS_MAX];
};

extern const char cli_version_number[];
extern bool cli_json;

void cli_version(void);
int cli_option(const struct cli *cli, int argc, char **argv);
const char *cli_operand(int argc, char **argv);
void cli_end(int argc, char **argv);
void cli_fail(const char *format, ...)
	__attribute__((noreturn, format(printf, 1, 2)));

/* The value of the option that cli_option() has just returned. */
long cli_integer(const char *option, long min, long max);
double cli_seconds(const char *option, double min, double max);
size_t cli_size(const char *option, size_t min, size_t max);

#endif /* SDPCTL_CLI_H */
