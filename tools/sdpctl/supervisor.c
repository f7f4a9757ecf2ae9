// SPDX-License-Identifier: GPL-2.0
/*
 * Reaches the socket calls of programs that bypass libc.
 *
 * This process takes on a seccomp filter, which all its descendants inherit.
 * The filter hands their socket calls to a supervisor: a daemon that is forked
 * beforehand, so that it is free of the filter, and lives as long as they do.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../libsdp/convert.h"
#include "../libsdp/policy.h"
#include "filter.h"
#include "notify.h"
#include "sdpctl.h"
#include "supervisor.h"

/* One byte, to carry one descriptor. */
struct fd_message {
	struct msghdr header;
	struct iovec iov;
	char byte;
	char control[CMSG_SPACE(sizeof(int))]
		__attribute__((aligned(__alignof__(struct cmsghdr))));
};

static struct msghdr *fd_message_init(struct fd_message *message)
{
	*message = (struct fd_message){
		.header.msg_iov = &message->iov,
		.header.msg_iovlen = 1,
		.header.msg_control = message->control,
		.header.msg_controllen = sizeof(message->control),
		.iov = { &message->byte, 1 },
	};
	return &message->header;
}

static int send_fd(int channel, int fd)
{
	struct fd_message message;
	struct msghdr *header = fd_message_init(&message);
	struct cmsghdr *control = (struct cmsghdr *)message.control;

	control->cmsg_level = SOL_SOCKET;
	control->cmsg_type = SCM_RIGHTS;
	control->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(control), &fd, sizeof(fd));
	return sendmsg(channel, header, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int receive_fd(int channel)
{
	struct fd_message message;
	struct msghdr *header = fd_message_init(&message);
	int fd = -1;

	if (recvmsg(channel, header, 0) > 0 && CMSG_FIRSTHDR(header))
		memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(header)), sizeof(fd));
	return fd;
}

/*
 * Lets go of all that somebody might wait for: pipes, the terminal and the
 * working directory. Only @channel stays open, as standard input.
 */
static bool detach(int channel)
{
	/* A program that is told to stop may need sockets to do so. */
	static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	prctl(PR_SET_NAME, "sdp-supervisor");

	if (setsid() < 0 || chdir("/") || dup2(channel, STDIN_FILENO) < 0)
		return false;
	closefrom(STDIN_FILENO + 1);
	return true;
}

static void supervise(const struct settings *settings, int channel)
{
	pid_t pid = getpid();
	int listener;

	if (!detach(channel) ||
	    write(STDIN_FILENO, &pid, sizeof(pid)) != sizeof(pid))
		return;
	listener = receive_fd(STDIN_FILENO);
	if (listener >= 0)
		notify_serve(settings, listener);
}

/*
 * Forks twice, or the command would find a child that it never started.
 * Returns a channel to the supervisor, or -errno.
 */
static int spawn(const struct settings *settings)
{
	pid_t middle, supervisor;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;

	middle = fork();
	if (!middle) {
		if (!fork())
			supervise(settings, ends[1]);
		_exit(0);
	}
	close(ends[1]);
	if (middle > 0)
		waitpid(middle, NULL, 0);

	if (read(ends[0], &supervisor, sizeof(pid_t)) != sizeof(pid_t)) {
		close(ends[0]);
		return -EAGAIN;
	}
	/* Yama lets only ancestors look into a process, unless told. */
	prctl(PR_SET_PTRACER, supervisor);
	return ends[0];
}

static int submit(const struct settings *settings, int channel)
{
	/* Adoption takes place at listen() and connect() as well. */
	int listener = filter_install(policy_has_work(settings) ||
				      convert_is_barred());
	int error;

	if (listener < 0)
		return listener;
	error = send_fd(channel, listener);
	close(listener);
	return error;
}

static const char *explain(int error)
{
	static char text[128];

	if (error == EBUSY)
		return "another seccomp supervisor has it, and decides instead";
	snprintf(text, sizeof(text), "no seccomp supervisor: %s",
		 strerror(error));
	return text;
}

/* Returns NULL, or why this process and its descendants are out of reach. */
const char *supervisor_start(const char *command)
{
	const struct caller self = { "sdpctl", .stderr_fd = STDERR_FILENO };
	struct caller heir = self;
	struct settings settings;
	int channel, error;

	if (!filter_supported())
		return "static and Go programs need seccomp and Linux 5.19";
	if (access("/proc/self/ns/net", F_OK))
		return "static and Go programs need /proc to be mounted";

	settings_load(&settings, &self);
	snprintf(heir.program, sizeof(heir.program), "%s", basename(command));
	policy_inherit(&settings, &heir);
	channel = spawn(&settings);
	error = channel < 0 ? channel : submit(&settings, channel);
	if (channel >= 0)
		close(channel);
	conf_drop_rules(&settings.conf);
	return error ? explain(-error) : NULL;
}
