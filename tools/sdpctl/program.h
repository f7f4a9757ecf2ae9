/* SPDX-License-Identifier: GPL-2.0 */
/* How the socket calls of a command can be reached. */
#ifndef SDPCTL_PROGRAM_H
#define SDPCTL_PROGRAM_H

enum program_kind {
	PROGRAM_DYNAMIC,	/* calls libc; also whatever is unknown */
	PROGRAM_DIRECT,		/* static or Go: calls the kernel itself */
	PROGRAM_PRIVILEGED,	/* set-uid, set-gid or file capabilities */
	PROGRAM_FOREIGN,	/* built for another architecture */
};

enum program_kind program_classify(const char *command);

#endif /* SDPCTL_PROGRAM_H */
