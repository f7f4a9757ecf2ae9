// SPDX-License-Identifier: GPL-2.0
/* sdpctl check: can SDP work here, and if not, what is to be done? */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "../common/cli.h"
#include "../sdpctl.h"
#include "check.h"

static const struct cli cli = {
	.name = "sdpctl check",
	.help =
	"Usage: sdpctl check [OPTION...] [HOST]\n"
	"\n"
	"Examines the module, the RDMA ports and the settings, and gives a fix\n"
	"for each fault. With HOST, it also tests TCP and then RDMA to there,\n"
	"and names the ports that a firewall must admit.\n"
	"\n"
	"  -p, --port PORT         of an SDP server on HOST; by default, that\n"
	"                          of \"sdpctl bench --server\" (18527)\n"
	CLI_HELP
	"\n"
	"The exit status is 1 if SDP cannot work. Advice alone gives 0.\n",
	.letters = "p:",
	.options = { { "port", required_argument, NULL, 'p' } },
};

int check_main(int argc, char **argv)
{
	const struct finding *failure;
	struct report report = { 0 };
	const char *host;
	int port = 0;

	while (cli_option(&cli, argc, argv))
		port = (int)cli_integer("--port", 1, UINT16_MAX);
	host = cli_operand(argc, argv);
	cli_end(argc, argv);
	if (port && !host)
		cli_fail("--port needs a host");

	check_system(&report);
	check_bounce(&report);
	check_devices(&report);
	if (host)
		check_peer(&report, host, port);

	if (cli_json)
		report_print_json(&report);
	else
		report_print(&report);
	fflush(stdout);
	failure = report_failure(&report, 0);
	if (failure)
		warnx("SDP cannot work: %s; the report has the fix",
		      text_escape(failure->message).s);
	report_free(&report);
	return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
