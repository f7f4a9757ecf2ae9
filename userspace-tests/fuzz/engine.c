// SPDX-License-Identifier: GPL-2.0
/*
 * One end of a link between a user that keeps the rules and a peer that need
 * not. The input says who does what next. Separate books are kept of all that
 * conn/ takes on trust: whatever the peer sends, the state machines must agree
 * with them or report a fault. The lease's and the anchor's are in paths.c,
 * and those of what comes by TCP in tcp.c.
 */
#include <string.h>
#include <sys/param.h>

#include "books.h"

#define RING		16
#define HEARD_MAX	1024

/* More than this many messages with nothing new to say would be a loop. */
#define BURST_MAX	(SDP_MAX_ADVERTS + 10)

struct state s;

/* Every advertisement that the peer has sent in this attachment. */
static struct sdp_msg heard[HEARD_MAX];

static void shift(u32 *array, u32 *count)
{
	memmove(array, array + 1, --*count * sizeof(*array));
}

/* RDMA stays inside what the peer has advertised. */
static void check_heard(u8 mid, const struct sdp_advert *range)
{
	for (u32 i = 0; i < s.heard_count; i++) {
		const struct sdp_advert *whole = &heard[i].advert;

		if (heard[i].mid == mid && whole->rkey == range->rkey &&
		    range->va >= whole->va && range->len <= whole->len &&
		    range->va - whole->va <= whole->len - range->len)
			return;
	}
	assert(!"advertised");
}

void sent(const struct sdp_msg *msg)
{
	bool bulk = msg->payload || msg->mid == SDP_MID_SRC_AVAIL;
	u8 wire[SDP_HEADER_MAX];
	u32 header = sdp_msg_encode(msg, wire);

	assert(s.may_speak);
	assert(header && (u64)header + msg->payload <= s.theirs.buf_size);
	assert(s.tx_limit - s.tx_seq >= (bulk ? SDP_MIN_BUFS : 1));
	s.tx_seq++;
	assert(msg->mseq == s.tx_seq && msg->mseq_ack == s.rx_seq);
	assert(msg->bufs == s.posted);
	assert(!bulk || (s.at.welcome && !s.at.detached));
	sent_about_paths(msg);
	s.at.retained += msg->payload;
	if (msg->payload || msg->mid == SDP_MID_RDMA_WR_COMPL) {
		s.at.data_seq = msg->mseq;
		s.at.unacked = true;
		s.at.wrote = !msg->payload;
	}

	if (msg->mid == SDP_MID_RDMA_RD_COMPL) {
		assert(msg->count && msg->count <= s.at.unreported);
		s.at.unreported -= msg->count;
	} else if (msg->mid == SDP_MID_RDMA_WR_COMPL) {
		assert(msg->count && msg->count == s.at.written);
		s.at.written = 0;
	} else if (msg->mid == SDP_MID_SEND_SM) {
		assert(!s.at.read_count && !s.at.unreported);
	} else if (msg->mid == SDP_MID_DETACH) {
		assert(!s.at.detached && !s.at.advert_count && !s.at.written);
		s.at.detached = true;
	}
}

static void answered(const struct sdp_event *event)
{
	if (event->taken) {
		assert(s.at.advert_count && event->taken <= s.at.adverts[0]);
		s.at.adverts[0] -= event->taken;
		acked(event->taken);
		assert(event->finished == !s.at.adverts[0]);
		if (event->finished)
			shift(s.at.adverts, &s.at.advert_count);
	}
	if (event->declined || event->withdrawn) {
		assert(s.at.advert_count);
		s.at.advert_count = 0;
	}
}

static void counted(const struct sdp_msg *msg)
{
	s.may_speak = true;
	s.rx_seq++;
	s.posted--;
	assert(msg->mseq == s.rx_seq);
	assert(msg->mseq_ack - s.tx_acked <= s.tx_seq - s.tx_acked);
	s.tx_acked = msg->mseq_ack;
	s.tx_limit = msg->mseq_ack + msg->bufs;
	assert(s.tx_limit - s.tx_seq <= UINT16_MAX);
}

