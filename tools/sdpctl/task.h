/* SPDX-License-Identifier: GPL-2.0 */
/* The supervisor's view into a thread that waits in a trapped call. */
#ifndef SDPCTL_TASK_H
#define SDPCTL_TASK_H

#include <stdint.h>

#include "../libsdp/log.h"

struct task {
	struct caller caller;
	int proc_dir;		/* the thread's directory in /proc */
	int pidfd;		/* of its process, or -errno */
};

void task_open(struct task *task, pid_t tid);
void task_close(struct task *task);

bool task_shares_network(const struct task *task);
int task_borrow_fd(const struct task *task, int fd);
bool task_read(const struct task *task, uint64_t address, void *buf,
	       size_t len);

#endif /* SDPCTL_TASK_H */
