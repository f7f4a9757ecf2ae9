/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that a file of cases needs.
 *
 * Each case has a process of its own, so it need not close or free anything.
 * Helpers check their own calls, and fail the case rather than return errors.
 *
 * RDMA delivers later than loopback TCP does: never assume that data, an EOF,
 * a reset or a connection has arrived because the peer's call has returned.
 * A "both" end gets its link later still, and sends by TCP until then.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "check.h"
#include "data.h"
#include "job.h"
#include "loss.h"
#include "module.h"
#include "net.h"
#include "notice.h"
#include "runner.h"
#include "switch.h"
#include "tcp_counts.h"

#endif /* HARNESS_H */
