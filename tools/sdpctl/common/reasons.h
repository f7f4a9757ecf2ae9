/* SPDX-License-Identifier: GPL-2.0 */
/* The module's names for why it used TCP, or copied, put into words. */
#ifndef SDPCTL_REASONS_H
#define SDPCTL_REASONS_H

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

#endif /* SDPCTL_REASONS_H */
