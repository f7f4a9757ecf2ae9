// SPDX-License-Identifier: GPL-2.0
/* The codec, against bytes written out by hand. */

#include <kunit/test.h>

#include "proto/wire.h"

#define POISON		0xa5
#define WIRE_MAX	196	/* a historic HelloAck */

/* One base header, with every byte different, as bytes and as fields. */
#define BSDH(mid, flags, len) \
	[0] = mid, flags, 0x01, 0x02, 0x00, 0x00, 0x00, len, \
	0x83, 0x04, 0x05, 0x06, 0x97, 0x08, 0x09, 0x0a
#define MSG(name, ...) { \
	.mid = SDP_MID_##name, .bufs = 0x0102, .mseq = 0x83040506, \
	.mseq_ack = 0x9708090a, __VA_ARGS__ }

#define ADVERT_BYTES \
	[16] = 0x81, 0x12, 0x13, 0x14,	/* Len */ \
	[20] = 0xa1, 0x22, 0x23, 0x24,	/* R_Key */ \
	[24] = 0xb1, 0x32, 0x33, 0x34, 0x35, 0x36, 0x37, 0x38
#define ADVERT \
	{ .len = 0x81121314, .rkey = 0xa1222324, .va = 0xb132333435363738 }

#define LEN_AT		7	/* the low byte of the BSDH's Len */

struct vector {
	struct sdp_msg msg;
	u8 wire[40];
};

static const struct vector vectors[] = {
	{ MSG(DISCONN),			{ BSDH(0x02, 0, 16) } },
	{ MSG(ABORT_CONN),		{ BSDH(0x03, 0, 16) } },
	{ MSG(SEND_SM),			{ BSDH(0x04, 0, 16) } },
	{ MSG(RDMA_WR_COMPL, .count = 0xc1424344),
	  { BSDH(0x05, 0, 20), 0xc1, 0x42, 0x43, 0x44 } },
	{ MSG(RDMA_RD_COMPL, .count = 65537, .flags = SDP_FLAG_REQ_PIPE),
	  { BSDH(0x06, 0x04, 20), 0x00, 0x01, 0x00, 0x01 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_BUFFERED),
	  { BSDH(0x07, 0, 20), 0x00, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_COMBINED),
	  { BSDH(0x07, 0, 20), 0x10, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = SDP_MODE_PIPELINED),
	  { BSDH(0x07, 0, 20), 0x20, 0, 0, 0 } },
	{ MSG(MODE_CHANGE, .mode = BIT(3) | SDP_MODE_COMBINED),
	  { BSDH(0x07, 0, 20), 0x90, 0, 0, 0 } },
	{ MSG(SRC_AVAIL_CANCEL),	{ BSDH(0x08, 0, 16) } },
	{ MSG(SINK_AVAIL_CANCEL),	{ BSDH(0x09, 0, 16) } },
	{ MSG(SINK_CANCEL_ACK),		{ BSDH(0x0a, 0, 16) } },
	{ MSG(CH_RCV_BUF, .size = 32784),
	  { BSDH(0x0b, 0, 20), 0x00, 0x00, 0x80, 0x10 } },
	{ MSG(CH_RCV_BUF_ACK, .size = 16384),
	  { BSDH(0x0c, 0, 20), 0x00, 0x00, 0x40, 0x00 } },
	{ MSG(SINK_AVAIL, .advert = ADVERT, .non_discards = 0xd1525354),
	  { BSDH(0xfd, 0, 36), ADVERT_BYTES, 0xd1, 0x52, 0x53, 0x54 } },
	{ MSG(SINK_AVAIL, .advert = ADVERT, .payload = 2),
	  { BSDH(0xfd, 0, 38), ADVERT_BYTES, 0, 0, 0, 0, 'h', 'i' } },
	{ MSG(SRC_AVAIL, .advert = ADVERT),
	  { BSDH(0xfe, 0, 32), ADVERT_BYTES } },
	{ MSG(SRC_AVAIL, .advert = ADVERT, .payload = 1),
	  { BSDH(0xfe, 0, 33), ADVERT_BYTES, 'h' } },
	{ MSG(DATA),			{ BSDH(0xff, 0, 16) } },
	{ MSG(DATA, .flags = SDP_FLAG_OOB_PEND),
	  { BSDH(0xff, 0x02, 16) } },
	{ MSG(DATA, .payload = 3),
	  { BSDH(0xff, 0, 19), 'a', 'b', 'c' } },
	{ MSG(DATA, .payload = 1, .flags = SDP_FLAG_OOB_PRES),
	  { BSDH(0xff, 0x01, 17), '!' } },
};

static const struct vector *const vectors_end = vectors + ARRAY_SIZE(vectors);

