// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the environment and the rule file ask for.
 *
 * secure_getenv() makes set-uid programs ignore the environment.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "address.h"
#include "settings.h"
#include "size.h"

#define DEFAULT_CONFIG_FILE	"/etc/libsdp.conf"

/* The range of SDP_ZCOPY_THRESH. */
#define THRESHOLD_MIN		4096
#define THRESHOLD_MAX		1048576

/* Faults in the settings go to stderr, whatever the settings say. */
static const struct conf_log faults = { .destination = CONF_STDERR };

struct source {
	const char *path;
	const struct caller *caller;
};

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

static bool historic_sdp_only(void)
{
	return secure_getenv("SIMPLE_LIBSDP") ||
	       secure_getenv("ALWAYS_USE_SDP");
}

/* Returns -1 for a bad value. */
int settings_parse_threshold(const char *text)
{
	unsigned long long size;

	if (!size_parse(text, &size) || size > THRESHOLD_MAX ||
	    (size && size < THRESHOLD_MIN))
		return -1;
	return (int)size;
}

/* The policy that the environment puts in place of the rules, or -1. */
int settings_forced_policy(void)
{
	const char *name = variable(ENV_POLICY);
	int policy = name ? conf_policy_by_name(name) : -1;

	return policy < 0 && historic_sdp_only() ? SDP_POLICY_SDP : policy;
}

static void report(const void *ctx, unsigned int line, const char *cause)
{
	const struct source *source = ctx;

	if (line)
		log_line(&faults, source->caller, LEVEL_ERROR, "%s:%u: %s",
			 source->path, line, cause);
	else
		log_line(&faults, source->caller, LEVEL_ERROR, "%s: %s",
			 source->path, cause);
}

/* Never waits, be it for a FIFO or a terminal. Returns a length or -errno. */
static ssize_t read_file(const char *path, char *buf, size_t size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	ssize_t got, len = 0;

	if (fd < 0)
		return -errno;
	while ((got = read(fd, buf + len, size - len)) > 0)
		len += got;
	if (got < 0)
		len = -errno;
	close(fd);
	return len;
}

/* Returns false if there should be rules, but they cannot be had. */
static bool load_file(struct conf *conf, const struct caller *caller)
{
	const char *chosen = variable(ENV_CONFIG_FILE);
	const struct source source = {
		.path = chosen ? chosen : DEFAULT_CONFIG_FILE,
		.caller = caller,
	};
	/* One byte too many lets the parser see that a file is too large. */
	const size_t size = CONF_FILE_MAX + 1;
	char *text = malloc(size);
	ssize_t len = text ? read_file(source.path, text, size) : -ENOMEM;
	bool usable = false;
	struct stat link;

	if (len >= 0)
		usable = conf_parse(conf, text, len, report, &source);
	else if (!chosen && len == -ENOENT && lstat(source.path, &link))
		usable = true;
	else
		report(&source, 0, strerror((int)-len));
	free(text);
	return usable;
}

static void reject_variable(const struct caller *caller, const char *name,
			    const char *values)
{
	log_line(&faults, caller, LEVEL_ERROR, "%s=%s: expected %s", name,
		 variable(name), values);
}

static void load_variables(struct settings *settings,
			   const struct caller *caller)
{
	const char *threshold = variable(ENV_ZCOPY_THRESHOLD);
	const char *policy = variable(ENV_POLICY);
	int forced = settings_forced_policy();

	if (forced >= 0) {
		settings->policy = forced;
		settings->fault = NULL;
		conf_drop_rules(&settings->conf);
	}
	if (policy && conf_policy_by_name(policy) < 0) {
		reject_variable(caller, ENV_POLICY, POLICY_VALUES);
		settings->fault = ENV_POLICY " is bad";
	}

	if (!threshold)
		return;
	settings->zcopy_threshold = settings_parse_threshold(threshold);
	if (settings->zcopy_threshold < 0)
		reject_variable(caller, ENV_ZCOPY_THRESHOLD, THRESHOLD_VALUES);
}

/* Shows a rule as it was understood. */
static void log_rule(const struct conf_log *log, const struct caller *caller,
		     const struct conf_rule *rule)
{
	char subnet[INET6_ADDRSTRLEN + sizeof("/128")] = "*";
	unsigned int prefix = rule->prefix;

	if (address_is_ipv4(&rule->address))
		prefix -= ADDRESS_BITS - ADDRESS_IPV4_BITS;
	if (!rule->any_address)
		snprintf(subnet, sizeof(subnet), "%s/%u",
			 address_format(&rule->address).text, prefix);

	log_line(log, caller, LEVEL_DEBUG, "line %u: %suse %s %s %s %s:%u-%u",
		 rule->line, rule->bad ? "perhaps " : "",
		 conf_policy_name(rule->policy),
		 rule->role == CONF_SERVER ? "server" : "client",
		 rule->program, subnet, rule->first_port, rule->last_port);
}

/* Reports what is wrong on @caller's stderr, and carries on. */
void settings_load(struct settings *settings, const struct caller *caller)
{
	struct conf *conf = &settings->conf;

	*settings = (struct settings){
		.conf = CONF_INIT,
		.policy = SDP_POLICY_BOTH,
		.zcopy_threshold = -1,
	};
	if (!historic_sdp_only() && !load_file(conf, caller))
		settings->fault = "the rule file cannot be read";
	load_variables(settings, caller);

	for (size_t i = 0; i < conf->nr_rules; i++)
		log_rule(&conf->log, caller, &conf->rules[i]);
	if (conf->garbled_line)
		log_line(&conf->log, caller, LEVEL_DEBUG,
			 "line %u: perhaps use tcp, for any call",
			 conf->garbled_line);
}
