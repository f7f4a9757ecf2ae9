/* SPDX-License-Identifier: GPL-2.0 */
/* Finds libsdp.so and puts it into LD_PRELOAD. */
#ifndef SDPCTL_LIBRARY_H
#define SDPCTL_LIBRARY_H

#include <stdbool.h>

bool library_preload(void);

#endif /* SDPCTL_LIBRARY_H */
