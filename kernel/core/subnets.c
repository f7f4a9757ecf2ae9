// SPDX-License-Identifier: GPL-2.0
/* A list of subnets, and its text. A write replaces the whole list, or none. */

#include <linux/inet.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "subnets.h"

#define SDP_SUBNETS_MAX		64
#define SDP_SUBNETS_TEXT	(SDP_SUBNETS_MAX * (INET6_ADDRSTRLEN + 4))

/* IPv4 is v4-mapped here, but is matched by no IPv6 subnet. */
struct sdp_subnet {
	struct in6_addr ip;
	u8 bits;
	bool v4;
};

#define SDP_V4_MAPPED_BITS	96

struct sdp_subnets {
	struct rcu_head rcu;
	unsigned int count;
	struct sdp_subnet entries[SDP_SUBNETS_MAX];
};

/* @text is an address, with or without a prefix length. */
static bool sdp_subnet_parse(struct sdp_subnet *subnet, char *text)
{
	const char *address = strsep(&text, "/"), *end;
	u8 bits, max = 128;
	__be32 ip;

	subnet->v4 = in4_pton(address, -1, (u8 *)&ip, 0, &end) && !*end;
	if (subnet->v4) {
		ipv6_addr_set_v4mapped(ip, &subnet->ip);
		max = 32;
	} else if (!in6_pton(address, -1, subnet->ip.s6_addr, 0, &end) ||
		   *end || ipv6_addr_v4mapped(&subnet->ip)) {
		return false;
	}

	bits = max;
	if (text && (kstrtou8(text, 10, &bits) || bits > max))
		return false;
	subnet->bits = bits + 128 - max;
	return true;
}

static struct sdp_subnets *sdp_subnets_parse(char *text)
{
	struct sdp_subnets *list = kzalloc(sizeof(*list), GFP_KERNEL_ACCOUNT);
	char *word;

	if (!list)
		return ERR_PTR(-ENOMEM);
	while ((word = strsep(&text, ", \t\r\n"))) {
		if (!*word)
			continue;
		if (list->count == SDP_SUBNETS_MAX ||
		    !sdp_subnet_parse(&list->entries[list->count++], word)) {
			kfree(list);
			return ERR_PTR(-EINVAL);
		}
	}
	return list;
}

/* Return: a list that allows all, for kfree(); or an error. */
struct sdp_subnets *sdp_subnets_default(void)
{
	char text[] = "0.0.0.0/0 ::/0";

	return sdp_subnets_parse(text);
}

/**
 * sdp_subnets_allow() - Ask whether a peer may connect
 * @list: the namespace's allowed_subnets
 * @peer: the peer's address
 *
 * Context: Any context. Takes and releases the RCU read lock.
 * Return: true if a subnet of the list contains @peer.
 */
bool sdp_subnets_allow(struct sdp_subnets __rcu *const *list,
		       const union sdp_addr *peer)
{
	struct in6_addr ip = sdp_addr_ip6(peer);
	const struct sdp_subnets *subnets;
	bool allowed = false;
	unsigned int i;

	rcu_read_lock();
	subnets = rcu_dereference(*list);
	for (i = 0; i < subnets->count && !allowed; i++) {
		const struct sdp_subnet *subnet = &subnets->entries[i];

		allowed = subnet->v4 == sdp_addr_is_v4(peer) &&
			  ipv6_prefix_equal(&ip, &subnet->ip, subnet->bits);
	}
	rcu_read_unlock();
	return allowed;
}

static void sdp_subnets_print(const struct sdp_subnets *list, char *text)
{
	const char *end = text + SDP_SUBNETS_TEXT;
	unsigned int i;

	for (i = 0; i < list->count; i++) {
		const struct sdp_subnet *subnet = &list->entries[i];

		if (i)
			*text++ = ' ';
		if (subnet->v4)
			text += scnprintf(text, end - text, "%pI4/%d",
					  &subnet->ip.s6_addr32[3],
					  subnet->bits - SDP_V4_MAPPED_BITS);
		else
			text += scnprintf(text, end - text, "%pI6c/%d",
					  &subnet->ip, subnet->bits);
	}
}

/* proc_dostring() would cut a long text short, and so change its meaning. */
static int sdp_subnets_write(struct sdp_subnets __rcu **list, char *text,
			     size_t len, loff_t *pos)
{
	struct sdp_subnets *new, *old;

	if (*pos || strlen(text) != len)
		return -EINVAL;
	/* stdio writes in blocks, so this may be only a part of the text. */
	if (IS_ALIGNED(len, SZ_1K) && text[len - 1] != '\n')
		return -EINVAL;
	new = sdp_subnets_parse(text);
	if (IS_ERR(new))
		return PTR_ERR(new);

	old = unrcu_pointer(xchg(list, RCU_INITIALIZER(new)));
	kfree_rcu(old, rcu);
	*pos += len;
	return 0;
}

int sdp_subnets_sysctl(sdp_ctl_table *table, int write, void *buffer,
		       size_t *len, loff_t *pos)
{
	struct ctl_table copy = { .maxlen = SDP_SUBNETS_TEXT };
	struct sdp_subnets __rcu **list = table->data;
	int err;

	/* The caller's buffer is a private, terminated copy. */
	if (write)
		return *len ? sdp_subnets_write(list, buffer, *len, pos) : 0;

	copy.data = kzalloc(copy.maxlen, GFP_KERNEL);
	if (!copy.data)
		return -ENOMEM;
	rcu_read_lock();
	sdp_subnets_print(rcu_dereference(*list), copy.data);
	rcu_read_unlock();
	err = proc_dostring(&copy, 0, buffer, len, pos);
	kfree(copy.data);
	return err;
}