static bool in_flight(void)
{
	return s.at.unacked || s.at.advert_count || s.at.written;
}

static void received(const struct sdp_msg *msg, const struct sdp_event *event)
{
	if (!sdp_seq_before(msg->mseq_ack, s.at.data_seq))
		s.at.unacked = false;
	if (!s.at.unacked && !s.at.written) {
		acked(s.at.retained);
		s.at.retained = 0;
	}
	if (msg->advert.len)
		heard[s.heard_count++] = *msg;

	answered(event);
	if (event->returned) {
		assert(s.at.sink_len && event->filled <= s.at.sink_len);
		s.at.sink_len = 0;
	}
	/* Nothing overtakes bytes on their way into a program's buffer. */
	if (msg->payload || event->detach)
		assert(!s.at.peer_detached && !s.at.sink_len &&
		       !s.at.read_count);
	if (event->offered)
		assert(!s.at.peer_detached && !s.at.sink_len);
	if (msg->payload || event->filled || event->offered)
		assert(s.at.invited && s.conn.fenced);
	fed(msg->payload);
	fed(event->filled);
	received_about_paths(msg);
	s.at.peer_detached |= event->detach;
	s.over |= s.heard_count == HEARD_MAX;
	assert(in_flight() == sdp_engine_in_flight(&s.m.engine));
}

static u32 header_len(const struct sdp_msg *msg)
{
	u8 wire[SDP_HEADER_MAX];

	return sdp_msg_encode(msg, wire);
}

static void take_attach(struct sdp_attach *attach)
{
	u8 choice = take_byte();

	attach->strict = choice & 1;
	attach->ready = choice & 2;
	attach->refusal = choice & 4 ? choice >> 3 : 0;
	attach->number = s.m.anchor.number + take_number();
}

/* The fields are offsets from what an honest peer might send. */
static void take_message(struct sdp_msg *msg)
{
	u8 choice = take_byte();

	/* Those of a link's life fill the gap that SDP's others leave. */
	msg->mid = choice % 16 - 3;
	if (msg->mid < SDP_MID_SEND_SM)
		msg->mid += SDP_MID_ATTACH + (choice >> 4 & 1);
	msg->mseq = s.rx_seq + 1;
	msg->mseq_ack = s.tx_seq;
	msg->bufs = s.theirs.bufs;
	if (choice & 0x10 && msg->mid >= SDP_MID_SINK_AVAIL)
		msg->payload = take_byte() % (BUF_SIZE - SDP_HEADER_MAX);
	if (choice >> 5 == 5)
		msg->flags = take_byte();
	if (choice >> 5 >= 6) {
		msg->mseq_ack -= take_number();
		msg->bufs += take_number();
	}
	if (choice >> 5 == 7)
		msg->mseq += take_number();

	/* The codec rejects no mode, and all above 2 are alike. */
	if (msg->mid == SDP_MID_MODE_CHANGE)
		msg->mode = take_byte() % 4;
	else if (msg->mid == SDP_MID_ATTACH || msg->mid == SDP_MID_ATTACH_REPLY)
		take_attach(&msg->attach);
	else if (header_len(msg) > SDP_BSDH_LEN)
		msg->count = take_number();
	if (msg->mid == SDP_MID_SWITCH) {
		msg->seq += s.conn.tcp_seq;
		msg->mark = take_byte();
	}
	if (msg->mid == SDP_MID_READY)
		msg->offset = s.conn.acked + (s32)take_number();
	if (msg->mid == SDP_MID_SINK_AVAIL)
		msg->non_discards += s.m.engine.source.non_discards;
	if (msg->mid == SDP_MID_SINK_AVAIL || msg->mid == SDP_MID_SRC_AVAIL) {
		msg->advert.len = take_number();
		msg->advert.rkey = s.heard_count;
		msg->advert.va = (int64_t)(s32)take_number();
	}
}

