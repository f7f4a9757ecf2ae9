// SPDX-License-Identifier: GPL-2.0
/*
 * The supervisor's answers to trapped socket calls.
 *
 * It makes sockets for the caller. For listen() and connect() it only sets the
 * policy, and then lets the caller's own call go ahead: blocking, signals and
 * errors stay the kernel's business.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../libsdp/policy.h"
#include "notify.h"
#include "task.h"

struct call {
	const struct settings *settings;
	int listener;
	struct seccomp_notif *request;
	struct seccomp_notif_resp *response;
	struct task task;
};

static int int_argument(const struct call *call, int index)
{
	return (int)call->request->data.args[index];
}

/* Fails only if the caller was killed meanwhile. */
static void respond(const struct call *call, struct seccomp_notif_resp response)
{
	response.id = call->request->id;
	*call->response = response;
	seccomp_notify_respond(call->listener, call->response);
}

/* Moves @fd to the caller. Returns its number there, or -1. */
static int hand_over(const struct call *call, int fd, bool cloexec)
{
	struct seccomp_notif_addfd addfd = {
		.id = call->request->id,
		.srcfd = fd,
		.newfd_flags = cloexec ? O_CLOEXEC : 0,
	};
	int theirs = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addfd);

	/* Before the caller runs again, or its close() might not be final. */
	close(fd);
	return theirs;
}

/* Returns -1 to let the kernel make a TCP socket, or give the error. */
static int replace_socket(const struct call *call)
{
	int domain = int_argument(call, 0), type = int_argument(call, 1), fd;
	const struct caller *caller = &call->task.caller;

	if (!policy_is_tcp(domain, type, int_argument(call, 2)))
		return -1;

	/* A socket made here would lead out of the caller's namespace. */
	if (!task_shares_network(&call->task)) {
		log_line(&call->settings->conf.log, caller, LEVEL_ERROR,
			 "socket stays TCP: the process is in another network namespace, or hidden from sdpctl");
		return -1;
	}

	fd = policy_socket(call->settings, caller, domain, type);
	if (fd < 0)
		return -1;
	/* If its listen() and connect() cannot be judged, decide now. */
	if (caller->stderr_fd == -EPERM)
		policy_set(fd, call->settings->policy);
	return hand_over(call, fd, type & SOCK_CLOEXEC);
}

static enum verdict judge_connect(const struct call *call, int fd)
{
	socklen_t len = int_argument(call, 2);
	struct sockaddr_storage peer;

	if (len > sizeof(peer) ||
	    !task_read(&call->task, call->request->data.args[1], &peer, len))
		return VERDICT_PASS;
	return policy_connect(call->settings, &call->task.caller, fd,
			      (struct sockaddr *)&peer, len);
}

static enum verdict judge(const struct call *call)
{
	int fd = task_borrow_fd(&call->task, int_argument(call, 0));
	const struct caller *caller = &call->task.caller;
	enum verdict verdict;

	if (fd < 0) {
		if (fd != -EBADF)
			log_line(&call->settings->conf.log, caller, LEVEL_ERROR,
				 "rules not applied: sdpctl cannot look into the process: %s",
				 strerror(-fd));
		return VERDICT_PASS;
	}

	if (call->request->data.nr == SCMP_SYS(listen))
		verdict = policy_listen(call->settings, caller, fd);
	else
		verdict = judge_connect(call, fd);
	close(fd);
	return verdict;
}

static void answer(const struct call *call)
{
	struct seccomp_notif_resp response = {
		.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE,
	};

	/* If the call is gone, its thread id may be somebody else's by now. */
	if (seccomp_notify_id_valid(call->listener, call->request->id))
		return;

	if (call->request->data.nr == SCMP_SYS(socket)) {
		int fd = replace_socket(call);

		if (fd >= 0)
			response = (struct seccomp_notif_resp){ .val = fd };
	} else if (judge(call) == VERDICT_REFUSE) {
		response = (struct seccomp_notif_resp){
			.error = -POLICY_REFUSAL,
		};
	}
	respond(call, response);
}

/* Returns false once the last process under the filter is gone. */
static bool wait_for_call(int listener)
{
	struct pollfd pfd = { .fd = listener, .events = POLLIN };

	TEMP_FAILURE_RETRY(poll(&pfd, 1, -1));
	return !(pfd.revents & (POLLHUP | POLLNVAL));
}

void notify_serve(const struct settings *settings, int listener)
{
	struct call call = { .settings = settings, .listener = listener };

	while (wait_for_call(listener)) {
		/* The kernel wants a zeroed request, of a size that it sets. */
		if (seccomp_notify_alloc(&call.request, &call.response))
			return;
		if (!seccomp_notify_receive(listener, call.request)) {
			task_open(&call.task, (pid_t)call.request->pid);
			answer(&call);
			task_close(&call.task);
		}
		seccomp_notify_free(call.request, call.response);
	}
}
