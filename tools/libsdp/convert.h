/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Makes SDP sockets in place of TCP sockets, or tells why it has not. */
#ifndef LIBSDP_CONVERT_H
#define LIBSDP_CONVERT_H

#include "settings.h"

/* The bits of socket()'s type that are not flags. */
#define SOCKET_TYPE_MASK 0xf

/* Why a socket is not SDP's. */
struct obstacle {
	const char *cause;
	enum surprise surprise;
};

bool convert_module_present(void);
bool convert_is_wanted(const struct settings *settings,
		       const struct caller *caller, int domain, int type,
		       int protocol);
int convert_socket(const struct settings *settings, const struct caller *caller,
		   int domain, int type);
int convert_reset(const struct settings *settings, const struct caller *caller,
		  int fd);
bool convert_adopt(const struct settings *settings, int fd);

bool convert_is_barred(void);
const char *convert_process_obstacle(void);
struct obstacle convert_obstacle(int fd);
enum conf_level convert_level(const struct caller *caller,
			      struct obstacle obstacle);

#endif /* LIBSDP_CONVERT_H */
