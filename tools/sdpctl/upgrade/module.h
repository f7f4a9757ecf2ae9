/* SPDX-License-Identifier: GPL-2.0 */
/* The module: its versions, and what keeps it loaded. None of it loads it. */
#ifndef SDPCTL_MODULE_H
#define SDPCTL_MODULE_H

#include <stdint.h>
#include <sys/types.h>

#include "../common/text.h"

#define MODULE_NAME	"ib_sdp"
#define MODULE_FOLDER	"/sys/module/" MODULE_NAME

/* Each is empty if there is no such module, or if it does not tell. */
struct build {
	struct text version;
	struct text source;	/* a checksum of its source files */
};

/* The hosts at the other end of links that have one version. */
struct peer_group {
	struct text version;
	struct text address;	/* of the first */
	size_t count;		/* of addresses */
};

struct versions {
	struct build loaded;
	struct build installed;	/* what modprobe would load */
	struct text kernel;
	bool has_modules;	/* for that kernel; a container has none */
	struct peer_group *peers;
	size_t nr_peers;
};

struct build module_loaded(void);
struct text peer_group_text(const struct peer_group *group);
void versions_read(struct versions *versions);
void versions_free(struct versions *versions);

struct holder {
	pid_t pid;
	char name[64];		/* any bytes that the process chose */
	struct text unit;	/* systemd's, or empty */
	size_t sockets;
};

struct holders {
	struct holder *processes;
	size_t count;
	size_t sockets;		/* each once, though processes share it */
	size_t unaccepted;	/* connections in the listeners' queues */
	bool hidden;		/* some processes may not be looked at */
};

void holders_find(struct holders *holders);

#endif /* SDPCTL_MODULE_H */
