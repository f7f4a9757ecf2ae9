/* SPDX-License-Identifier: GPL-2.0 */
/* Measuring against a server. */
#ifndef SDPCTL_CLIENT_H
#define SDPCTL_CLIENT_H

#include "../common/json.h"
#include "local.h"

#define HOST_CURE "give the name or address of the peer's RDMA interface"

struct client {
	int fd;
	union traffic_address address;
	struct bench_greeting server;
	struct local_port local;
	/* After a call has returned false. */
	struct text cause;
	const char *cure;
};

struct figures {
	double bandwidth;		/* bytes a second */
	double seconds_each;		/* for a message */
	double cores_here, cores_there;
	double cpu_per_gib;		/* seconds, at both ends */
	double zcopy_share;		/* of the bytes */
};

bool client_greet(struct client *client, int fd, union traffic_address address);
bool client_measure(struct client *client, const struct bench_request *request,
		    struct figures *figures);
bool client_echo(struct client *client, size_t size, double *seconds);

/* For commands: these end the program when they fail. */
void client_open(struct client *client, const char *host, int port);
void client_give_up(const struct client *client) __attribute__((noreturn));

void client_print_heading(const struct client *client);
json_object *client_new_json(const struct client *client);
void figures_add_json(json_object *item, const struct figures *figures);

#endif /* SDPCTL_CLIENT_H */
