// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps Go's listeners from taking MPTCP where nobody asked for it.
 *
 * Since Go 1.24 they do by default, and socket() cannot tell that from a
 * choice. GODEBUG can: it moves the default, and yields to SetMultipathTCP().
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "golang.h"

/* GODEBUG would override a "//go:debug" line, which is recorded here. */
bool golang_built_for_mptcp(const void *build_info, size_t size)
{
	return memmem(build_info, size, GOLANG_SETTING,
		      strlen(GOLANG_SETTING)) &&
	       !memmem(build_info, size, GOLANG_NO_MPTCP,
		       strlen(GOLANG_NO_MPTCP));
}

/* Leaves the user's own value alone. Returns as setenv() does. */
int golang_default_to_tcp(void)
{
	const char *old = getenv(GOLANG_VARIABLE) ?: "";
	char *list;
	int error;

	if (strstr(old, GOLANG_SETTING))
		return 0;
	if (asprintf(&list, "%s%s" GOLANG_NO_MPTCP, old, *old ? "," : "") < 0)
		return -1;
	error = setenv(GOLANG_VARIABLE, list, 1);
	free(list);
	return error;
}
