// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Log lines, sent where the "log" statement says.
 *
 * The descriptors and stdio streams belong to the program, so a log file is
 * open only while a line is written, and each line is one write().
 */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "log.h"

#define MESSAGE_MAX	512
#define PROCESSES	61

/* Messages quote files and process names, which may hold anything. */
static void disarm(char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			*text = '?';
}

/* Opens a file or directory that nobody else can have planted or can alter. */
static int open_private(int dir, const char *path, int flags)
{
	int fd = openat(dir, path, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY |
			O_CLOEXEC, 0600);
	struct stat st;

	if (fd < 0)
		return -1;
	if (!fstat(fd, &st) && st.st_uid == geteuid() &&
	    !(st.st_mode & 0022) &&
	    (S_ISDIR(st.st_mode) || (S_ISREG(st.st_mode) && st.st_nlink == 1)))
		return fd;

	close(fd);
	errno = EPERM;
	return -1;
}

/* Users cannot share a file, so each but root gets PATH.UID/log. */
static int open_log(const char *path)
{
	const int flags = O_WRONLY | O_APPEND | O_CREAT;
	bool relative = path[0] != '/';
	char name[CONF_LINE_MAX + 32];
	int dir, fd;

	if (!geteuid()) {
		snprintf(name, sizeof(name), "%s%s",
			 relative ? "/var/log/" : "", path);
		return open_private(AT_FDCWD, name, flags);
	}

	snprintf(name, sizeof(name), "%s%s.%u", relative ? "/tmp/" : "", path,
		 geteuid());
	if (mkdir(name, 0700) && errno != EEXIST)
		return -1;
	dir = open_private(AT_FDCWD, name, O_RDONLY | O_DIRECTORY);
	if (dir < 0)
		return -1;
	fd = open_private(dir, "log", flags);
	close(dir);
	return fd;
}

static bool write_to_file(const char *path, const char *line)
{
	int fd = open_log(path);
	time_t now = time(NULL);
	char stamp[32];
	struct tm tm;
	bool written;

	if (fd < 0)
		return false;
	strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&now, &tm));
	written = dprintf(fd, "%s %s\n", stamp, line) > 0;
	close(fd);
	return written;
}

static int syslog_priority(enum conf_level level)
{
	switch (level) {
	case LEVEL_ERROR:
		return LOG_ERR;
	case LEVEL_WARNING:
		return LOG_WARNING;
	case LEVEL_DECISION:
		return LOG_INFO;
	default:
		return LOG_DEBUG;
	}
}

static void deliver(const struct conf_log *log, int stderr_fd,
		    enum conf_level level, const char *line)
{
	if (log->destination == CONF_FILE && write_to_file(log->path, line))
		return;

	if (log->destination == CONF_SYSLOG || stderr_fd < 0)
		syslog(syslog_priority(level), "%s", line);
	else if (log->destination == CONF_FILE)
		dprintf(stderr_fd, "%s (not logged to %s: %s)\n", line,
			log->path, strerror(errno));
	else
		dprintf(stderr_fd, "%s\n", line);
}

static pid_t process_id(const struct caller *caller)
{
	return caller->pid ? caller->pid : getpid();
}

/*
 * An error the first time in a process, so that it is seen by default but
 * floods no log. The supervisor remembers only as many processes as fit.
 */
enum conf_level log_level_once(const struct caller *caller,
			       enum surprise surprise)
{
	static atomic_int told[SURPRISE_COUNT][PROCESSES];
	pid_t pid = process_id(caller);

	if (atomic_exchange(&told[surprise][pid % PROCESSES], pid) == pid)
		return LEVEL_DECISION;
	return LEVEL_ERROR;
}

/* Leaves errno alone. */
void log_line(const struct conf_log *log, const struct caller *caller,
	      enum conf_level level, const char *format, ...)
{
	int saved_errno = errno, len;
	char line[MESSAGE_MAX];
	va_list args;

	if (level < log->min_level)
		return;

	len = snprintf(line, sizeof(line), "libsdp: %.64s[%d]: ",
		       caller->program, process_id(caller));
	va_start(args, format);
	vsnprintf(line + len, sizeof(line) - len, format, args);
	va_end(args);

	disarm(line);
	deliver(log, caller->stderr_fd, level, line);
	errno = saved_errno;
}
