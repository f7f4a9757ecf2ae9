/* SPDX-License-Identifier: GPL-2.0 */
/* How the socket calls of a command can be reached. */
#ifndef SDPCTL_PROGRAM_H
#define SDPCTL_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

enum program_kind {
	PROGRAM_DYNAMIC,	/* calls libc; also whatever is unknown */
	PROGRAM_DIRECT,		/* static or Go: calls the kernel itself */
	PROGRAM_PRIVILEGED,	/* set-uid, set-gid or file capabilities */
	PROGRAM_FOREIGN,	/* built for another architecture */
};

struct program {
	enum program_kind kind;
	bool wants_mptcp;	/* a Go program whose build says so */
};

bool program_find(const char *command, const char *folders,
		  char path[PATH_MAX]);
struct program program_classify(const char *command);

#endif /* SDPCTL_PROGRAM_H */
