/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For tests that play the peer of one engine, message by message. The engine
 * starts with buffers to spare and gets no more unless the test posts them,
 * so no credit update comes unasked.
 */
#ifndef _SDP_TESTS_SCRIPT_H
#define _SDP_TESTS_SCRIPT_H

#include <kunit/test.h>

#include "proto/anchor.h"
#include "proto/lease.h"

#define SCRIPT_BUFS		64
#define SCRIPT_BUF_SIZE		1024
#define SCRIPT_PEER_PAYLOAD	500

/* Who takes the peer's messages, and is asked for ours. */
enum sdp_script_layer {
	SCRIPT_ENGINE,
	SCRIPT_ANCHOR,		/* together with the engine */
	SCRIPT_LEASE,
};

struct sdp_script {
	struct kunit *test;
	enum sdp_script_layer layer;
	struct sdp_engine e;
	struct sdp_anchor a;
	struct sdp_lease lease;
	struct sdp_credit credit;
	struct sdp_event event;	/* of the last message received */
	struct sdp_msg out;	/* the last message sent */
	u32 seq;		/* the peer's last MSeq */
	u32 ack;		/* the peer's last MSeqAck */
	u32 tcp_read;		/* bytes that have come by TCP */
	u16 bufs;		/* Bufs of the peer's next messages */
	bool crossing;		/* the peer's MSeqAck stands still */
	bool full;		/* the receive queue has no room */
};

int sdp_script_init(struct kunit *test);
void sdp_script_attach(struct sdp_script *s, u8 max_adverts);
void sdp_script_connect(struct sdp_script *s, u16 bufs, u8 max_adverts);
void sdp_script_restart(struct sdp_script *s);
void sdp_script_receive(struct sdp_script *s, struct sdp_msg *msg,
			enum sdp_fault fault, int line);
void sdp_script_next(struct sdp_script *s, int mid, int line);

/* What follows the MID are initialisers of a struct sdp_msg. */
#define PEER_FAULTS(s, fault, name, ...) \
	sdp_script_receive(s, &(struct sdp_msg) { .mid = SDP_MID_##name, \
			   __VA_ARGS__ }, SDP_FAULT_##fault, __LINE__)
#define PEER_SENDS(s, ...)	PEER_FAULTS(s, NONE, __VA_ARGS__)
#define WE_SEND(s, name)	sdp_script_next(s, SDP_MID_##name, __LINE__)
#define WE_ARE_SILENT(s)	sdp_script_next(s, -1, __LINE__)

/* The buffer of @size bytes that is called @key. */
#define BUFFER(key, size) \
	((struct sdp_advert) { .va = 0x10000, .rkey = key, .len = size })

/* From now on the peer's messages cross all that we send. */
static inline void sdp_script_cross(struct sdp_script *s)
{
	s->ack = s->credit.tx_seq;
	s->crossing = true;
}

static inline void sdp_script_send_data(struct sdp_script *s, bool urgent)
{
	KUNIT_ASSERT_TRUE(s->test, sdp_engine_may_send_data(&s->e));
	sdp_engine_send_data(&s->e, 10, urgent, &s->out);
}

static inline void sdp_script_detach(struct sdp_script *s)
{
	sdp_engine_detach(&s->e, SDP_REFUSAL_IDLE);
}

#endif /* _SDP_TESTS_SCRIPT_H */
