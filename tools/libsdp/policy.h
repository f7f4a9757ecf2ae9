/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turns TCP sockets into SDP sockets, and applies the rules to them. */
#ifndef LIBSDP_POLICY_H
#define LIBSDP_POLICY_H

#include <sys/socket.h>

#include "settings.h"

/* The bits of socket()'s type that are not flags. */
#define SOCKET_TYPE_MASK 0xf

enum verdict {
	VERDICT_PASS,		/* make the call */
	VERDICT_CHANGED,	/* likewise; the policy is no longer "both" */
	VERDICT_REFUSE,		/* fail the call with POLICY_REFUSAL */
};

#define POLICY_REFUSAL EAFNOSUPPORT

bool policy_module_present(void);
bool policy_is_tcp(int domain, int type, int protocol);
bool policy_has_work(const struct settings *settings);
int policy_set(int fd, enum sdp_policy policy);

int policy_socket(const struct settings *settings, const struct caller *caller,
		  int domain, int type);
enum verdict policy_listen(const struct settings *settings,
			   const struct caller *caller, int fd);
enum verdict policy_connect(const struct settings *settings,
			    const struct caller *caller, int fd,
			    const struct sockaddr *peer, socklen_t len);

#endif /* LIBSDP_POLICY_H */
