/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the target "engine" share. */
#ifndef FUZZ_BOOKS_H
#define FUZZ_BOOKS_H

#include "fuzz.h"
#include "shim.h"

#include "../../kernel/proto/anchor.h"
#include "../../kernel/proto/lease.h"

#define BUF_SIZE	128
#define READS		3

/* All that is under test, so that a message can be taken back. */
struct machines {
	struct sdp_credit credit;
	struct sdp_lease lease;
	struct sdp_engine engine;
	struct sdp_anchor anchor;
};

/* The books of one attachment. */
struct attachment {
	u32 adverts[SDP_MAX_ADVERTS];	/* the bytes left in our SrcAvails */
	u32 advert_count;
	u32 reads[READS];
	u32 read_count;
	u64 unreported;
	u32 sink_len;			/* of our SinkAvail; 0 without one */
	u32 written;
	u64 retained;			/* bytes sent or written, in doubt */
	u32 data_seq;			/* the MSeq that is @unacked */
	bool unacked;
	bool wrote;			/* it is that of an RdmaWrCompl */
	bool reply_due;
	bool invited;			/* we have told the peer "ready" */
	bool welcome;			/* the peer has told us */
	bool switched;			/* we have sent Switch */
	bool peer_switched;
	u32 switch_seq;			/* of the peer's Switch */
	u8 switch_mark;
	bool detached, peer_detached;
};

/* The books of the connection. */
struct connection {
	u64 fed;			/* bytes that links have brought */
	u64 fed_at_fence;		/* when the last one came down */
	u64 acked;			/* our bytes that the peer has */
	u64 doubt;			/* and those that it may have */
	u32 repeats;			/* bytes that TCP is to bring again */
	u32 number;			/* of the last link's Attach */
	u32 tcp_seq;			/* of its first unread byte */
	u8 record[SDP_RECORD_LEN];
	u32 record_len;
	u8 mark;
	bool fenced, ended, strict, peer_strict;
};

struct state {
	const u8 *input;
	size_t input_left;
	struct machines m;
	struct sdp_hello theirs;
	struct attachment at;
	struct connection conn;

	/* The books of the link. */
	u32 tx_seq, tx_acked, tx_limit, rx_seq, posted;
	u32 heard_count;
	bool may_speak, owner, asked, asked_ready, attached;
	bool over;
};

extern struct state s;

static inline u8 take_byte(void)
{
	if (!s.input_left)
		return 0;
	s.input_left--;
	return *s.input++;
}

/* Small numbers, and those just below 2^32, cost one byte. */
static inline u32 take_number(void)
{
	u32 number = take_byte();

	if (number != 0xf0)
		return number < 0xf0 ? number : number - 0x100;
	for (int i = 0; i < 4; i++)
		number = number << 8 | take_byte();
	return number;
}

/* From 1 to @most, which is the likeliest. */
static inline u32 take_part(u32 most)
{
	assert(most);
	return most - take_number() % most;
}

/* engine.c */
void sent(const struct sdp_msg *msg);
void make_link(void);
void replace_link(void);

/* paths.c */
void make_connection(void);
void borrow(const struct sdp_attach *theirs, bool ours);
void received_on_free_link(const struct sdp_msg *msg);
void received_about_paths(const struct sdp_msg *msg);
void sent_about_paths(const struct sdp_msg *msg);
void fed(u32 len);
void acked(u64 len);
void let_go(void);
void ask(void);
void move_sender(void);

/* tcp.c */
void raise_fence(u8 mark);
void pull(void);

#endif /* FUZZ_BOOKS_H */
