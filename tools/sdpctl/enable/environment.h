/* SPDX-License-Identifier: GPL-2.0 */
/* The values that a service's variables have without sdpctl. */
#ifndef SDPCTL_ENVIRONMENT_H
#define SDPCTL_ENVIRONMENT_H

#include "bus.h"

struct variable {
	const char *value;	/* empty if it is not set */
	bool from_file;		/* so Environment= cannot change it */
	bool per_instance;	/* of a template, whose instances may differ */
};

struct variable environment_get(json_object *unit, const char *name);

#endif /* SDPCTL_ENVIRONMENT_H */
