/* SPDX-License-Identifier: GPL-2.0 */
/* A connection between our peer and a socket, and common steps. */
#ifndef WIREPEER_RIG_H
#define WIREPEER_RIG_H

#include "anchor.h"
#include "end.h"
#include "machine.h"
#include "peer.h"
#include "stream.h"

#define SDP	SDP_POLICY_SDP
#define BOTH	SDP_POLICY_BOTH

/* Between two dial backs for one connection, by a clock that is coarse. */
#define DIAL_BACK_GAP_US	100000
#define JIFFIES_US		20000

/* Attaches with a wrong sequence number after which a connection takes none. */
#define MISSES_MAX		4

/* A reason that the peer gives, and how a lenient socket then reports it. */
struct refusal {
	enum reason reason;
	enum sdp_fallback why;
};

#define REFUSAL(reason, why) \
	(&(const struct refusal){ reason, SDP_FALLBACK_##why })

struct rig {
	struct host *host;
	struct token token, their_token;
	struct peer peer;
	struct peer spare;		/* for a case that has two links */
	struct anchor anchor;
	struct end end;
	int listener;			/* the socket's, or -1 */

	uint32_t number;		/* the highest attach number */
	uint32_t lost;			/* that of the last link, if lost */
	uint8_t their_terms;		/* as the case expects them */
	size_t tcp_sent, tcp_received;	/* the peer's stream bytes by TCP */
	size_t repeated;		/* those that it has sent both ways */
	uint8_t mark, their_mark;
	bool fenced;			/* the module's stream has left TCP */
	struct message advert;		/* the module's last */

	struct counters counters;	/* at the start */
	int faults;			/* that the module has to count */
};

/* The offset of the peer's stream. */
static inline uint64_t rig_sent_offset(const struct rig *rig)
{
	return rig->peer.sent - rig->tcp_sent - rig->repeated;
}

/* That of the module's. */
static inline uint64_t rig_received_offset(const struct rig *rig)
{
	return rig->peer.received - rig->tcp_received;
}

/* rig.c */
struct rig *rig_create(void);
void rig_destroy(struct rig *rig);
void rig_connect(struct rig *rig, int policy);
void rig_accept(struct rig *rig, int policy);
void rig_open(struct rig *rig);
void rig_open_lenient(struct rig *rig);
void rig_open_switched(struct rig *rig);
void rig_swap_links(struct rig *rig);
void rig_end_streams(struct rig *rig);
void rig_await_link_back(struct rig *rig);
void rig_close(struct rig *rig);
void rig_finish_by_link(struct rig *rig);
void rig_finish_lenient(struct rig *rig);
void rig_finish_connect(struct rig *rig);
void rig_finish_by_tcp(struct rig *rig);
void rig_expect_count(struct rig *rig, const char *counter, long long rise);
void rig_expect_error(struct rig *rig, int error);
void rig_expect_fault(struct rig *rig);

/* handshake.c */
size_t rig_prepare_dial(struct rig *rig, uint8_t *wire);
enum reason rig_send_dial(struct rig *rig, const uint8_t *wire, size_t len);
enum reason rig_dial(struct rig *rig);
void rig_dial_link(struct rig *rig);
void rig_await_dial(struct rig *rig, uint8_t back);
void rig_accept_dial(struct rig *rig);
void rig_refuse_dial(struct rig *rig, enum reason reason);
void rig_learn_token(struct rig *rig);
void rig_get_link(struct rig *rig);
struct message rig_next_attach(struct rig *rig, uint8_t terms);
void rig_attach(struct rig *rig, uint8_t terms, uint8_t their_terms);
void rig_lose_link(struct rig *rig);
void rig_replace_link(struct rig *rig);
void rig_await_attach(struct rig *rig, uint8_t their_terms);
void rig_await_request(struct rig *rig, uint8_t their_terms);
struct message rig_acceptance(struct rig *rig, uint8_t terms);
void rig_accept_attach(struct rig *rig, uint8_t terms);
void rig_serve(struct rig *rig);
void rig_detach(struct rig *rig);

/* moves.c */
void rig_tcp_send(struct rig *rig, size_t len);
void rig_tcp_receive(struct rig *rig, size_t len);
void rig_tcp_both_ways(struct rig *rig, size_t len);
void rig_bcopy_both_ways(struct rig *rig, size_t len);
struct message rig_next_switch(struct rig *rig);
void rig_await_ready(struct rig *rig, bool answer);
void rig_switch(struct rig *rig);
void rig_await_switch(struct rig *rig, size_t len);
void rig_send_ready(struct rig *rig);
void rig_switch_both_ways(struct rig *rig, size_t len);
void rig_compose_record(const struct rig *rig, uint8_t *wire);
void rig_resume(struct rig *rig);
void rig_await_record(struct rig *rig);
void rig_await_resume(struct rig *rig, size_t len);
void rig_await_repeat(struct rig *rig);
void rig_leave_unacknowledged(struct rig *rig);
void rig_pipeline(struct rig *rig);
void rig_await_src_avail(struct rig *rig);
void rig_await_sink_avail(struct rig *rig);
void rig_await_reads(struct rig *rig, uint32_t len);
void rig_read_part(struct rig *rig, uint32_t len);
void rig_finish_read(struct rig *rig, bool invalidate);
void rig_finish_write(struct rig *rig, bool invalidate);

#endif /* WIREPEER_RIG_H */
