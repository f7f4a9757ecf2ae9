/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SDP's wire format, from Documentation/protocol.rst. It shares nothing with
 * kernel/proto/, so that each checks the other.
 */
#ifndef WIREPEER_CODEC_H
#define WIREPEER_CODEC_H

#include <stddef.h>
#include <stdint.h>

enum mid {
	HELLO = 0x00,
	HELLO_ACK,
	DISCONN,
	ABORT_CONN,
	SEND_SM,
	RDMA_WR_COMPL,
	RDMA_RD_COMPL,
	MODE_CHANGE,
	SRC_AVAIL_CANCEL,
	SINK_AVAIL_CANCEL,
	SINK_CANCEL_ACK,
	CH_RCV_BUF,
	CH_RCV_BUF_ACK,
	SUSP_COMM,
	SINK_AVAIL = 0xfd,
	SRC_AVAIL,
	DATA,
};

#define OOB_PRES		0x01
#define OOB_PEND		0x02
#define REQ_PIPE		0x04

/* The word of a ModeChange. */
#define TO_BUFFERED		0x00000000
#define TO_COMBINED		0x10000000
#define TO_PIPELINED		0x20000000

#define BSDH_BYTES		16
#define HELLO_BYTES		32
#define HELLO_ACK_BYTES		24

enum offset {
	AT_MID = 0,
	AT_FLAGS = 1,
	AT_BUFS = 2,
	AT_LEN = 4,
	AT_MSEQ = 8,
	AT_MSEQ_ACK = 12,

	AT_WORD = 16,
	AT_KEY = 20,
	AT_ADDRESS = 24,
	AT_NON_DISCARDS = 32,

	AT_VERSION = 16,
	AT_CAPABILITIES = 17,
	AT_MAX_ADVERTS = 19,
	AT_ACK_SIZE = 20,
	AT_WISHED_SIZE = 20,
	AT_HELLO_SIZE = 24,
	AT_PORT = 28,
};

struct message {
	uint8_t mid;
	uint8_t flags;
	uint16_t bufs;
	uint32_t mseq;
	uint32_t mseq_ack;
	uint32_t word;		/* a length, a count, a size or a mode */
	uint32_t key;
	uint64_t address;
	uint32_t non_discards;
	uint32_t payload;	/* bytes behind the headers */
};

struct hello {
	uint16_t bufs;
	uint32_t size;
	uint8_t max_adverts;
	uint8_t capabilities;
	uint16_t port;
};

void put_number(uint8_t *at, size_t bytes, uint64_t value);
size_t header_bytes(uint8_t mid);
size_t encode(const struct message *message, uint8_t *wire);
struct message decode(const uint8_t *wire, size_t len);
size_t encode_hello(uint8_t mid, const struct hello *hello, uint8_t *wire);
struct hello decode_hello(uint8_t mid, const uint8_t *wire, size_t len);
void check_private_data(const uint8_t *wire, size_t len, const void *wanted,
			size_t wanted_len);

#endif /* WIREPEER_CODEC_H */
