// SPDX-License-Identifier: GPL-2.0
/*
 * The service: a namespace's listeners on net.sdp.service_port, one for each
 * RDMA address, kept current as addresses and devices come and go.
 *
 * A wildcard id would be simpler, but if it fails on a new iWARP device, every
 * user of rdma_cm loses that device. An id pins its namespace, so the service
 * is open only while there are SDP sockets, and for a while after.
 *
 * Only the work item calls rdma_cm here, and so has the right to the port.
 */

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "internal.h"

/* An address that has an RDMA device. */
struct sdp_address {
	struct list_head node;
	struct sdp_endpoint ep;
	struct sdp_service *service;
	struct sdp_local local;		/* with the port */
	int error;			/* why it does not listen, or 0 */
	bool lost;
};

struct sdp_service {
	struct net *net;
	atomic_t users;			/* sockets */
	unsigned long used_at;		/* when the last of them went */
	unsigned long stale;		/* bit 0: the addresses need a look */
	bool ready;			/* it has had a look since it opened */
	bool dying;			/* the work is to do nothing more */
	struct delayed_work work;

	/* Changed under sdp_services_lock; the addresses only by the work. */
	struct list_head node;		/* empty while it is closed */
	struct list_head addresses;
};

static unsigned int sdp_service_id __read_mostly;
static LIST_HEAD(sdp_services);
static DEFINE_SPINLOCK(sdp_services_lock);

static struct sdp_service *sdp_service(const struct net *net)
{
	return net_generic(net, sdp_service_id);
}

/* Any context. */
static void sdp_service_changed(struct sdp_service *service)
{
	set_bit(0, &service->stale);
	mod_delayed_work(system_dfl_wq, &service->work, 0);
}

/* @net is NULL for all of them. */
static void sdp_services_changed_in(const struct net *net)
{
	struct sdp_service *service;

	spin_lock_bh(&sdp_services_lock);
	list_for_each_entry(service, &sdp_services, node)
		if (!net || net_eq(service->net, net))
			sdp_service_changed(service);
	spin_unlock_bh(&sdp_services_lock);
}

static void sdp_services_changed(void)
{
	sdp_services_changed_in(NULL);
}

static const struct sdp_device_ops sdp_service_device_ops = {
	.changed	= sdp_services_changed,
	.failed		= sdp_link_fail_port,
};

static void sdp_address_lost(struct sdp_endpoint *ep)
{
	struct sdp_address *address = container_of(ep, struct sdp_address, ep);

	WRITE_ONCE(address->lost, true);
	sdp_service_changed(address->service);
}

/* Link-local addresses repeat, and rdma_cm ignores their scope here. */
static struct sdp_address *sdp_address_find(struct sdp_service *service,
					    const union sdp_addr *addr)
{
	struct sdp_address *address;

	list_for_each_entry(address, &service->addresses, node)
		if (sdp_addr_same_ip(&address->local.addr, addr))
			return address;
	return NULL;
}

static void sdp_address_close(struct sdp_address *address)
{
	spin_lock_bh(&sdp_services_lock);
	list_del(&address->node);
	spin_unlock_bh(&sdp_services_lock);
	if (!address->error)
		sdp_id_destroy(address->ep.id);
	kfree(address);
}

/* Listen on @local, unless we do. Return: false if that is worth a retry. */
static bool sdp_address_open(struct sdp_service *service,
			     const struct sdp_local *local, __be16 port)
{
	struct sdp_address *old = sdp_address_find(service, &local->addr);
	struct sdp_address *address;
	int err;

	if (old && !old->error)
		return true;
	address = kzalloc(sizeof(*address), GFP_KERNEL);
	if (!address)
		return false;
	address->service = service;
	address->local = *local;
	address->ep.request = sdp_pool_request;
	address->ep.lost = sdp_address_lost;
	sdp_addr_set_port(&address->local.addr, port);

	err = sdp_endpoint_open(&address->ep, service->net,
				&address->local.addr);
	if (err == -EADDRINUSE && !(old && old->error == err))
		pr_warn_ratelimited("no RDMA on %pISpc: the port is in use\n",
				    &address->local.addr.sa);
	address->error = err;
	if (err == -ENODEV) {
		kfree(address);
	} else {
		spin_lock_bh(&sdp_services_lock);
		list_add(&address->node, old ? &old->node :
					       service->addresses.prev);
		spin_unlock_bh(&sdp_services_lock);
	}
	if (old)
		sdp_address_close(old);
	return !err || err == -ENODEV || err == -EXDEV || err == -EPROTOTYPE;
}

