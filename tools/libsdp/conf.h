/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The contents of a libsdp.conf, and their parser. */
#ifndef LIBSDP_CONF_H
#define LIBSDP_CONF_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#include <linux/sdp.h>

#define CONF_FILE_MAX	262144	/* bytes */
#define CONF_LINE_MAX	1024	/* bytes, not counting a comment */
#define CONF_ERRORS_MAX	20	/* bad lines that are reported one by one */

enum conf_role {
	CONF_SERVER,
	CONF_CLIENT,
};

/* A "use" statement. */
struct conf_rule {
	unsigned int line;
	bool bad;		/* it covers all that the line may have meant */
	enum sdp_policy policy;
	enum conf_role role;
	char *program;		/* a shell pattern */
	bool any_address;
	struct in6_addr address;	/* IPv4 is kept v4-mapped... */
	unsigned int prefix;		/* ...so this counts from 96 */
	unsigned int first_port;
	unsigned int last_port;
};

/* The numbers are those of "log min-level". */
enum conf_level {
	LEVEL_DEBUG = 1,
	LEVEL_CALL = 2,
	LEVEL_MISS = 3,
	LEVEL_MATCH = 4,
	LEVEL_DECISION = 7,
	LEVEL_WARNING = 8,
	LEVEL_ERROR = 9,
};

enum conf_destination {
	CONF_STDERR,
	CONF_SYSLOG,
	CONF_FILE,
};

struct conf_log {
	unsigned int min_level;
	enum conf_destination destination;
	char path[CONF_LINE_MAX];
};

struct conf {
	struct conf_rule *rules;
	size_t nr_rules;
	/* The first line that may have said "use tcp" of anything, or 0. */
	unsigned int garbled_line;
	struct conf_log log;
};

/* What an empty file means. */
#define CONF_INIT { .log.min_level = LEVEL_ERROR }

/* Hears of each fault; @line is 0 for one that concerns the whole file. */
typedef void conf_report_fn(const void *ctx, unsigned int line,
			    const char *cause);

bool conf_parse(struct conf *conf, const char *text, size_t len,
		conf_report_fn *report, const void *ctx);
void conf_drop_rules(struct conf *conf);

int conf_policy_by_name(const char *name);
const char *conf_policy_name(enum sdp_policy policy);

#endif /* LIBSDP_CONF_H */
