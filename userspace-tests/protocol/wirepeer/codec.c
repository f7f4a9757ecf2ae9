// SPDX-License-Identifier: GPL-2.0
/*
 * Encoding takes anything. Decoding accounts for every bit, so that memory
 * which the module did not mean to send fails the case.
 */
#include "check.h"
#include "codec.h"

#define VERSION		0x22
#define IPV4		0x40
#define CAN_INVALIDATE	0x01

void put_number(uint8_t *at, size_t bytes, uint64_t value)
{
	for (; bytes--; value >>= 8)
		at[bytes] = value;
}

static uint64_t get_number(const uint8_t *at, size_t bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *at++;
	return value;
}

size_t header_bytes(uint8_t mid)
{
	switch (mid) {
	case RDMA_WR_COMPL:
	case RDMA_RD_COMPL:
	case MODE_CHANGE:
	case CH_RCV_BUF:
	case CH_RCV_BUF_ACK:
		return AT_KEY;
	case SUSP_COMM:
		return AT_ADDRESS;
	case SRC_AVAIL:
		return AT_NON_DISCARDS;
	case SINK_AVAIL:
		return AT_NON_DISCARDS + 4;
	default:
		return BSDH_BYTES;
	}
}

/* Returns the message's length. The caller adds the payload afterwards. */
size_t encode(const struct message *message, uint8_t *wire)
{
	size_t len = header_bytes(message->mid) + message->payload;

	wire[AT_MID] = message->mid;
	wire[AT_FLAGS] = message->flags;
	put_number(wire + AT_BUFS, 2, message->bufs);
	put_number(wire + AT_LEN, 4, len);
	put_number(wire + AT_MSEQ, 4, message->mseq);
	put_number(wire + AT_MSEQ_ACK, 4, message->mseq_ack);
	put_number(wire + AT_WORD, 4, message->word);
	put_number(wire + AT_KEY, 4, message->key);
	put_number(wire + AT_ADDRESS, 8, message->address);
	put_number(wire + AT_NON_DISCARDS, 4, message->non_discards);
	return len;
}

static void check_message(const struct message *message)
{
	uint8_t mid = message->mid, flags = OOB_PEND;

	check(mid >= SINK_AVAIL || (mid >= DISCONN && mid <= CH_RCV_BUF_ACK));
	if (mid == DATA && message->payload)
		flags |= OOB_PRES;
	if (mid == RDMA_RD_COMPL)
		flags |= REQ_PIPE;
	check_equal(message->flags & ~flags, 0);
	check(!message->payload || mid >= SINK_AVAIL);
	check(mid != MODE_CHANGE || message->word == TO_PIPELINED);
	require(message->address <= UINT32_MAX,
		"an advertisement gives away the address %#lx",
		message->address);
}

struct message decode(const uint8_t *wire, size_t len)
{
	struct message message = { .mid = wire[AT_MID] };
	size_t header = header_bytes(message.mid);

	check(len >= header);
	check_equal(get_number(wire + AT_LEN, 4), len);
	message.flags = wire[AT_FLAGS];
	message.bufs = get_number(wire + AT_BUFS, 2);
	message.mseq = get_number(wire + AT_MSEQ, 4);
	message.mseq_ack = get_number(wire + AT_MSEQ_ACK, 4);
	message.payload = len - header;
	if (header > AT_WORD)
		message.word = get_number(wire + AT_WORD, 4);
	if (header > AT_ADDRESS) {
		message.key = get_number(wire + AT_KEY, 4);
		message.address = get_number(wire + AT_ADDRESS, 8);
	}
	if (header > AT_NON_DISCARDS)
		message.non_discards = get_number(wire + AT_NON_DISCARDS, 4);
	check_message(&message);
	return message;
}

size_t encode_hello(uint8_t mid, const struct hello *hello, uint8_t *wire)
{
	size_t len = mid == HELLO ? HELLO_BYTES : HELLO_ACK_BYTES;

	memset(wire, 0, len);
	wire[AT_MID] = mid;
	put_number(wire + AT_BUFS, 2, hello->bufs);
	put_number(wire + AT_LEN, 4, len);
	wire[AT_VERSION] = VERSION;
	wire[AT_CAPABILITIES] = hello->capabilities;
	wire[AT_MAX_ADVERTS] = hello->max_adverts;
	if (mid == HELLO) {
		wire[AT_CAPABILITIES] |= IPV4;
		put_number(wire + AT_WISHED_SIZE, 4, hello->size);
		put_number(wire + AT_HELLO_SIZE, 4, hello->size);
		put_number(wire + AT_PORT, 2, hello->port);
	} else {
		put_number(wire + AT_ACK_SIZE, 4, hello->size);
	}
	return len;
}

/* RoCE delivers the whole field, whatever was put into it. */
void check_private_data(const uint8_t *wire, size_t len, const void *wanted,
			size_t wanted_len)
{
	const uint8_t *bytes = wanted;

	check(len >= wanted_len);
	for (size_t i = 0; i < len; i++)
		require(wire[i] == (i < wanted_len ? bytes[i] : 0),
			"byte %zu of the private data is %#x", i, wire[i]);
}

struct hello decode_hello(uint8_t mid, const uint8_t *wire, size_t len)
{
	size_t at_size = mid == HELLO ? AT_HELLO_SIZE : AT_ACK_SIZE;
	struct hello hello = {
		.bufs = get_number(wire + AT_BUFS, 2),
		.size = get_number(wire + at_size, 4),
		.max_adverts = wire[AT_MAX_ADVERTS],
		.capabilities = wire[AT_CAPABILITIES] & CAN_INVALIDATE,
		.port = mid == HELLO ? get_number(wire + AT_PORT, 2) : 0,
	};
	uint8_t again[HELLO_BYTES];

	check_private_data(wire, len, again, encode_hello(mid, &hello, again));
	check(hello.bufs >= 3 && hello.size >= 64 && hello.max_adverts);
	return hello;
}