static const u8 hello_bytes[] = {
	0x00, 0x00, 0x01, 0x02, 0x00, 0x00, 0x00, 32,	/* MID, Bufs, Len */
	0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
	0x22, 0x61, 0x00, 0x08,		/* version, IPv6 and cap, MaxAdverts */
	0x00, 0x01, 0x80, 0x10,		/* DesRemRcvSz */
	0x00, 0x01, 0x80, 0x10,		/* LocalRcvSz */
	0xc3, 0x50, 0x00, 0x00,		/* port */
};

static const struct sdp_hello hello_fields = {
	.bufs = 0x0102, .ip_version = 6, .can_invalidate = true,
	.max_adverts = 8, .buf_size = 0x18010, .port = 50000,
};

/* Each figure is the least that is allowed. */
static const u8 ack_bytes[] = {
	0x01, 0x00, 0x00, 0x03, 0x00, 0x00, 0x00, 24,
	0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
	0x22, 0x00, 0x00, 0x01,
	0x00, 0x00, 0x00, 0x40,		/* ActRcvSz */
};

static const struct sdp_hello ack_fields = {
	.bufs = 3, .max_adverts = 1, .buf_size = 64,
};

/* Return: a copy of just @len bytes, so that KASAN sees any read beyond. */
static u8 *exactly(struct kunit *test, const u8 *bytes, u32 len)
{
	u8 *copy = kunit_kmalloc(test, len + 1, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, copy);
	return memcpy(copy + 1, bytes, len);
}

/* Expect @len @bytes, and then the poison that was there. */
static void expect_written(struct kunit *test, const u8 *wire, const u8 *bytes,
			   u32 len)
{
	u32 i;

	for (i = 0; i < WIRE_MAX; i++)
		KUNIT_EXPECT_EQ_MSG(test, wire[i], i < len ? bytes[i] : POISON,
				    "byte %u after %#x", i, bytes[0]);
}

static void expect_fault(struct kunit *test, const u8 *wire, u32 len,
			 enum sdp_fault fault)
{
	const u8 *copy = exactly(test, wire, len);
	struct sdp_msg msg;

	KUNIT_EXPECT_EQ_MSG(test, sdp_msg_decode(&msg, copy, len), fault,
			    "MID %#x, %u bytes", wire[0], len);
}

static void messages_encode(struct kunit *test)
{
	const struct vector *v;
	u8 wire[WIRE_MAX];
	u32 len;

	for (v = vectors; v < vectors_end; v++) {
		memset(wire, POISON, sizeof(wire));
		len = sdp_msg_encode(&v->msg, wire);
		KUNIT_ASSERT_EQ(test, len + v->msg.payload, v->wire[LEN_AT]);
		KUNIT_EXPECT_LE(test, len, SDP_HEADER_MAX);
		expect_written(test, wire, v->wire, len);
	}
}

static bool same_msg(const struct sdp_msg *a, const struct sdp_msg *b)
{
	return a->mid == b->mid && a->flags == b->flags && a->bufs == b->bufs &&
	       a->mseq == b->mseq && a->mseq_ack == b->mseq_ack &&
	       a->payload == b->payload && a->count == b->count &&
	       !memcmp(&a->advert, &b->advert, sizeof(a->advert));
}

static void messages_decode(struct kunit *test)
{
	const struct vector *v;
	struct sdp_msg msg;

	for (v = vectors; v < vectors_end; v++) {
		u32 len = v->wire[LEN_AT];
		const u8 *wire = exactly(test, v->wire, len);

		memset(&msg, POISON, sizeof(msg));
		KUNIT_EXPECT_EQ(test, sdp_msg_decode(&msg, wire, len),
				SDP_FAULT_NONE);
		KUNIT_EXPECT_TRUE_MSG(test, same_msg(&msg, &v->msg),
				      "vector %td", v - vectors);
	}
}

static void reserved_bits_are_ignored(struct kunit *test)
{
	static const u8 wire[] = { BSDH(0x07, 0xf8, 20), 0x2f, 1, 2, 3 };
	struct sdp_msg msg;

	KUNIT_EXPECT_EQ(test, sdp_msg_decode(&msg, wire, 20), SDP_FAULT_NONE);
	KUNIT_EXPECT_EQ(test, msg.mode, SDP_MODE_PIPELINED);
}

static void len_must_match_the_send(struct kunit *test)
{
	struct vector v = { .wire = { BSDH(0xff, 0, 19) } };

	expect_fault(test, v.wire, 18, SDP_FAULT_LENGTH);
	expect_fault(test, v.wire, 20, SDP_FAULT_LENGTH);
	v.wire[4] = 0x80;
	expect_fault(test, v.wire, 19, SDP_FAULT_LENGTH);
}

static void headers_must_be_whole(struct kunit *test)
{
	const struct vector *v;
	u32 len;

	for (v = vectors; v < vectors_end; v++) {
		struct vector cut = *v;

		for (len = 0; len < v->wire[LEN_AT] - v->msg.payload; len++) {
			cut.wire[LEN_AT] = len;
			expect_fault(test, cut.wire, len, SDP_FAULT_LENGTH);
		}
	}
}

