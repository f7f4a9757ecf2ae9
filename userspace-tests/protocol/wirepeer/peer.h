/* SPDX-License-Identifier: GPL-2.0 */
/* SDP on a link: sequence numbers, credits and the stream. */
#ifndef WIREPEER_PEER_H
#define WIREPEER_PEER_H

#include "anchor.h"
#include "codec.h"
#include "link.h"

/* Credits that a message needs. */
#define FOR_CONTROL	2
#define FOR_PAYLOAD	3

#define PEER_INBOX	16

#define MESSAGE(...)	((struct message){ .mid = __VA_ARGS__ })

struct peer {
	struct link link;
	struct dial ours, theirs;
	unsigned int posted;	/* receive buffers, at all times */

	uint32_t tx_seq, tx_limit, tx_acked;
	uint32_t rx_seq, rx_limit, rx_acked;
	bool withholding;	/* our MSeqAck stands still */
	uint32_t written_seq;	/* of the module's last RdmaWrCompl */

	/* These start afresh with each attachment. */
	uint32_t non_discards;
	bool pipelined;		/* the module's sending half */
	bool ready;		/* the module may send payload */

	/* These belong to the connection, whichever path it takes. */
	const struct anchor *anchor;
	size_t sent, received;	/* stream bytes */
	bool may_write;		/* its socket has SDP_ZCOPY_WRITE */

	/* What has arrived, other than Data, ModeChange and ChRcvBuf. */
	struct message inbox[PEER_INBOX];
	unsigned int inbox_head, inbox_tail;
};

void peer_init(struct peer *peer, const struct anchor *anchor);
void peer_post_buffers(struct peer *peer);
void peer_start(struct peer *peer, uint8_t their_mid);
void peer_renew(struct peer *peer);
void peer_drop_link(struct peer *peer);

bool peer_pump(struct peer *peer);
bool peer_await_credits(struct peer *peer, uint32_t credits);
struct message peer_await(struct peer *peer, uint8_t mid);
void peer_await_bytes(struct peer *peer, size_t position);
void peer_sync(struct peer *peer);
void peer_expect_nothing(struct peer *peer);

void peer_stamp(struct peer *peer, struct message *message);
size_t peer_compose(struct peer *peer, const struct message *message);
void peer_post(struct peer *peer, struct message message, uint32_t invalidate);
void peer_send(struct peer *peer, struct message message);
void peer_send_data(struct peer *peer, size_t len);
struct message peer_window(struct peer *peer, uint8_t mid, uint32_t len);

#endif /* WIREPEER_PEER_H */