/* Is the address where it was? Without @locals that is taken on trust. */
static bool sdp_address_stays(const struct sdp_address *address,
			      const struct sdp_locals *locals)
{
	const struct sdp_local *local = &address->local;
	bool here = false, elsewhere = false;
	unsigned int i;

	if (READ_ONCE(address->lost))
		return false;
	if (!locals)
		return true;
	for (i = 0; i < locals->count; i++) {
		if (!sdp_addr_same_ip(&locals->entries[i].addr, &local->addr))
			continue;
		here |= locals->entries[i].ifindex == local->ifindex;
		elsewhere |= locals->entries[i].ifindex != local->ifindex;
	}
	/* If two interfaces have it, rdma_cm may look at the other. */
	if (!here || elsewhere || address->error)
		return here;
	return !sdp_endpoint_has_moved(&address->ep, address->service->net,
				       &local->addr);
}

/* Do the sysctls still ask for this listener? */
static bool sdp_address_is_wanted(const struct sdp_address *address,
				  __be16 port)
{
	if (sdp_addr_port(&address->local.addr) != port)
		return false;
	return address->error ||
	       READ_ONCE(sdp_net(address->service->net)->iwarp) ||
	       sdp_id_transport(address->ep.id) != SDP_TRANSPORT_IWARP;
}

/* Return: false if it has to be done again shortly. */
static bool sdp_service_refresh(struct sdp_service *service)
{
	__be16 port = htons(READ_ONCE(sdp_net(service->net)->service_port));
	struct sdp_locals *locals = sdp_locals_get(service->net);
	struct sdp_address *address, *next;
	unsigned int i;
	bool done;

	list_for_each_entry_safe(address, next, &service->addresses, node) {
		if (!sdp_address_stays(address, locals))
			sdp_link_fail_address(service->net,
					      &address->local.addr);
		else if (sdp_address_is_wanted(address, port))
			continue;
		sdp_address_close(address);
	}
	if (!locals)
		return false;

	/* Nothing tells of the end of duplicate address detection. */
	done = !locals->tentative;
	for (i = 0; i < locals->count && sdp_device_present(); i++) {
		done &= sdp_address_open(service, &locals->entries[i], port);
		cond_resched();
	}
	kvfree(locals);
	return done;
}

/* Return: the jiffies that a service without users has left. */
static long sdp_service_time_left(const struct sdp_service *service)
{
	const struct sdp_net *sn = sdp_net(service->net);
	/* A peer may still want to hear that a socket has closed. */
	int ms = max(READ_ONCE(sn->keep_ms), READ_ONCE(sn->connect_timeout_ms));
	const struct sdp_address *address;
	long linger = HZ;

	list_for_each_entry(address, &service->addresses, node)
		if (!address->error)
			linger = msecs_to_jiffies(ms);
	return READ_ONCE(service->used_at) + linger - jiffies;
}

/* Return: true if it had no users, and is now closed. */
static bool sdp_service_close(struct sdp_service *service)
{
	struct sdp_address *address, *next;
	bool unused;

	spin_lock_bh(&sdp_services_lock);
	unused = !atomic_read(&service->users);
	if (unused)
		list_del_init(&service->node);
	spin_unlock_bh(&sdp_services_lock);
	if (!unused)
		return false;

	list_for_each_entry_safe(address, next, &service->addresses, node)
		sdp_address_close(address);
	put_net(service->net);
	return true;
}

