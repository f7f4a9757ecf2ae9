/* SPDX-License-Identifier: GPL-2.0 */
/* The files that describe a host. All paths are taken below $SDPCTL_ROOT. */
#ifndef SDPCTL_HOST_H
#define SDPCTL_HOST_H

#include <glob.h>
#include <stdio.h>

#include "text.h"

#define SYSCTL_FOLDER		"/proc/sys/net/sdp"
#define THRESHOLD_SYSCTL	"net.sdp.zcopy_threshold"
#define THRESHOLD_FILE		SYSCTL_FOLDER "/zcopy_threshold"

#define UNKNOWN_FORMAT \
	"unknown format; install the sdpctl that came with the module"

bool host_is_ours(void);
struct text host_path(const char *path);

/* These take @name, which may have slashes, in the directory @folder. */
bool host_has(const char *folder, const char *name);
struct text host_read(const char *folder, const char *name);
double host_number(const char *folder, const char *name);
struct text host_link(const char *folder, const char *name);
void host_list(const char *folder, const char *pattern, glob_t *names);

FILE *host_open_module_file(const char *path);
bool host_has_module(void);
void host_need_module(void);
long host_zcopy_threshold(void);

#endif /* SDPCTL_HOST_H */