static void only_data_and_adverts_have_payload(struct kunit *test)
{
	const struct vector *v;

	for (v = vectors; v < vectors_end; v++) {
		struct vector longer = *v;
		u32 len = ++longer.wire[LEN_AT];

		expect_fault(test, longer.wire, len,
			     v->wire[0] < 0xfd ? SDP_FAULT_LENGTH :
						 SDP_FAULT_NONE);
	}
}

/* That includes the handshake's messages, SuspComm and SuspCommAck. */
static void other_mids_are_unknown(struct kunit *test)
{
	u8 wire[] = { BSDH(0x00, 0, 16) };

	for (; wire[0] < 0xfd; wire[0]++)
		if (wire[0] < 0x02 || wire[0] > 0x0c)
			expect_fault(test, wire, 16, SDP_FAULT_MID);
}

static void urgent_byte_needs_data_with_payload(struct kunit *test)
{
	const struct vector *v;

	for (v = vectors; v < vectors_end; v++) {
		bool allowed = v->wire[0] == 0xff && v->msg.payload;
		struct vector flagged = *v;

		flagged.wire[1] = 0x02;
		expect_fault(test, flagged.wire, v->wire[LEN_AT],
			     SDP_FAULT_NONE);
		flagged.wire[1] = 0x01;
		expect_fault(test, flagged.wire, v->wire[LEN_AT],
			     allowed ? SDP_FAULT_NONE : SDP_FAULT_FLAGS);
	}
}

static void adverts_are_not_empty_and_do_not_wrap(struct kunit *test)
{
	u8 wire[] = {
		BSDH(0xfd, 0, 36), 0, 0, 0, 0, 1, 2, 3, 4,
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xf0, 0, 0, 0, 0,
	};

	for (; wire[0] <= 0xfe; wire[0]++) {
		wire[19] = 0;
		expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
		wire[19] = 16;
		expect_fault(test, wire, 36, SDP_FAULT_NONE);
		wire[19] = 17;
		expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
	}
	memset(wire + 16, 0, 16);
	wire[0] = 0xfe;
	expect_fault(test, wire, 36, SDP_FAULT_ADVERT);
}

static void expect_hello(struct kunit *test, const u8 *wire, u32 len,
			 const struct sdp_hello *expected)
{
	const u8 *copy = exactly(test, wire, len);
	struct sdp_hello got;

	KUNIT_ASSERT_EQ(test, sdp_hello_decode(&got, wire[0], copy, len),
			SDP_FAULT_NONE);
	KUNIT_EXPECT_EQ(test, got.buf_size, expected->buf_size);
	KUNIT_EXPECT_EQ(test, got.bufs, expected->bufs);
	KUNIT_EXPECT_EQ(test, got.port, expected->port);
	KUNIT_EXPECT_EQ(test, got.ip_version, expected->ip_version);
	KUNIT_EXPECT_EQ(test, got.max_adverts, expected->max_adverts);
	KUNIT_EXPECT_EQ(test, got.can_invalidate, expected->can_invalidate);
}

static void expect_both_ways(struct kunit *test, const u8 *bytes, u32 len,
			     const struct sdp_hello *fields)
{
	u8 wire[WIRE_MAX];

	memset(wire, POISON, sizeof(wire));
	KUNIT_EXPECT_EQ(test, sdp_hello_encode(fields, bytes[0], wire), len);
	expect_written(test, wire, bytes, len);
	expect_hello(test, bytes, len, fields);
	/* As padded by the connection manager. */
	expect_hello(test, wire, sizeof(wire), fields);
}

static void hello(struct kunit *test)
{
	expect_both_ways(test, hello_bytes, sizeof(hello_bytes), &hello_fields);
}

static void hello_ack(struct kunit *test)
{
	expect_both_ways(test, ack_bytes, sizeof(ack_bytes), &ack_fields);
}

/* It is 92 bytes long, of another minor version, and wishes another size. */
static void historic_hello(struct kunit *test)
{
	static const u8 wire[92] = {
		0x00, 0x00, 0x00, 0x40, 0x00, 0x00, 0x00, 92,
		0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
		0x21, 0x42, 0x00, 0xff, 0x00, 0x00, 0x10, 0x00,
		0x00, 0x00, 0x80, 0x10, 0x00, 0x50,
	};

	expect_hello(test, wire, sizeof(wire), &(struct sdp_hello) {
		.bufs = 64, .ip_version = 4, .max_adverts = 255,
		.buf_size = 32784, .port = 80,
	});
}

