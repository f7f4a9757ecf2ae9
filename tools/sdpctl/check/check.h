/* SPDX-License-Identifier: GPL-2.0 */
/* The findings of sdpctl check, and the checks that make them. */
#ifndef SDPCTL_CHECK_H
#define SDPCTL_CHECK_H

#include "../common/json.h"
#include "../common/text.h"

enum status {
	OK,
	NOTE,		/* all is well, but there is a choice */
	WARN,		/* SDP works, but worse or not everywhere */
	FAIL,		/* SDP cannot work */
};

struct finding {
	struct text subject;
	const char *check;
	enum status status;
	char *message, *fix, *command;
};

struct report {
	/* Of the findings that are added next. */
	struct text subject;
	const char *check;

	struct finding *findings;
	size_t count;
};

void report_add(struct report *report, enum status status, const char *format,
		...) __attribute__((format(printf, 3, 4)));
/* These two add to the last finding. */
void report_fix(struct report *report, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void report_command(struct report *report, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

void report_soften(struct report *report, size_t from);
const struct finding *report_failure(const struct report *report, size_t from);
void report_print_finding(const struct finding *finding);
void report_print(const struct report *report);
void report_add_json(const struct report *report, json_object *root);
void report_print_json(const struct report *report);
void report_free(struct report *report);

struct in6_addr;
struct interface;
struct port;
struct versions;

int service_port(void);

void check_system(struct report *report);
void check_versions(struct report *report, const struct versions *versions,
		    bool loaded);
void check_peer_version(struct report *report, const struct in6_addr *address);
void check_devices(struct report *report);
void check_bounce(struct report *report);
/* Returns false if the port is only a standby. */
bool check_interfaces(struct report *report, const struct port *port);
void check_arp(struct report *report, const struct interface *interface);
void check_pfc(struct report *report, const struct port *port,
	       const struct interface *interface);
void check_iwarp(struct report *report);
void check_service(struct report *report, const struct port *port);
/* A @port of 0 stands for the benchmark's, where nobody need be listening. */
void check_peer(struct report *report, const char *host, int port);

#endif /* SDPCTL_CHECK_H */
