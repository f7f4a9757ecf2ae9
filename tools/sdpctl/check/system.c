// SPDX-License-Identifier: GPL-2.0
/* Checks of the module, its settings, locked memory and the rule file. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../libsdp/settings.h"
#include "../common/host.h"
#include "../common/reasons.h"
#include "../upgrade/module.h"
#include "check.h"

#define RULE_FILE	"/etc/libsdp.conf"

/* The kernel's default, which is enough for a few large sends at once. */
#define USUAL_MEMLOCK (8 * 1024 * 1024)

static void check_module(struct report *report)
{
	bool loaded = host_has_module();
	struct versions versions;

	if (!loaded) {
		report->check = "module";
		report_add(report, FAIL, "ib_sdp is not loaded");
		report_fix(report,
			   "load it. If it is not found, see \"dkms status\"; if its key is rejected, sign it for Secure Boot");
		report_command(report, "modprobe ib_sdp");
	}
	versions_read(&versions);
	check_versions(report, &versions, loaded);
	versions_free(&versions);
}

static void check_settings(struct report *report)
{
	long threshold = host_zcopy_threshold();

	report->check = "zcopy";
	if (threshold > 0) {
		report_add(report, OK, "calls of %s and more may use ZCopy",
			   text_size(threshold).s);
	} else if (!threshold) {
		report_add(report, NOTE, "ZCopy is off, as %s is 0",
			   THRESHOLD_SYSCTL);
		report_fix(report, "\"sdpctl tune\" shows if it would help");
	}

	report->check = "subnets";
	if (host_has(SYSCTL_FOLDER, "allowed_subnets") &&
	    !*host_read(SYSCTL_FOLDER, "allowed_subnets").s) {
		report_add(report, FAIL, "net.sdp.allowed_subnets is empty");
		report_fix(report,
			   "list the subnets of your clients, or all; dmesg tells if a sysctl file has a bad list");
		report_command(report,
			       "sysctl -w net.sdp.allowed_subnets=0.0.0.0/0,::/0");
	}
}

static void check_memlock(struct report *report)
{
	struct rlimit limit;

	report->check = "memlock";
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		report_add(report, OK, "locked memory is unlimited");
	} else if (limit.rlim_cur > USUAL_MEMLOCK) {
		report_add(report, OK, "locked memory is limited to %s",
			   text_size(limit.rlim_cur).s);
	} else {
		report_add(report, limit.rlim_cur < USUAL_MEMLOCK ? WARN : NOTE,
			   "locked memory is limited to %s; past that, all users but root get BCopy",
			   text_size(limit.rlim_cur).s);
		report_fix(report, "for more ZCopy at once, " MEMLOCK_CURE);
	}
}

struct rule_file {
	struct report *report;
	struct text path;
};

static void add_fault(const void *context, unsigned int line, const char *cause)
{
	const struct rule_file *file = context;

	report_add(file->report, WARN, "%s%s: %s", file->path.s,
		   line ? text_format(":%u", line).s : "", cause);
	report_fix(file->report, "correct it by libsdp.conf(5); %s",
		   line ? "sockets that the line may concern use TCP or fail" :
			  "until then all sockets use TCP or fail");
}

/* Returns 0 or -errno. */
static int parse_rules(struct conf *conf, const struct rule_file *file)
{
	/* One byte too many lets the parser see that a file is too large. */
	static char text[CONF_FILE_MAX + 1];
	int fd = open(file->path.s, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text));
	int error = length < 0 ? -errno : 0;

	if (fd >= 0)
		close(fd);
	if (!error)
		conf_parse(conf, text, length, add_fault, file);
	return error;
}

static void check_rules(struct report *report)
{
	const char *chosen = getenv(ENV_CONFIG_FILE);
	struct rule_file file = { report, host_path(RULE_FILE) };
	size_t before = report->count;
	struct conf conf = CONF_INIT;
	struct stat status;
	int error;

	report->check = "rules";
	if (chosen && *chosen)
		file.path = text_format("%s", chosen);
	error = parse_rules(&conf, &file);
	/* A link that leads nowhere is a file that cannot be read. */
	if (error == -ENOENT && !(chosen && *chosen) &&
	    lstat(file.path.s, &status))
		report_add(report, OK, "no %s, so the policy is \"both\"",
			   RULE_FILE);
	else if (error)
		add_fault(&file, 0, strerror(-error));
	else if (report->count == before)
		report_add(report, OK, "%s has %zu rule%s", file.path.s,
			   conf.nr_rules, conf.nr_rules == 1 ? "" : "s");
	conf_drop_rules(&conf);
}

void check_system(struct report *report)
{
	report->subject = text_format("This host");
	check_module(report);
	check_settings(report);
	check_memlock(report);
	check_rules(report);
}
