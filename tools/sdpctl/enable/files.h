/* SPDX-License-Identifier: GPL-2.0 */
/* The files that sdpctl keeps beside a unit. A failure ends the program. */
#ifndef SDPCTL_FILES_H
#define SDPCTL_FILES_H

#include "service.h"

/* Most units need only the first. */
enum file_kind {
	FILE_EARLY,	/* a drop-in that yields to "systemctl edit" */
	FILE_LATE,	/* one for what has to follow the unit's own lines */
	FILE_VARIABLES,	/* for EnvironmentFile= */
	FILE_KINDS
};

const char *files_path(const char *unit, enum file_kind kind);
char *files_read(const char *path);
bool files_is_ours(const char *text);
char *files_compose(const char *method, const char *body);

const char *files_method(const char *unit);
uint64_t files_time(const char *unit);
void files_find_units(const char *prefix, bool enabled_only,
		      struct names *units);

/* A NULL in @texts stands for no file. */
bool files_differ(const char *unit, char *const texts[FILE_KINDS]);
void files_store(const char *unit, char *const texts[FILE_KINDS]);

#endif /* SDPCTL_FILES_H */
