/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes that every stream carries: each follows from its position. */
#ifndef WIREPEER_STREAM_H
#define WIREPEER_STREAM_H

#include <stdint.h>

#include "check.h"

/* No stream holds this byte, so it marks memory that must stay as it is. */
#define UNTOUCHED	0xff

static inline uint8_t stream_byte(size_t position)
{
	return (position + position / 251) % UNTOUCHED;
}

static inline void stream_fill(uint8_t *bytes, size_t position, size_t len)
{
	for (size_t i = 0; i < len; i++)
		bytes[i] = stream_byte(position + i);
}

/* Checks the next @len bytes, and moves @position past them. */
static inline void stream_take(size_t *position, const uint8_t *bytes,
			       size_t len)
{
	for (size_t i = 0; i < len; i++)
		require(bytes[i] == stream_byte(*position + i),
			"byte %zu of the stream is wrong", *position + i);
	*position += len;
}

static inline bool is_untouched(const uint8_t *bytes, size_t len)
{
	while (len && bytes[len - 1] == UNTOUCHED)
		len--;
	return !len;
}

#endif /* WIREPEER_STREAM_H */
