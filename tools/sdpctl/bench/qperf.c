// SPDX-License-Identifier: GPL-2.0
/* Running qperf. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../common/memory.h"
#include "qperf.h"

/* Seconds beyond a measurement's own, so that qperf gives up before we do. */
#define SPARE_SECONDS	(BENCH_TIMEOUT - 5)
#define MAX_WORDS	32
#define OPTIONS		"--use_cm 1 --wait_server 10 --timeout 20 "	\
			"--unify_units --unify_nodes --verbose_time "	\
			"--precision 6"

/* qperf forks. timeout(1) ends all of it: in time, or as soon as we die. */
static struct qperf start(unsigned int seconds, struct text arguments)
{
	struct text command = text_format("timeout %u qperf %s",
					  seconds + SPARE_SECONDS, arguments.s);
	char *words[MAX_WORDS] = { NULL }, *rest = command.s;
	struct qperf qperf;
	int ends[2];

	for (int i = 0; rest && i < MAX_WORDS - 1; i++)
		words[i] = strsep(&rest, " ");
	qperf.pid = pipe2(ends, O_CLOEXEC) ?: fork();
	if (qperf.pid < 0)
		err(EXIT_FAILURE, "cannot run qperf");
	if (!qperf.pid) {
		signal(SIGTERM, SIG_DFL);
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execvp("timeout", words);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	qperf.output = must(fdopen(ends[0], "r"));
	return qperf;
}

static struct text finish(struct qperf qperf)
{
	struct text output = { "" };

	output.s[fread(output.s, 1, sizeof(output.s) - 1, qperf.output)] = '\0';
	fclose(qperf.output);
	waitpid(qperf.pid, NULL, 0);
	return output;
}

bool qperf_is_installed(void)
{
	return text_starts_with(finish(start(0, text_format("--version"))).s,
				"qperf ");
}

struct qperf qperf_listen(const struct bench_request *request, int port)
{
	return start(request->ms / 1000, text_format("--listen_port %d", port));
}

void qperf_stop(struct qperf qperf)
{
	/* It may not have made its process group yet. */
	kill(qperf.pid, SIGKILL);
	kill(-qperf.pid, SIGKILL);
	finish(qperf);
}

struct text qperf_measure(const struct bench_request *request,
			  union traffic_address listener)
{
	unsigned int seconds = request->ms / 1000;
	bool streams = request->pattern == TRAFFIC_STREAM;
	struct text arguments =
		text_format("%s --listen_port %d --time %u --msg_size %u %s %s",
			    bench_address_text(listener).s,
			    ntohs(listener.v4.sin_port), seconds, request->size,
			    OPTIONS, streams ? "rc_bw" : "rc_lat");

	return finish(start(seconds, arguments));
}

double qperf_figure(const struct text *report, const char *name)
{
	const char *line = strstr(report->s, text_format(" %s ", name).s);
	const char *sign = line ? strchr(line, '=') : NULL;

	return sign ? strtod(sign + 1, NULL) : 0;
}
