/* SPDX-License-Identifier: GPL-2.0 */
/* The seccomp filter that hands socket calls to the supervisor. */
#ifndef SDPCTL_FILTER_H
#define SDPCTL_FILTER_H

#include <stdbool.h>

bool filter_supported(void);
int filter_install(bool with_rules);

#endif /* SDPCTL_FILTER_H */