static bool accepted(const struct sdp_msg *msg, struct sdp_event *event)
{
	if (!s.attached)
		return !sdp_lease_receive(&s.m.lease, msg);
	return !sdp_engine_receive(&s.m.engine, msg, event) &&
	       !sdp_anchor_receive(&s.m.anchor, &s.m.engine, msg);
}

static void return_if_finished(void)
{
	if (!s.attached || !sdp_engine_finished(&s.m.engine))
		return;
	assert(s.at.detached && s.at.peer_detached && !in_flight());
	assert(!s.at.sink_len && !s.at.read_count);
	let_go();
	sdp_lease_renew(&s.m.lease);
}

/* A fault would end the run, so the message is taken back instead. */
static void deliver(struct sdp_msg msg)
{
	struct sdp_event event = {};
	struct machines before;
	u8 wire[BUF_SIZE];
	u32 len;

	return_if_finished();
	if (!s.posted)
		return;
	before = s.m;
	len = sdp_msg_encode(&msg, wire) + msg.payload;
	if (sdp_msg_decode(&msg, wire, len) || !accepted(&msg, &event)) {
		s.m = before;
		return;
	}
	counted(&msg);
	if (s.attached)
		received(&msg, &event);
	else
		received_on_free_link(&msg);
}

static void receive(void)
{
	struct sdp_msg msg = {};

	take_message(&msg);
	deliver(msg);
}

static void post_buffers(void)
{
	u32 count = take_byte() % (RING - s.posted + 1);

	sdp_credit_posted(&s.m.credit, count);
	s.posted += count;
}

static bool next_control(bool room, struct sdp_msg *msg)
{
	if (!s.attached)
		return sdp_lease_next(&s.m.lease, msg);
	return sdp_anchor_next(&s.m.anchor, &s.m.engine, room, msg) ||
	       sdp_engine_next_control(&s.m.engine, msg);
}

static void send_one(void)
{
	struct sdp_msg msg;

	if (next_control(true, &msg))
		sent(&msg);
}

static void flush(void)
{
	bool room = take_byte() < 0xc0;
	struct sdp_msg msg;

	for (int burst = 0; next_control(room, &msg) ||
	     (s.attached && sdp_engine_next_idle(&s.m.engine, &msg)); burst++) {
		assert(burst < BURST_MAX);
		assert(room || msg.mid != SDP_MID_READY);
		sent(&msg);
	}
	return_if_finished();
}

/* Fill in the header as an honest peer would. */
static void peer_sends(struct sdp_msg msg)
{
	msg.bufs = s.theirs.bufs;
	msg.mseq = s.rx_seq + 1;
	msg.mseq_ack = s.tx_seq;
	deliver(msg);
}

/* A Switch at TCP's next byte or near it, which chance would seldom hit. */
static void peer_switches(void)
{
	u8 choice = take_byte();

	peer_sends((struct sdp_msg) {
		.mid = SDP_MID_SWITCH,
		.seq = s.conn.tcp_seq + (choice & 1) - (choice >> 1 & 1),
		.mark = choice,
	});
	if (choice & 4)
		return;
	pull();
	if (!s.over)
		send_one();
}

/* Likewise a Ready at an edge of what is in doubt. */
static void peer_is_ready(void)
{
	u8 choice = take_byte();

	peer_sends((struct sdp_msg) {
		.mid = SDP_MID_READY,
		.answer = s.m.anchor.tx.state == SDP_SENDER_ASKING,
		.offset = s.conn.acked + (choice & 1 ? s.conn.doubt : 0) +
			  (choice >> 1 & 1) - (choice >> 2 & 1),
	});
}

