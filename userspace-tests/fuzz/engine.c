// SPDX-License-Identifier: GPL-2.0
/*
 * One engine between a user that keeps the rules and a peer that need not. The
 * input says who does what next. Separate books are kept of all that conn/
 * takes on trust: whatever the peer sends, the engine must agree with them or
 * report a fault.
 */
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"
#include "shim.h"

#include "../../kernel/proto/engine.h"

#define BUF_SIZE	128
#define RING		16
#define READS		3
#define HEARD_MAX	1024

/* More than this many messages with nothing new to say would be a loop. */
#define BURST_MAX	(SDP_MAX_ADVERTS + 8)

static struct state {
	const u8 *input;
	size_t input_left;
	struct sdp_engine engine;
	struct sdp_credit credit;
	struct sdp_hello theirs;

	u32 tx_seq, tx_acked, tx_limit, rx_seq, posted;
	u32 adverts[SDP_MAX_ADVERTS];	/* the bytes left in our SrcAvails */
	u32 advert_count;
	u32 reads[READS];
	u32 read_count;
	u64 unreported;
	u32 sink_len;			/* of our SinkAvail; 0 without one */
	u32 written;
	bool disconn, eof, over;
	u32 heard_count;
} s;

/* Every advertisement that the peer has sent. */
static struct sdp_msg heard[HEARD_MAX];

static u8 take_byte(void)
{
	if (!s.input_left)
		return 0;
	s.input_left--;
	return *s.input++;
}

/* Small numbers, and those just below 2^32, cost one byte. */
static u32 take_number(void)
{
	u32 number = take_byte();

	if (number != 0xf0)
		return number < 0xf0 ? number : number - 0x100;
	for (int i = 0; i < 4; i++)
		number = number << 8 | take_byte();
	return number;
}

/* From 1 to @most, which is the likeliest. */
static u32 take_part(u32 most)
{
	assert(most);
	return most - take_number() % most;
}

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

static void sent(const struct sdp_msg *msg)
{
	bool bulk = msg->payload || msg->mid == SDP_MID_SRC_AVAIL;
	u8 wire[SDP_HEADER_MAX];
	u32 header = sdp_msg_encode(msg, wire);

	assert(header && (u64)header + msg->payload <= s.theirs.buf_size);
	assert(s.tx_limit - s.tx_seq >= (bulk ? SDP_MIN_BUFS : 1));
	s.tx_seq++;
	assert(msg->mseq == s.tx_seq && msg->mseq_ack == s.rx_seq);
	assert(msg->bufs == s.posted);
	assert(!(bulk && s.disconn));

	if (msg->mid == SDP_MID_RDMA_RD_COMPL) {
		assert(msg->count && msg->count <= s.unreported);
		s.unreported -= msg->count;
	} else if (msg->mid == SDP_MID_RDMA_WR_COMPL) {
		assert(msg->count && msg->count == s.written);
		s.written = 0;
	} else if (msg->mid == SDP_MID_SEND_SM) {
		assert(!s.read_count && !s.unreported);
	} else if (msg->mid == SDP_MID_DISCONN) {
		assert(!s.disconn && !s.advert_count && !s.written);
		s.disconn = true;
	}
	s.over |= msg->mid == SDP_MID_ABORT_CONN;
}

static void answered(const struct sdp_event *event)
{
	if (event->taken) {
		assert(s.advert_count && event->taken <= s.adverts[0]);
		s.adverts[0] -= event->taken;
		assert(event->finished == !s.adverts[0]);
		if (event->finished)
			shift(s.adverts, &s.advert_count);
	}
	if (event->declined || event->withdrawn) {
		assert(s.advert_count);
		s.advert_count = 0;
	}
}

