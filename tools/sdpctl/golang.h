/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps Go's listeners from taking MPTCP where nobody asked for it. */
#ifndef SDPCTL_GOLANG_H
#define SDPCTL_GOLANG_H

#include <stdbool.h>
#include <stddef.h>

#define GOLANG_VARIABLE	"GODEBUG"
#define GOLANG_SETTING	"multipathtcp="
#define GOLANG_NO_MPTCP	GOLANG_SETTING "0"

bool golang_built_for_mptcp(const void *build_info, size_t size);
int golang_default_to_tcp(void);

#endif /* SDPCTL_GOLANG_H */
