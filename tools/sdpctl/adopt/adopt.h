/* SPDX-License-Identifier: GPL-2.0 */
/* Cgroups whose new TCP sockets the module adopts. */
#ifndef SDPCTL_ADOPT_H
#define SDPCTL_ADOPT_H

#include <stdbool.h>
#include <stddef.h>

/* Returns NULL, or why @program cannot be adopted. NULL stands for any. */
const char *adopt_obstacle(const char *program);
/* Allocates the paths of the adopted cgroups, which only root can see. */
size_t adopt_list(char ***cgroups);

/* The BPF program. Failures are -errno, but for hook_load()'s. */
int hook_load(bool no_mptcp, const char **why);
int hook_attach(int cgroup, int hook);
int hook_find(int cgroup);

#endif /* SDPCTL_ADOPT_H */