static void received(const struct sdp_msg *msg, const struct sdp_event *event)
{
	s.rx_seq++;
	s.posted--;
	assert(msg->mseq == s.rx_seq);
	assert(msg->mseq_ack - s.tx_acked <= s.tx_seq - s.tx_acked);
	s.tx_acked = msg->mseq_ack;
	s.tx_limit = msg->mseq_ack + msg->bufs;
	assert(s.tx_limit - s.tx_seq <= UINT16_MAX);
	if (msg->advert.len)
		heard[s.heard_count++] = *msg;

	answered(event);
	if (event->returned) {
		assert(s.sink_len && event->filled <= s.sink_len);
		s.sink_len = 0;
	}
	/* Nothing overtakes bytes on their way into a program's buffer. */
	if (msg->payload || event->eof)
		assert(!s.eof && !s.sink_len && !s.read_count);
	if (event->offered)
		assert(!s.eof && !s.sink_len);
	s.eof |= event->eof;
	s.over |= event->reset || s.heard_count == HEARD_MAX;
}

static u32 header_len(const struct sdp_msg *msg)
{
	u8 wire[SDP_HEADER_MAX];

	return sdp_msg_encode(msg, wire);
}

/* The fields are offsets from what an honest peer might send. */
static void take_message(struct sdp_msg *msg)
{
	u8 choice = take_byte();

	msg->mid = choice % 16 - 3;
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
	else if (header_len(msg) > SDP_BSDH_LEN)
		msg->count = take_number();
	if (msg->mid == SDP_MID_SINK_AVAIL)
		msg->non_discards += s.engine.source.non_discards;
	if (msg->mid == SDP_MID_SINK_AVAIL || msg->mid == SDP_MID_SRC_AVAIL) {
		msg->advert.len = take_number();
		msg->advert.rkey = s.heard_count;
		msg->advert.va = (int64_t)(s32)take_number();
	}
}

/* A fault would end the run, so the message is taken back instead. */
static void receive(void)
{
	struct sdp_engine engine = s.engine;
	struct sdp_credit credit = s.credit;
	struct sdp_msg msg = {};
	struct sdp_event event;
	u8 wire[BUF_SIZE];
	u32 len;

	take_message(&msg);
	if (!s.posted)
		return;
	len = sdp_msg_encode(&msg, wire) + msg.payload;
	if (sdp_msg_decode(&msg, wire, len) ||
	    sdp_engine_receive(&s.engine, &msg, &event)) {
		s.engine = engine;
		s.credit = credit;
	} else {
		received(&msg, &event);
	}
}

static void post_buffers(void)
{
	u32 count = take_byte() % (RING - s.posted + 1);

	sdp_credit_posted(&s.credit, count);
	s.posted += count;
}

static void send_one(void)
{
	struct sdp_msg msg;

	if (sdp_engine_next_control(&s.engine, &msg))
		sent(&msg);
}

static void flush(void)
{
	struct sdp_msg msg;

	for (int burst = 0; sdp_engine_next_control(&s.engine, &msg) ||
	     sdp_engine_next_idle(&s.engine, &msg); burst++) {
		assert(burst < BURST_MAX);
		sent(&msg);
	}
	if (sdp_engine_finished(&s.engine)) {
		assert(s.eof && s.disconn);
		s.over = true;
	}
}

static void send_data(void)
{
	struct sdp_msg msg;
	u32 len;

	if (s.engine.disconn || !sdp_engine_may_send_data(&s.engine))
		return;
	assert(!s.advert_count && !s.written);
	len = take_part(s.engine.source.max_payload);
	sdp_engine_send_data(&s.engine, len, len & 1, &msg);
	sent(&msg);
}

static void src_avail(void)
{
	struct sdp_advert advert = { .len = 2 + take_byte() };
	struct sdp_msg msg;

	if (s.engine.disconn || !sdp_engine_may_src_avail(&s.engine))
		return;
	assert(s.advert_count < MIN(s.theirs.max_adverts, SDP_MAX_ADVERTS));
	sdp_engine_src_avail(&s.engine, &advert, &msg);
	s.adverts[s.advert_count++] = advert.len - msg.payload;
	sent(&msg);
}

