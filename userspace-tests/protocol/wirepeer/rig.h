/* SPDX-License-Identifier: GPL-2.0 */
/* A connection between our peer and a socket, and common steps. */
#ifndef WIREPEER_RIG_H
#define WIREPEER_RIG_H

#include "end.h"
#include "peer.h"
#include "stream.h"

struct rig {
	struct sockaddr_in address;	/* of whichever end listens */
	int listener;			/* the socket's, or -1 */
	struct peer peer;
	struct end end;
	struct message advert;		/* the module's last */
	const char *counter;
	long long count;
};

struct rig *rig_create(struct in_addr host);
void rig_destroy(struct rig *rig);

size_t rig_prepare_hello(struct rig *rig, uint8_t *wire);
size_t rig_prepare_hello_ack(struct rig *rig, uint8_t *wire);
void rig_connect(struct rig *rig);
void rig_accept(struct rig *rig);
void rig_close(struct rig *rig);

void rig_pipeline(struct rig *rig);
void rig_await_src_avail(struct rig *rig);
void rig_await_sink_avail(struct rig *rig);
void rig_finish_read(struct rig *rig, bool invalidate);
void rig_finish_write(struct rig *rig, bool invalidate);

void rig_watch(struct rig *rig, const char *counter);
void rig_expect_count(struct rig *rig);
void rig_expect_error(struct rig *rig, int error);

#endif /* WIREPEER_RIG_H */
