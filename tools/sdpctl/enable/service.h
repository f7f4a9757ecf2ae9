/* SPDX-License-Identifier: GPL-2.0 */
/* The services that a name stands for, and how they stand. */
#ifndef SDPCTL_SERVICE_H
#define SDPCTL_SERVICE_H

#include "bus.h"

/* systemd describes no template, so it is asked about this instance. */
#define STAND_IN "sdpctlinstance"

struct service {
	const char *name;	/* systemd's own, never an alias */
	json_object *facts;
	json_object *socket;	/* the socket unit that it was named by */
};

struct services {
	struct service *all;
	size_t count;
};

struct names {
	const char **all;
	size_t count;
};

void names_add(struct names *names, const char *name);
void names_to_json(json_object *parent, const char *key,
		   const struct names *names);

const char *service_unit_name(const char *typed);
struct service service_load(const char *name);
void services_add(struct services *services, const char *unit_name);
bool service_is_template(const char *name);
const char *service_instance_prefix(const char *name);
const char *service_template(const char *name);
bool service_is_wrapper(const struct service *service);
bool service_inherits_tcp(const struct service *service);
void service_find_running(const struct service *service, uint64_t before,
			  struct names *units);
void service_find_sdp_sockets(const struct service *service,
			      struct names *units);

#endif /* SDPCTL_SERVICE_H */
