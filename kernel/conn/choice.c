// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing between ZCopy and BCopy by what each has cost on this connection.
 *
 * A ZCopy send waits for two round trips, in which BCopy would keep the wire
 * full. Whether that pays depends on the path, the processors and the reader,
 * so both are timed: a way's cost is the time for which it has had bytes under
 * way, for each KiB that it has moved. The slower way gets a short trial now
 * and then, in case it has become the faster.
 */

#include "internal.h"

/* ZCopy saves the CPU a copy, so it may be slower by this fraction. */
#define SDP_ZCOPY_GRACE		16

/* The bytes of a sample, and the least for BCopy if it runs dry before. */
#define SDP_SAMPLE		SZ_2M
#define SDP_SAMPLE_BCOPY	SZ_256K

/* A window arrives in a burst, so a sample has to span several. */
#define SDP_SAMPLE_RTTS		4

/* A cost is trusted for this many times as long as its sample took. */
#define SDP_COST_LIFE		128

/* A trial of BCopy has to outlast the growth of the peer's ring. */
#define SDP_TRIAL_MIN		SZ_1M
#define SDP_TRIAL_MAX		SZ_8M
#define SDP_TRIAL_PER_RTT_NS	2

/* What the round trips add to each KiB of a ZCopy send of @size bytes. */
static s64 sdp_choice_overhead(const struct sdp_conn *conn, u32 size)
{
	return div_u64(2ULL * conn->rtt * SZ_1K, size);
}

/* Take a sample, of which the round trips explain @overhead for each KiB. */
static void sdp_cost_update(struct sdp_cost *cost, s64 overhead)
{
	s64 sample = div64_u64(cost->busy * SZ_1K, cost->bytes) - overhead;
	unsigned long life = nsecs_to_jiffies(cost->busy * SDP_COST_LIFE);

	/* Noise only ever adds time. */
	if (cost->fresh && sample > cost->per_kib)
		sample = cost->per_kib + ((sample - cost->per_kib) >> 2);
	cost->per_kib = sample;
	cost->busy = 0;
	cost->bytes = 0;
	cost->known = true;
	cost->fresh = true;
	cost->expires = jiffies;
	if (cost->warm)
		cost->expires += clamp_t(unsigned long, life, HZ, 60 * HZ);
}

/* Return: the way that the stream waits for now. */
static enum sdp_way sdp_choice_way(const struct sdp_conn *conn)
{
	const struct sdp_tx *tx = &conn->tx;
	bool piece = sdp_tx_piece_due(tx);

	if (!sdp_conn_settled(conn) || conn->anchor.tx.state != SDP_SENDER_LINK)
		return SDP_WAY_NONE;
	/* Small sends say nothing of what BCopy does for large ones. */
	if (sdp_link_sending(conn->link) || (tx->owner && !tx->zcopy_wait &&
					     conn->choice.copying) ||
	    (!piece && !list_empty(&tx->queue) && tx->stalled))
		return conn->choice.copying ? SDP_WAY_BCOPY : SDP_WAY_NONE;
	if (!list_empty(&tx->advertised) || !list_empty(&tx->written) ||
	    tx->zcopy_wait)
		return SDP_WAY_ZCOPY;
	return SDP_WAY_NONE;
}

static u64 sdp_choice_moved(const struct sdp_conn *conn, enum sdp_way way)
{
	if (way == SDP_WAY_ZCOPY)
		return conn->bytes[SDP_STAT_READ_TX] +
		       conn->bytes[SDP_STAT_WRITE_TX];
	return sdp_link_sent(conn->link);
}

static void sdp_choice_sample(struct sdp_conn *conn, enum sdp_way way,
			      bool dry)
{
	struct sdp_choice *choice = &conn->choice;
	struct sdp_cost *cost = &choice->costs[way];

	if (!dry && (cost->bytes < SDP_SAMPLE ||
		     cost->busy < (u64)SDP_SAMPLE_RTTS * conn->rtt))
		return;
	if (way == SDP_WAY_BCOPY) {
		if (cost->bytes >= SDP_SAMPLE_BCOPY)
			sdp_cost_update(cost, 0);
	} else if (dry && cost->cut) {
		/* Its round trips have been charged to the sample before. */
		cost->busy = 0;
		cost->bytes = 0;
		choice->reports = 0;
	} else if (cost->bytes) {
		/* TCP's only sample may have waited for address resolution. */
		conn->rtt = min_t(u64, conn->rtt, cost->busy);
		choice->step = clamp_t(u64, div_u64(cost->bytes,
						    choice->reports ?: 1),
				       1, SDP_MR_BYTES_MAX);
		choice->reports = 0;
		sdp_cost_update(cost, sdp_choice_overhead(conn, choice->size));
	}
	cost->cut = !dry;
}

