/* SPDX-License-Identifier: GPL-2.0 */
/* Private buffers. Their bytes outlive the queue pair and the device. */
#ifndef _SDP_LINK_BUF_H
#define _SDP_LINK_BUF_H

#include <linux/list.h>
#include <linux/slab.h>

#include "core/debug.h"
#include "core/limits.h"

/* A full cgroup slows the stream down, as on TCP. It must not kill anybody. */
#define SDP_GFP	(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct sdp_link;

/* A buffer's DMA mapping, under the lock of its link's user. */
struct sdp_buf_map {
	struct sdp_link *link;	/* NULL if it has none */
	struct list_head node;
	u64 addr;
	u32 len;
	u32 dirty;		/* bytes that its last use has touched */
	u8 dir;
};

struct sdp_buf {
	struct list_head node;
	u8 *data;
	u32 size;
	u32 start;		/* the stream's bytes are [start, end) */
	u32 end;
	u32 mseq;		/* of the message, while it is @retained */
	bool posted;		/* a link's send queue has it */
	bool retained;		/* so has its user, until it is acknowledged */
	bool sealed;		/* nothing may be appended */
	bool urgent;		/* the last byte is urgent */
	struct sdp_dma_state dma_state;
	struct sdp_buf_map map;
};

void sdp_buf_unmap(struct sdp_buf *buf);

/* What it counts for against a socket's buffer size, and the host's cap. */
static inline u32 sdp_buf_truesize(const struct sdp_buf *buf)
{
	return buf->size + sizeof(*buf);
}

static inline struct sdp_buf *__sdp_buf_alloc(u32 size, gfp_t gfp)
{
	struct sdp_buf *buf = kzalloc(sizeof(*buf), gfp);

	if (!buf)
		return NULL;
	buf->data = kmalloc(size, gfp);
	if (!buf->data) {
		kfree(buf);
		return NULL;
	}
	buf->size = size;
	sdp_memory_add(sdp_buf_truesize(buf));
	return buf;
}

static inline struct sdp_buf *sdp_buf_alloc(u32 size)
{
	return __sdp_buf_alloc(size, SDP_GFP);
}

/* The CPU's only way to the bytes. */
static inline u8 *sdp_buf_data(const struct sdp_buf *buf)
{
	sdp_dma_assert_cpu(&buf->dma_state);
	return buf->data;
}

static inline void sdp_buf_free(struct sdp_buf *buf)
{
	if (buf->map.link)
		sdp_buf_unmap(buf);
	sdp_memory_add(-(long)sdp_buf_truesize(buf));
	kfree(sdp_buf_data(buf));
	kfree(buf);
}

static inline void sdp_buf_free_list(struct list_head *list)
{
	struct sdp_buf *buf, *next;

	list_for_each_entry_safe(buf, next, list, node)
		sdp_buf_free(buf);
	INIT_LIST_HEAD(list);
}

static inline u32 sdp_buf_len(const struct sdp_buf *buf)
{
	return buf->end - buf->start;
}

static inline u32 sdp_buf_room(const struct sdp_buf *buf)
{
	return buf->sealed ? 0 : buf->size - buf->end;
}

static inline struct sdp_buf *sdp_buf_first(const struct list_head *list)
{
	return list_empty(list) ? NULL :
				  list_first_entry(list, struct sdp_buf, node);
}

static inline struct sdp_buf *sdp_buf_last(const struct list_head *list)
{
	return list_empty(list) ? NULL :
				  list_last_entry(list, struct sdp_buf, node);
}

#endif /* _SDP_LINK_BUF_H */
