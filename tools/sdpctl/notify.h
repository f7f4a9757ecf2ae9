/* SPDX-License-Identifier: GPL-2.0 */
/* The supervisor's answers to trapped socket calls. */
#ifndef SDPCTL_NOTIFY_H
#define SDPCTL_NOTIFY_H

#include "../libsdp/settings.h"

void notify_serve(const struct settings *settings, int listener);

#endif /* SDPCTL_NOTIFY_H */
