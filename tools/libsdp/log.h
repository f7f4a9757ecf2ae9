/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Log lines, sent where the "log" statement says. */
#ifndef LIBSDP_LOG_H
#define LIBSDP_LOG_H

#include <limits.h>
#include <sys/types.h>

#include "conf.h"

/* The process that made a socket call: this one, or one that sdpctl serves. */
struct caller {
	char program[NAME_MAX + 1];
	pid_t pid;		/* 0 for this process */
	int stderr_fd;		/* negative if out of reach: use syslog */
};

/* Why a socket stays TCP, though no rule has asked for that. */
enum surprise {
	SURPRISE_NONE,
	SURPRISE_DOUBT,
	SURPRISE_MPTCP,
	SURPRISE_NO_SOCKET,
	SURPRISE_PLAIN,
	SURPRISE_COUNT
};

enum conf_level log_level_once(const struct caller *caller,
			       enum surprise surprise);
void log_line(const struct conf_log *log, const struct caller *caller,
	      enum conf_level level, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif /* LIBSDP_LOG_H */