static void sdp_service_work(struct work_struct *work)
{
	struct sdp_service *service = container_of(to_delayed_work(work),
						   struct sdp_service, work);
	long delay = MAX_SCHEDULE_TIMEOUT;

	if (READ_ONCE(service->dying) || list_empty_careful(&service->node))
		return;
	if (test_and_clear_bit(0, &service->stale) &&
	    !sdp_service_refresh(service)) {
		set_bit(0, &service->stale);
		delay = HZ;
	}
	WRITE_ONCE(service->ready, true);
	/* Pairs with sdp_service_put(), which sets the time first. */
	if (!atomic_read_acquire(&service->users)) {
		delay = min(delay, sdp_service_time_left(service));
		if (delay <= 0 && sdp_service_close(service))
			return;
	}
	if (delay != MAX_SCHEDULE_TIMEOUT)
		queue_delayed_work(system_dfl_wq, &service->work,
				   max(delay, 0L));
}

/**
 * sdp_service_open() - count a new socket, and open the service for the first
 * @net: the socket's namespace
 *
 * Context: Any but a hard interrupt.
 */
void sdp_service_open(struct net *net)
{
	struct sdp_service *service = sdp_service(net);

	if (atomic_inc_not_zero(&service->users))
		return;
	spin_lock_bh(&sdp_services_lock);
	if (list_empty(&service->node)) {
		get_net(net);
		WRITE_ONCE(service->ready, false);
		list_add(&service->node, &sdp_services);
		sdp_service_changed(service);
	}
	atomic_inc(&service->users);
	spin_unlock_bh(&sdp_services_lock);
}

/**
 * sdp_service_wait() - wait until a service that is opening has done so
 * @net: the namespace of an SDP socket
 *
 * Context: Process context. May wait for rdma_cm.
 */
void sdp_service_wait(struct net *net)
{
	struct sdp_service *service = sdp_service(net);

	if (unlikely(!READ_ONCE(service->ready)))
		flush_delayed_work(&service->work);
}

/**
 * sdp_service_hold() - count a socket that another one has brought forth
 * @net: their namespace
 *
 * Context: Any.
 */
void sdp_service_hold(struct net *net)
{
	atomic_inc(&sdp_service(net)->users);
}

/**
 * sdp_service_put() - count a socket no more
 * @net: its namespace
 *
 * Context: Any.
 */
void sdp_service_put(struct net *net)
{
	struct sdp_service *service = sdp_service(net);

	WRITE_ONCE(service->used_at, jiffies);
	if (atomic_dec_and_test(&service->users))
		queue_delayed_work(system_dfl_wq, &service->work, HZ);
}

/**
 * sdp_service_reconfigure() - act on a change of a namespace's sysctls
 * @net: the namespace
 *
 * Context: Process context. May wait for rdma_cm.
 */
void sdp_service_reconfigure(struct net *net)
{
	sdp_link_schedule_free(net);
	sdp_services_changed_in(net);
	flush_delayed_work(&sdp_service(net)->work);
}

static int __sdp_service_find(struct sdp_service *service,
			      struct sdp_ends *ends)
{
	const struct sdp_address *address;
	int err = -ENODEV;

	spin_lock_bh(&sdp_services_lock);
	address = sdp_address_find(service, &ends->local);
	if (address) {
		ends->ifindex = address->local.ifindex;
		err = address->error;
	}
	spin_unlock_bh(&sdp_services_lock);
	return err;
}

/**
 * sdp_service_find() - tell whether links can have a local address
 * @ends: the namespace and the address; on success the interface is filled in
 *
 * Context: Process context, for an SDP socket. May wait for rdma_cm.
 * Return: 0; -ENODEV if no device has the address; -EXDEV if its device cannot
 * serve the namespace; -EPROTOTYPE if it is iWARP, which is off; or why the
 * service does not listen there.
 */
int sdp_service_find(struct sdp_ends *ends)
{
	struct sdp_service *service = sdp_service(ends->net);

	if (!__sdp_service_find(service, ends))
		return 0;
	/* The address or the device may be only just there. */
	flush_delayed_work(&service->work);
	return __sdp_service_find(service, ends);
}

