/* SPDX-License-Identifier: GPL-2.0 */
/* Reaches the socket calls of programs that bypass libc. */
#ifndef SDPCTL_SUPERVISOR_H
#define SDPCTL_SUPERVISOR_H

const char *supervisor_start(const char *command);

#endif /* SDPCTL_SUPERVISOR_H */
