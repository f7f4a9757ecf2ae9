/* SPDX-License-Identifier: GPL-2.0 */
/* What a service's sandbox does to a file of the host's. */
#ifndef SDPCTL_SANDBOX_H
#define SDPCTL_SANDBOX_H

#include "bus.h"

/* These return NULL, or what keeps the unit's commands from @path. */
const char *sandbox_hides(struct json_object *unit, const char *path);
/* For a command that has the prefix "+". */
const char *sandbox_hides_from_root(json_object *unit, const char *path);

bool sandbox_forbids_exec(json_object *unit, const char *path);

#endif /* SDPCTL_SANDBOX_H */
