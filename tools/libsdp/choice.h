/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The policy that the rules give a call, even if some cannot be evaluated. */
#ifndef LIBSDP_CHOICE_H
#define LIBSDP_CHOICE_H

#include "match.h"
#include "settings.h"

struct choice {
	enum sdp_policy policy;
	char doubt[128];	/* why it may be another; empty if it is sure */
};

struct choice choice_for_call(const struct settings *settings,
			      const struct caller *caller,
			      const struct request *request);
struct choice choice_in_advance(const struct settings *settings,
				const char *program,
				const struct request *request);
enum sdp_unseen choice_if_unseen(const struct settings *settings,
				 const char *program, enum conf_role role);

#endif /* LIBSDP_CHOICE_H */