/* Likewise an advertisement that fits the mode. */
static void peer_advertises(void)
{
	const struct sdp_engine *e = &s.m.engine;
	struct sdp_msg msg = { .advert.len = 200 };

	if (!s.attached)
		return;
	msg.advert.rkey = s.heard_count;
	if (take_byte() & 1) {
		msg.mid = SDP_MID_SRC_AVAIL;
		msg.payload = e->sink.mode == SDP_MODE_COMBINED;
	} else {
		sdp_engine_pipeline(&s.m.engine);
		send_one();
		msg.mid = SDP_MID_SINK_AVAIL;
		msg.non_discards = e->source.non_discards;
	}
	peer_sends(msg);
}

static bool may_stream(void)
{
	return s.attached && !s.at.reply_due && !s.m.engine.detach &&
	       s.m.anchor.tx.state == SDP_SENDER_LINK;
}

static void send_data(void)
{
	struct sdp_msg msg;
	u32 len;

	if (!may_stream() || !sdp_engine_may_send_data(&s.m.engine))
		return;
	assert(!s.at.advert_count && !s.at.written);
	assert(!s.at.wrote || !s.at.unacked);
	len = take_part(s.m.engine.source.max_payload);
	sdp_engine_send_data(&s.m.engine, len, len & 1, &msg);
	sent(&msg);
}

static void src_avail(void)
{
	struct sdp_advert advert = { .len = 2 + take_byte() };
	struct sdp_msg msg;

	if (!may_stream() || !sdp_engine_may_src_avail(&s.m.engine))
		return;
	assert(s.at.advert_count < MIN(s.theirs.max_adverts, SDP_MAX_ADVERTS));
	sdp_engine_src_avail(&s.m.engine, &advert, &msg);
	s.at.adverts[s.at.advert_count++] = advert.len - msg.payload;
	sent(&msg);
}

static void write_some(void)
{
	struct sdp_advert range;
	u32 len;

	if (!may_stream() || !sdp_source_target(&s.m.engine.source, &range))
		return;
	assert(!s.at.advert_count);
	check_heard(SDP_MID_SINK_AVAIL, &range);
	len = take_part(range.len);
	sdp_source_wrote(&s.m.engine.source, len);
	s.at.written += len;
	s.at.retained += len;
}

static void start_read(void)
{
	struct sdp_advert range;
	u32 len;

	if (!s.attached || s.at.read_count == READS ||
	    !sdp_sink_peek(&s.m.engine.sink, &range))
		return;
	assert(!s.at.peer_detached && !s.at.sink_len);
	check_heard(SDP_MID_SRC_AVAIL, &range);
	len = take_part(range.len);
	sdp_sink_claim(&s.m.engine.sink, len);
	s.at.reads[s.at.read_count++] = len;
}

static void finish_read(void)
{
	if (!s.at.read_count)
		return;
	sdp_sink_read_done(&s.m.engine.sink, s.at.reads[0]);
	s.at.unreported += s.at.reads[0];
	fed(s.at.reads[0]);
	shift(s.at.reads, &s.at.read_count);
}

static void sink_avail(void)
{
	struct sdp_advert advert = { .len = BUF_SIZE + take_byte() };
	struct sdp_msg msg;

	if (!s.attached || s.at.reply_due ||
	    !sdp_engine_may_sink_avail(&s.m.engine))
		return;
	assert(!s.at.peer_detached && !s.at.sink_len);
	assert(!s.at.read_count && !s.at.unreported);
	sdp_engine_sink_avail(&s.m.engine, &advert, &msg);
	s.at.sink_len = advert.len;
	sent(&msg);
}

static void detach(struct sdp_engine *e)
{
	sdp_engine_detach(e, SDP_REFUSAL_IDLE);
}

