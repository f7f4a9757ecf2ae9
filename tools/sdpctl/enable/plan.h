/* SPDX-License-Identifier: GPL-2.0 */
/* How a service is to get SDP, and the files that say so to systemd. */
#ifndef SDPCTL_PLAN_H
#define SDPCTL_PLAN_H

#include "command.h"
#include "files.h"

enum method {
	METHOD_PRELOAD,
	METHOD_ADOPT,	/* of the cgroup, beside the preload if it can be had */
	METHOD_RUN,	/* each ExecStart= is put under "sdpctl run" */
};

struct plan {
	const struct service *service;
	json_object *commands;	/* of ExecStart= */

	enum method method;
	const char *sdpctl;
	const char *library;	/* NULL if it is not to be preloaded */
	const char *program;	/* its name for the rules; NULL if unknown */
	bool wants_mptcp;
	struct names notes;

	char *texts[FILE_KINDS];
};

/* These end the program if it cannot be done. */
void plan_choose(struct plan *plan, const struct service *service);
void plan_write(struct plan *plan);

void plan_note(struct plan *plan, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const char *plan_method_name(const struct plan *plan);

#endif /* SDPCTL_PLAN_H */
