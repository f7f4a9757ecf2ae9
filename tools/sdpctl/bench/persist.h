/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping the threshold across a reboot. A failure ends the program. */
#ifndef SDPCTL_PERSIST_H
#define SDPCTL_PERSIST_H

#include "../common/text.h"

#define PERSIST_FOLDER	"/etc/sysctl.d"
#define PERSIST_NAME	"90-sdpctl-tune.conf"
#define PERSIST_FILE	PERSIST_FOLDER "/" PERSIST_NAME

/* Returns the file that would override ours, or an empty text. */
struct text persist_check(void);
void persist_write(size_t threshold);

#endif /* SDPCTL_PERSIST_H */