/**
 * sdp_service_choose() - find an RDMA address of this host
 * @net: the namespace
 * @addr: gives the family, and is set to the address
 *
 * Context: Process context, for an SDP socket. May wait for rdma_cm.
 * Return: 0 or -ENODEV.
 */
int sdp_service_choose(struct net *net, union sdp_addr *addr)
{
	struct sdp_service *service = sdp_service(net);
	const struct sdp_address *address;
	int err = -ENODEV;

	flush_delayed_work(&service->work);
	spin_lock_bh(&sdp_services_lock);
	list_for_each_entry(address, &service->addresses, node) {
		const union sdp_addr *local = &address->local.addr;

		if (!address->error && !sdp_addr_is_link_local(local) &&
		    local->sa.sa_family == addr->sa.sa_family) {
			*addr = *local;
			err = 0;
			break;
		}
	}
	spin_unlock_bh(&sdp_services_lock);
	return err;
}

static int sdp_inet_event(struct notifier_block *block, unsigned long event,
			  void *ptr)
{
	const struct in_ifaddr *ifa = ptr;

	sdp_services_changed_in(dev_net(ifa->ifa_dev->dev));
	return NOTIFY_DONE;
}

static int sdp_inet6_event(struct notifier_block *block, unsigned long event,
			   void *ptr)
{
	const struct inet6_ifaddr *ifa = ptr;

	sdp_services_changed_in(dev_net(ifa->idev->dev));
	return NOTIFY_DONE;
}

static struct notifier_block sdp_inet_notifier = {
	.notifier_call = sdp_inet_event,
};

static struct notifier_block sdp_inet6_notifier = {
	.notifier_call = sdp_inet6_event,
};

static int __net_init sdp_service_net_init(struct net *net)
{
	struct sdp_service *service = sdp_service(net);

	service->net = net;
	INIT_DELAYED_WORK(&service->work, sdp_service_work);
	INIT_LIST_HEAD(&service->node);
	INIT_LIST_HEAD(&service->addresses);
	return 0;
}

/* An open service pins its namespace, so it is open only when unloading. */
static void __net_exit sdp_service_net_exit(struct net *net)
{
	struct sdp_service *service = sdp_service(net);

	WRITE_ONCE(service->dying, true);
	cancel_delayed_work_sync(&service->work);
	if (!list_empty(&service->node))
		sdp_service_close(service);
	/* An event may have queued it meanwhile. */
	cancel_delayed_work_sync(&service->work);
}

static struct pernet_operations sdp_service_net_ops = {
	.init	= sdp_service_net_init,
	.exit	= sdp_service_net_exit,
	.id	= &sdp_service_id,
	.size	= sizeof(struct sdp_service),
};

int __init sdp_service_init(const struct sdp_service_ops *ops)
{
	int err;

	sdp_pool_init(ops);
	err = sdp_table_init();
	if (err)
		return err;
	err = sdp_link_init();
	if (err)
		goto exit_table;
	err = register_pernet_subsys(&sdp_service_net_ops);
	if (err)
		goto exit_link;
	err = sdp_device_init(&sdp_service_device_ops);
	if (err)
		goto unregister_pernet;
	/* These fail only for a block that is registered already. */
	register_inetaddr_notifier(&sdp_inet_notifier);
	register_inet6addr_notifier(&sdp_inet6_notifier);
	return 0;

unregister_pernet:
	unregister_pernet_subsys(&sdp_service_net_ops);
exit_link:
	sdp_link_exit();
exit_table:
	sdp_table_exit();
	return err;
}

/* No socket is left. */
void sdp_service_exit(void)
{
	unregister_inet6addr_notifier(&sdp_inet6_notifier);
	unregister_inetaddr_notifier(&sdp_inet_notifier);
	unregister_pernet_subsys(&sdp_service_net_ops);
	sdp_link_exit();
	sdp_table_exit();
	sdp_device_exit();
	sdp_peer_exit();
}
