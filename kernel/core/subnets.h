/* SPDX-License-Identifier: GPL-2.0 */
/* net.sdp.allowed_subnets: which clients may have a link. */
#ifndef _SDP_CORE_SUBNETS_H
#define _SDP_CORE_SUBNETS_H

#include "addr.h"

struct sdp_subnets;

struct sdp_subnets *sdp_subnets_default(void);
bool sdp_subnets_allow(struct sdp_subnets __rcu *const *list,
		       const union sdp_addr *peer);
int sdp_subnets_sysctl(sdp_ctl_table *table, int write, void *buffer,
		       size_t *len, loff_t *pos);

#endif /* _SDP_CORE_SUBNETS_H */
