/* SPDX-License-Identifier: GPL-2.0 */
/* sdpctl enable --list */
#ifndef SDPCTL_ENABLE_LIST_H
#define SDPCTL_ENABLE_LIST_H

/* Returns the exit status. */
int list_enabled(void);

#endif /* SDPCTL_ENABLE_LIST_H */
