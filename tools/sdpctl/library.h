/* SPDX-License-Identifier: GPL-2.0 */
/* Finds libsdp.so and puts it into LD_PRELOAD. */
#ifndef SDPCTL_LIBRARY_H
#define SDPCTL_LIBRARY_H

#include <limits.h>
#include <stdbool.h>

#define LIBRARY			"libsdp.so"
/* Those of LD_PRELOAD, which has no quoting. */
#define LIBRARY_SEPARATORS	" :"

bool library_find(char path[PATH_MAX]);
bool library_preload(void);

#endif /* SDPCTL_LIBRARY_H */
