/* SPDX-License-Identifier: GPL-2.0 */
/* Why the module used TCP, copied, lost a link or failed, put into words. */
#ifndef SDPCTL_REASONS_H
#define SDPCTL_REASONS_H

#include <linux/sdp.h>

#define MEMLOCK_CURE							\
	"raise \"ulimit -l\": memlock in /etc/security/limits.conf, or " \
	"LimitMEMLOCK= for a service"

struct reason {
	const char *name;
	const char *cause;
	const char *cure;	/* NULL if nothing is amiss */
};

/* A name that only a newer module knows serves as its own cause. */
struct reason reason_for_fallback(const char *name);
struct reason reason_for_copy(const char *name);
struct reason reason_for_loss(const char *name);
/* For the reason in SDP_INFO. */
struct reason reason_for_number(enum sdp_fallback number);
/* For the errno of a benchmark's call. It always has a cure. */
struct reason reason_for_error(int error);

#endif /* SDPCTL_REASONS_H */