/* These only leave a wish with the engine. */
static void wish(void)
{
	static void (*const wishes[])(struct sdp_engine *e) = {
		sdp_engine_pipeline, sdp_engine_urgent, sdp_engine_timeout,
		sdp_engine_probe, sdp_engine_want_ack, detach,
	};
	u8 choice = take_byte() % (sizeof(wishes) / sizeof(*wishes));

	if (s.attached)
		wishes[choice](&s.m.engine);
}

static void give_up(void)
{
	u8 choice = take_byte();

	if (!s.attached)
		return;
	if (choice & 1)
		sdp_source_cancel(&s.m.engine.source);
	if (choice & 2)
		sdp_source_close_target(&s.m.engine.source);
	if (choice & 4)
		sdp_sink_decline(&s.m.engine.sink);
	if (choice & 8)
		sdp_sink_cancel(&s.m.engine.sink);
}

void make_link(void)
{
	u8 choice = take_byte();
	struct sdp_hello ours;
	u32 size = take_number();
	u16 bufs = take_number();
	u8 adverts = take_byte();

	s.theirs.buf_size = MAX(size, SDP_MIN_BUF_SIZE);
	s.theirs.bufs = MAX(bufs, SDP_MIN_BUFS);
	s.theirs.max_adverts = MAX(adverts, 1);
	s.m.credit = (struct sdp_credit) {};

	/* As if the link were old, so that the numbers can wrap. */
	s.tx_seq = take_number();
	s.rx_seq = take_number();
	s.tx_acked = s.tx_seq;
	s.tx_limit = s.tx_seq + s.theirs.bufs;
	s.m.credit.tx_seq = s.tx_seq;
	s.m.credit.tx_acked = s.tx_seq;
	s.m.credit.rx_seq = s.rx_seq;

	s.posted = RING - take_byte() % (RING - SDP_MIN_BUFS + 1);
	sdp_credit_posted(&s.m.credit, s.posted);
	s.may_speak = choice & 1;
	s.owner = choice & 2;
	s.asked = false;
	sdp_lease_hello(&s.m.lease, &s.m.credit, BUF_SIZE, &ours);
	sdp_lease_start(&s.m.lease, &s.theirs, s.may_speak, s.owner);
}

/* Most links skip the exchange that attaches them, to get on to the rest. */
static void attach_at_once(void)
{
	u8 choice = take_byte();
	struct sdp_attach theirs = {
		.strict = !(choice & 1),
		.ready = !(choice & 2),
		.number = s.conn.number + 1,
	};

	if (choice >> 6 == 3)
		return;
	s.may_speak = true;
	s.m.lease.heard = true;
	borrow(&theirs, false);
	if (!(choice & 4))
		send_one();
}

void replace_link(void)
{
	if (s.attached)
		let_go();
	make_link();
	attach_at_once();
}

/* The link may be lost, and now and then the connection with it. */
static void lose(void)
{
	u8 choice = take_byte();

	if (choice < 0x80)
		return;
	if (choice % 8 == 0) {
		if (s.attached)
			let_go();
		make_connection();
	}
	replace_link();
}

/* Each time from the same input, which is how tables come to overflow. */
static void repeat(void (*step)(void), int times)
{
	size_t input_left = s.input_left;
	const u8 *input = s.input;

	while (times-- && !s.over) {
		s.input = input;
		s.input_left = input_left;
		step();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const steps[])(void) = {
		receive, receive, receive, receive, post_buffers, send_one,
		flush, flush, send_data, src_avail, write_some, start_read,
		finish_read, sink_avail, wish, give_up, ask, move_sender, pull,
		pull, peer_switches, peer_is_ready, peer_advertises, lose,
	};

	s = (struct state){ .input = data, .input_left = size };
	make_connection();
	make_link();
	attach_at_once();
	while (s.input_left && !s.over) {
		u8 choice = take_byte();

		repeat(steps[choice % (sizeof(steps) / sizeof(*steps))],
		       choice < 0xe0 ? 1 : BURST_MAX);
	}
	return 0;
}