static void expect_no_hello(struct kunit *test, u8 mid, const u8 *wire, u32 len,
			    const char *flaw)
{
	const u8 *copy = exactly(test, wire, len);
	struct sdp_hello got;

	KUNIT_EXPECT_EQ_MSG(test, sdp_hello_decode(&got, mid, copy, len),
			    SDP_FAULT_HELLO, "MID %u: %s", mid, flaw);
}

static void expect_flaws(struct kunit *test, const u8 *good, u32 len,
			 u8 size_at)
{
	const struct {
		const char *name;
		u8 at, width, value;
	} flaws[] = {
		{ "the other MID",	0, 1, !good[0] },
		{ "two buffers",	2, 2, 2 },
		{ "short Len",		4, 4, len - 1 },
		{ "MSeq",		8, 4, 1 },
		{ "MSeqAck",		12, 4, 1 },
		{ "version 1",		16, 1, 0x12 },
		{ "version 3",		16, 1, 0x32 },
		{ "no adverts",		19, 1, 0 },
		{ "tiny buffers",	size_at, 4, 63 },
	};
	u8 wire[SDP_HELLO_LEN];
	u32 i;

	for (i = 0; i < ARRAY_SIZE(flaws); i++) {
		memcpy(wire, good, len);
		memset(wire + flaws[i].at, 0, flaws[i].width);
		wire[flaws[i].at + flaws[i].width - 1] = flaws[i].value;
		expect_no_hello(test, good[0], wire, len, flaws[i].name);
	}
	for (i = 0; i < len; i++)
		expect_no_hello(test, good[0], good, i, "cut short");
}

static void malformed_hellos(struct kunit *test)
{
	expect_flaws(test, hello_bytes, sizeof(hello_bytes), 24);
	expect_flaws(test, ack_bytes, sizeof(ack_bytes), 20);
}

static void expect_refusal(struct kunit *test, const char *bytes, u32 len,
			   enum sdp_refusal why)
{
	const u8 *copy = exactly(test, (const u8 *)bytes, len);

	KUNIT_EXPECT_EQ_MSG(test, sdp_refusal_decode(copy, len), why,
			    "%u bytes", len);
}

static void refusals(struct kunit *test)
{
	static const char *const bytes[] = {
		[SDP_REFUSAL_BACKLOG]		= "SDP\1",
		[SDP_REFUSAL_RESOURCES]		= "SDP\2",
		[SDP_REFUSAL_HELLO]		= "SDP\3",
		[SDP_REFUSAL_NO_LISTENER]	= "SDP\4",
		[SDP_REFUSAL_DENIED]		= "SDP\5",
	};
	u8 wire[WIRE_MAX];
	u32 why;

	for (why = SDP_REFUSAL_BACKLOG; why < ARRAY_SIZE(bytes); why++) {
		memset(wire, POISON, sizeof(wire));
		sdp_refusal_encode(why, wire);
		expect_written(test, wire, (const u8 *)bytes[why], 4);
		expect_refusal(test, bytes[why], 4, why);
	}
	expect_refusal(test, "SDP\1\0\0\0\0", 8, SDP_REFUSAL_BACKLOG);
	expect_refusal(test, "\0\4\0\4SDP\1", 8, SDP_REFUSAL_BACKLOG);
}

static void other_rejects_give_no_reason(struct kunit *test)
{
	expect_refusal(test, "", 0, SDP_REFUSAL_NONE);
	expect_refusal(test, "SDP", 3, SDP_REFUSAL_NONE);
	expect_refusal(test, "SDQ\1", 4, SDP_REFUSAL_NONE);
	expect_refusal(test, "....SDP", 7, SDP_REFUSAL_NONE);
	expect_refusal(test, "..SDP\1..", 8, SDP_REFUSAL_NONE);
	expect_refusal(test, "........SDP\1", 12, SDP_REFUSAL_NONE);
}

static struct kunit_case sdp_wire_cases[] = {
	KUNIT_CASE(messages_encode),
	KUNIT_CASE(messages_decode),
	KUNIT_CASE(reserved_bits_are_ignored),
	KUNIT_CASE(len_must_match_the_send),
	KUNIT_CASE(headers_must_be_whole),
	KUNIT_CASE(only_data_and_adverts_have_payload),
	KUNIT_CASE(other_mids_are_unknown),
	KUNIT_CASE(urgent_byte_needs_data_with_payload),
	KUNIT_CASE(adverts_are_not_empty_and_do_not_wrap),
	KUNIT_CASE(hello),
	KUNIT_CASE(hello_ack),
	KUNIT_CASE(historic_hello),
	KUNIT_CASE(malformed_hellos),
	KUNIT_CASE(refusals),
	KUNIT_CASE(other_rejects_give_no_reason),
	{}
};

static struct kunit_suite sdp_wire_suite = {
	.name = "sdp_wire",
	.test_cases = sdp_wire_cases,
};

kunit_test_suite(sdp_wire_suite);
