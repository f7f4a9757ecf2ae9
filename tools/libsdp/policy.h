/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Applies the rules to a socket that is about to listen or connect. */
#ifndef LIBSDP_POLICY_H
#define LIBSDP_POLICY_H

#include <sys/socket.h>

#include "settings.h"

enum verdict {
	VERDICT_PASS,		/* make the call */
	VERDICT_STRICT,		/* likewise; the policy has become "sdp" */
	VERDICT_REFUSE,		/* fail the call with POLICY_REFUSAL */
};

#define POLICY_REFUSAL EAFNOSUPPORT

bool policy_has_work(const struct settings *settings);
bool policy_may_be_sdp(const struct settings *settings,
		       const struct caller *caller);
void policy_default(const struct settings *settings,
		    const struct caller *caller, int fd, const char *call);
enum verdict policy_listen(const struct settings *settings,
			   const struct caller *caller, int fd);
enum verdict policy_connect(const struct settings *settings,
			    const struct caller *caller, int fd,
			    const struct sockaddr *peer, socklen_t len);
void policy_accept(const struct settings *settings, const struct caller *caller,
		   int fd);
void policy_inherit(const struct settings *settings,
		    const struct caller *caller);

#endif /* LIBSDP_POLICY_H */
