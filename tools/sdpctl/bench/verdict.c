// SPDX-License-Identifier: GPL-2.0
/* What measurements mean. */
#include "verdict.h"

/* The shares that count as full use. PCIe's headers take more than a link's. */
#define FULL_LINK	0.8
#define FULL_PCIE	0.7
#define FULL_VERBS	0.85

/* Smaller differences in speed and in CPU are noise. */
#define SPEED_MARGIN	1.05
#define CPU_MARGIN	1.25

static struct verdict judge(const char *limit, const char *finding, double sdp,
			    double ceiling, const char *rest)
{
	return (struct verdict){
		limit, text_format("%s SDP reaches %.0f%% of %s", finding,
				   100 * sdp / ceiling, rest)
	};
}

struct verdict verdict_on_limit(const struct evidence *evidence)
{
	double sdp = evidence->sdp, verbs = evidence->verbs;
	double link = evidence->link, pcie = evidence->pcie;

	if (link && sdp >= FULL_LINK * link)
		return judge("link", "The link is the limit.", sdp, link,
			     "its rate.");
	if (pcie && sdp >= FULL_PCIE * pcie)
		return judge("host", "The host is the limit.", sdp, pcie,
			     "the slower PCIe slot's rate; see \"sdpctl check\".");
	if (!verbs)
		return (struct verdict){
			"unknown", { "The limit is unknown without raw verbs." }
		};
	if (sdp < FULL_VERBS * verbs)
		return judge("sdp", "SDP is the limit.", sdp, verbs,
			     "raw verbs; larger or parallel sends may get more.");
	if (link && verbs >= FULL_LINK * link)
		return judge("link", "The link is the limit.", sdp, verbs,
			     "raw verbs, which fill it.");
	if (evidence->software)
		return judge("host", "The host is the limit.", sdp, verbs,
			     "raw verbs; on a software device, the CPU does an adapter's work.");
	return judge("host", "The host is the limit, or a switch on the way.",
		     sdp, verbs, "raw verbs, which do not fill the link.");
}

/* Where both fill the link, ZCopy can still win by leaving the CPU alone. */
enum winner verdict_on_contest(const struct contest *contest)
{
	const struct figures *bcopy = &contest->bcopy, *zcopy = &contest->zcopy;

	if (bcopy->bandwidth > SPEED_MARGIN * zcopy->bandwidth)
		return BCOPY_WINS;
	if (zcopy->zcopy_share < ZCOPY_LEAST_SHARE)
		return DRAW;
	if (zcopy->bandwidth > SPEED_MARGIN * bcopy->bandwidth ||
	    bcopy->cpu_per_gib > CPU_MARGIN * zcopy->cpu_per_gib)
		return ZCOPY_WINS;
	return DRAW;
}

/* The least size at which ZCopy wins and above which it never loses, or 0. */
size_t verdict_on_threshold(const struct contest *contests, size_t count)
{
	size_t threshold = 0;

	while (count--) {
		enum winner winner = verdict_on_contest(&contests[count]);

		if (winner == BCOPY_WINS)
			break;
		if (winner == ZCOPY_WINS)
			threshold = contests[count].size;
	}
	return threshold;
}
