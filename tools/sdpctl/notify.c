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

#include "../libsdp/convert.h"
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

	if (!convert_is_wanted(call->settings, caller, domain, type,
			       int_argument(call, 2)))
		return -1;

	/* A socket made here would lead out of the caller's namespace. */
	if (!task_shares_network(&call->task)) {
		log_line(&call->settings->conf.log, caller, LEVEL_ERROR,
			 "socket stays TCP: the process is in another network namespace, or hidden from sdpctl");
		return -1;
	}

	fd = convert_socket(call->settings, caller, domain, type);
	return fd < 0 ? -1 : hand_over(call, fd, type & SOCK_CLOEXEC);
}

/* A plain socket must not go where "use sdp" could not refuse it later. */
static enum verdict judge_plain_socket(const struct call *call)
{
	const struct caller *caller = &call->task.caller;
	int protocol = int_argument(call, 2);

	if (caller->stderr_fd != -EPERM ||
	    (protocol && protocol != IPPROTO_TCP &&
	     protocol != IPPROTO_MPTCP) ||
	    !policy_may_be_sdp(call->settings, caller))
		return VERDICT_PASS;
	log_line(&call->settings->conf.log, caller, LEVEL_ERROR,
		 "socket: refused, as the policy may be sdp, and sdpctl cannot look into the process");
	return VERDICT_REFUSE;
}

/* Finds where in the caller's memory a call has its destination. */
static bool find_peer(const struct call *call, uint64_t *address,
		      socklen_t *len)
{
	const struct seccomp_data *data = &call->request->data;
	int index = data->nr == SCMP_SYS(sendto) ? 4 : 1;
	struct msghdr message;

	if (data->nr == SCMP_SYS(connect) || data->nr == SCMP_SYS(sendto)) {
		*address = data->args[index];
		*len = int_argument(call, index + 1);
		return true;
	}
	/* The vector of sendmmsg() begins with one too. */
	if (!task_read(&call->task, data->args[1], &message, sizeof(message)))
		return false;
	*address = (uintptr_t)message.msg_name;
	*len = message.msg_namelen;
	return true;
}

static enum verdict judge_connect(const struct call *call, int fd)
{
	struct sockaddr_storage peer;
	uint64_t address;
	socklen_t len;

	if (!find_peer(call, &address, &len) || len > sizeof(peer) ||
	    !task_read(&call->task, address, &peer, len))
		return VERDICT_PASS;
	return policy_connect(call->settings, &call->task.caller, fd,
			      (struct sockaddr *)&peer, len);
}

/* If a call cannot be judged, convert_reset() has seen to what happens. */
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
	enum verdict verdict = VERDICT_PASS;

	/* If the call is gone, its thread id may be somebody else's by now. */
	if (seccomp_notify_id_valid(call->listener, call->request->id))
		return;

	if (call->request->data.nr == SCMP_SYS(socket)) {
		int fd = replace_socket(call);

		if (fd >= 0)
			response = (struct seccomp_notif_resp){ .val = fd };
		else
			verdict = judge_plain_socket(call);
	} else {
		verdict = judge(call);
	}
	if (verdict == VERDICT_REFUSE)
		response = (struct seccomp_notif_resp){
			.error = -POLICY_REFUSAL,
		};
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