/* Charge the time since the last call to the way that had the stream. */
void __sdp_choice_watch(struct sdp_conn *conn)
{
	struct sdp_choice *choice = &conn->choice;
	enum sdp_way was = choice->way, way = sdp_choice_way(conn);
	u64 moved, now;

	if (way == was && (way == SDP_WAY_NONE ||
			   sdp_choice_moved(conn, way) == choice->moved))
		return;
	now = ktime_get_ns();
	if (was != SDP_WAY_NONE && sdp_conn_live(conn)) {
		moved = sdp_choice_moved(conn, was);
		choice->costs[was].busy += now - choice->since;
		choice->costs[was].bytes += moved - choice->moved;
		sdp_choice_sample(conn, was, way != was);
	}
	/* BCopy would have been at work in a pause between a stream's calls. */
	if (was == SDP_WAY_NONE && way == SDP_WAY_ZCOPY &&
	    now - choice->since < conn->rtt)
		choice->costs[way].busy += now - choice->since;
	/* An offer has made one trip beside BCopy's last bytes. */
	if (was == SDP_WAY_BCOPY && way == SDP_WAY_ZCOPY)
		choice->costs[way].busy += conn->rtt;
	if (was == SDP_WAY_BCOPY && way != was)
		choice->copying = false;
	choice->way = way;
	choice->since = now;
	if (way != SDP_WAY_NONE)
		choice->moved = sdp_choice_moved(conn, way);
}

/* A trial has two rounds, since the first has to make buffers or regions. */
static void sdp_choice_start_trial(struct sdp_conn *conn, enum sdp_way way,
				   bool waits)
{
	struct sdp_choice *choice = &conn->choice;
	struct sdp_cost *cost = &choice->costs[way];

	cost->expires = jiffies + HZ;
	cost->warm = !cost->warm && cost->known;
	cost->fresh = cost->warm;
	choice->on_trial = way;
	if (way == SDP_WAY_BCOPY)
		choice->trial = clamp_t(u64, (u64)conn->rtt *
					SDP_TRIAL_PER_RTT_NS, SDP_TRIAL_MIN,
					SDP_TRIAL_MAX);
	else
		choice->trial = waits ? 1 : SDP_MR_BYTES_MAX;
}

static enum sdp_way sdp_choice_judge(struct sdp_conn *conn, u32 size, u32 len,
				     bool waits)
{
	struct sdp_choice *choice = &conn->choice;
	const struct sdp_cost *bcopy = &choice->costs[SDP_WAY_BCOPY];
	const struct sdp_cost *zcopy = &choice->costs[SDP_WAY_ZCOPY];
	s64 cost = zcopy->per_kib + sdp_choice_overhead(conn, size);
	enum sdp_way best = SDP_WAY_ZCOPY, other = SDP_WAY_BCOPY;

	/*
	 * If the round trips are a trifle, no other way can be much faster. A
	 * reader that takes a send in steps waits for one at each.
	 */
	if (!zcopy->known ||
	    cost >= SDP_ZCOPY_GRACE *
		    sdp_choice_overhead(conn, min(size, choice->step)))
		return SDP_WAY_ZCOPY;

	if (bcopy->known &&
	    (cost - bcopy->per_kib) * SDP_ZCOPY_GRACE > bcopy->per_kib)
		swap(best, other);
	if (!choice->trial &&
	    time_is_before_eq_jiffies(choice->costs[other].expires))
		sdp_choice_start_trial(conn, other, waits);
	if (!choice->trial)
		return best;
	choice->trial -= min(choice->trial, len);
	return choice->on_trial;
}

/**
 * sdp_choose_zcopy() - choose the way for the next bytes of a large send
 * @conn: a connection that is settled
 * @size: the length of the whole send
 * @len: how many of its bytes the answer is for
 * @waits: with ZCopy the call would wait for the peer
 *
 * Context: sdp_conn.lock.
 * Return: false if they are to be copied.
 */
bool sdp_choose_zcopy(struct sdp_conn *conn, u32 size, u32 len, bool waits)
{
	struct sdp_choice *choice = &conn->choice;
	bool zcopy = sdp_choice_judge(conn, size, len, waits) == SDP_WAY_ZCOPY;

	if (zcopy) {
		choice->size = size;
	} else {
		choice->copying = true;
		__sdp_choice_watch(conn);
	}
	return zcopy;
}

/* A link has been attached. TCP takes the same path, and has timed it. */
void sdp_choice_start(struct sdp_conn *conn)
{
	conn->rtt = sdp_anchor_rtt_us(conn->sk) * NSEC_PER_USEC;
	conn->choice = (struct sdp_choice) {
		.costs[SDP_WAY_BCOPY].expires = jiffies,
		.way = SDP_WAY_NONE,
	};
}
