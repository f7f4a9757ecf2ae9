/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Whether a rule covers a listen() or a connect(). */
#ifndef LIBSDP_MATCH_H
#define LIBSDP_MATCH_H

#include "address.h"
#include "conf.h"

struct request {
	enum conf_role role;
	struct endpoint endpoint;	/* a server's own, a client's peer */
	bool dual_stack;		/* an IPv6 server that takes IPv4 too */
};

bool rule_concerns(const struct conf_rule *rule, const char *program,
		   enum conf_role role);
bool rule_covers_all(const struct conf_rule *rule);
int rule_matches(const struct conf_rule *rule, const char *program,
		 const struct request *request);

#endif /* LIBSDP_MATCH_H */