static void write_some(void)
{
	struct sdp_advert range;
	u32 len;

	if (s.engine.disconn || !sdp_source_target(&s.engine.source, &range))
		return;
	assert(!s.advert_count);
	check_heard(SDP_MID_SINK_AVAIL, &range);
	len = take_part(range.len);
	sdp_source_wrote(&s.engine.source, len);
	s.written += len;
}

static void start_read(void)
{
	struct sdp_advert range;
	u32 len;

	if (s.read_count == READS || !sdp_sink_peek(&s.engine.sink, &range))
		return;
	assert(!s.eof && !s.sink_len);
	check_heard(SDP_MID_SRC_AVAIL, &range);
	len = take_part(range.len);
	sdp_sink_claim(&s.engine.sink, len);
	s.reads[s.read_count++] = len;
}

static void finish_read(void)
{
	if (!s.read_count)
		return;
	sdp_sink_read_done(&s.engine.sink, s.reads[0]);
	s.unreported += s.reads[0];
	shift(s.reads, &s.read_count);
}

static void sink_avail(void)
{
	struct sdp_advert advert = { .len = BUF_SIZE + take_byte() };
	struct sdp_msg msg;

	if (!sdp_engine_may_sink_avail(&s.engine))
		return;
	assert(!s.eof && !s.sink_len && !s.read_count && !s.unreported);
	sdp_engine_sink_avail(&s.engine, &advert, &msg);
	s.sink_len = advert.len;
	sent(&msg);
}

/* These only leave a wish with the engine. */
static void wish(void)
{
	static void (*const wishes[])(struct sdp_engine *e) = {
		sdp_engine_pipeline, sdp_engine_urgent, sdp_engine_timeout,
		sdp_engine_probe, sdp_engine_shutdown, sdp_engine_abort,
	};

	wishes[take_byte() % (sizeof(wishes) / sizeof(*wishes))](&s.engine);
}

static void give_up(void)
{
	u8 choice = take_byte();

	if (choice & 1)
		sdp_source_cancel(&s.engine.source);
	if (choice & 2)
		sdp_source_close_target(&s.engine.source);
	if (choice & 4)
		sdp_sink_decline(&s.engine.sink);
	if (choice & 8)
		sdp_sink_cancel(&s.engine.sink);
}

static void handshake(void)
{
	struct sdp_hello ours;
	u32 size = take_number();
	u16 bufs = take_number();
	u8 adverts = take_byte();

	s.theirs.buf_size = MAX(size, SDP_MIN_BUF_SIZE);
	s.theirs.bufs = MAX(bufs, SDP_MIN_BUFS);
	s.theirs.max_adverts = MAX(adverts, 1);
	sdp_engine_init(&s.engine, &s.credit, BUF_SIZE);

	/* As if the connection were old, so that the numbers can wrap. */
	s.tx_seq = take_number();
	s.rx_seq = take_number();
	s.tx_acked = s.tx_seq;
	s.tx_limit = s.tx_seq + s.theirs.bufs;
	s.credit.tx_seq = s.tx_seq;
	s.credit.tx_acked = s.tx_seq;
	s.credit.rx_seq = s.rx_seq;
	s.credit.rx_acked = s.rx_seq;

	s.posted = RING - take_byte() % (RING - SDP_MIN_BUFS + 1);
	sdp_credit_posted(&s.credit, s.posted);
	sdp_engine_hello(&s.engine, &ours);
	sdp_engine_start(&s.engine, &s.theirs, take_byte() & 1);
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
	static void (*const steps[16])(void) = {
		receive, receive, receive, receive, post_buffers, send_one,
		flush, flush, send_data, src_avail, write_some, start_read,
		finish_read, sink_avail, wish, give_up,
	};

	s = (struct state){ .input = data, .input_left = size };
	handshake();
	while (s.input_left && !s.over) {
		u8 choice = take_byte();

		repeat(steps[choice % 16], choice < 0xe0 ? 1 : BURST_MAX);
	}
	return 0;
}
