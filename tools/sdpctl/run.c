// SPDX-License-Identifier: GPL-2.0
/*
 * sdpctl run: starts a TCP program so that it uses SDP.
 *
 * sdpctl becomes the command by exec, so the process id, the signals and the
 * exit status are the command's own.
 */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../libsdp/convert.h"
#include "golang.h"
#include "library.h"
#include "program.h"
#include "sdpctl.h"
#include "supervisor.h"

/* As in env(1), these keep clear of the command's own statuses. */
#define EXIT_CANCELED		125
#define EXIT_CANNOT_INVOKE	126
#define EXIT_NOT_FOUND		127

#define TRY_HELP "; try \"sdpctl run --help\""

static const char help[] =
	"Usage: sdpctl run [OPTION...] [--] COMMAND [ARGUMENT...]\n"
	"\n"
	"Runs a TCP program, and its children, over SDP.\n"
	"\n"
	"  -p, --policy POLICY         in place of the rules in libsdp.conf:\n"
	"                                both  TCP, and RDMA while it is busy\n"
	"                                sdp   RDMA or an error\n"
	"                                tcp   plain TCP\n"
	"  -z, --zcopy-threshold SIZE  the least size of a call for ZCopy,\n"
	"                              from 4K to 1M; 0 turns ZCopy off\n"
	"  -s, --seccomp               reach static and Go programs even if\n"
	"                              COMMAND is not one, but starts them\n"
	"  -h, --help                  show this text\n"
	"\n"
	"The exit status is the command's, or 125 if sdpctl fails, 126 if the\n"
	"command cannot be started and 127 if it is not found.\n";

static const struct option options[] = {
	{ "policy", required_argument, NULL, 'p' },
	{ "zcopy-threshold", required_argument, NULL, 'z' },
	{ "seccomp", no_argument, NULL, 's' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 }
};

static void export(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		err(EXIT_CANCELED, "%s", name);
}

static void export_policy(const char *text)
{
	if (conf_policy_by_name(text) < 0)
		errx(EXIT_CANCELED, "--policy %s: expected " POLICY_VALUES,
		     text);
	export(ENV_POLICY, text);
}

static void export_threshold(const char *text)
{
	if (settings_parse_threshold(text) < 0)
		errx(EXIT_CANCELED,
		     "--zcopy-threshold %s: expected " THRESHOLD_VALUES, text);
	export(ENV_ZCOPY_THRESHOLD, text);
}

/* Children read the file again, perhaps from another directory. */
static void anchor_config_file(void)
{
	const char *file = getenv(ENV_CONFIG_FILE);
	char path[PATH_MAX];

	if (file && file[0] != '/' && realpath(file, path))
		export(ENV_CONFIG_FILE, path);
}

/* Returns the command. Options for the library go into the environment. */
static char **parse_options(int argc, char **argv, bool *seccomp)
{
	for (;;) {
		const char *word = argv[optind];

		switch (getopt_long(argc, argv, "+:p:z:sh", options, NULL)) {
		case 'p':
			export_policy(optarg);
			break;
		case 'z':
			export_threshold(optarg);
			break;
		case 's':
			*seccomp = true;
			break;
		case 'h':
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		case ':':
			errx(EXIT_CANCELED, "%s needs a value" TRY_HELP, word);
		case -1:
			if (optind == argc)
				errx(EXIT_CANCELED, "no command" TRY_HELP);
			return argv + optind;
		default:
			errx(EXIT_CANCELED, "bad option %s" TRY_HELP, word);
		}
	}
}

/* Carries on over TCP, unless that is just what was ruled out. */
static void cannot_use_sdp(const char *command, const char *cause)
{
	int policy = settings_forced_policy();

	if (policy == SDP_POLICY_SDP)
		errx(EXIT_CANCELED, "%s cannot use SDP: %s", command, cause);
	if (policy != SDP_POLICY_TCP)
		warnx("warning: %s cannot use SDP: %s", command, cause);
}

/* Returns NULL, or why the command's socket calls are out of reach. */
static const char *intercept(const char *command, bool seccomp)
{
	struct program program = program_classify(command);
	const char *cause;

	if (program.kind == PROGRAM_FOREIGN)
		return "it is built for another architecture";
	if (program.kind == PROGRAM_PRIVILEGED)
		return "set-uid and like programs need /etc/ld.so.preload";

	/* Even a static program may start dynamic ones. */
	if (!library_preload())
		exit(EXIT_CANCELED);

	if (program.kind != PROGRAM_DIRECT && !seccomp)
		return NULL;
	cause = supervisor_start(command);
	if (!cause && !program.wants_mptcp &&
	    settings_forced_policy() != SDP_POLICY_TCP &&
	    golang_default_to_tcp())
		err(EXIT_CANCELED, "GODEBUG");
	return cause;
}

int run_main(int argc, char **argv)
{
	bool seccomp = false;
	char **command = parse_options(argc, argv, &seccomp);
	const char *cause;

	anchor_config_file();
	cause = intercept(command[0], seccomp);
	/* Adoption gives every policy but "sdp". */
	if (!cause && (settings_forced_policy() == SDP_POLICY_SDP ||
		       !convert_is_barred()))
		cause = convert_process_obstacle();
	if (cause)
		cannot_use_sdp(command[0], cause);

	execvp(command[0], command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_INVOKE, "%s",
	    command[0]);
}
