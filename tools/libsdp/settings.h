/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the environment and the rule file ask for. */
#ifndef LIBSDP_SETTINGS_H
#define LIBSDP_SETTINGS_H

#include "conf.h"
#include "log.h"

#define ENV_CONFIG_FILE		"LIBSDP_CONFIG_FILE"
#define ENV_POLICY		"LIBSDP_POLICY"
#define ENV_ZCOPY_THRESHOLD	"LIBSDP_ZCOPY_THRESHOLD"

/* For messages. */
#define POLICY_VALUES		"sdp, both or tcp"
#define THRESHOLD_VALUES	"0, or a size from 4K to 1M"

struct settings {
	struct conf conf;
	enum sdp_policy policy;	/* where no rule matches */
	const char *fault;	/* why "use tcp" may have been lost, or NULL */
	int zcopy_threshold;	/* -1 leaves it to the sysctl */
};

int settings_parse_threshold(const char *text);
int settings_forced_policy(void);
void settings_load(struct settings *settings, const struct caller *caller);

#endif /* LIBSDP_SETTINGS_H */
