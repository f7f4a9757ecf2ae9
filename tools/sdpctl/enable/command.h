/* SPDX-License-Identifier: GPL-2.0 */
/* A unit's commands: items of the property ExecStartEx, and lines of a file. */
#ifndef SDPCTL_COMMAND_H
#define SDPCTL_COMMAND_H

#include "bus.h"

const char *command_quote(const char *word);
const char *command_quote_literal(const char *word);

/* These look through the wrapping of an earlier "sdpctl enable". */
const char *command_program(json_object *command);
const char *command_obstacle(json_object *command);
const char *command_wrap(json_object *command, const char *sdpctl);

#endif /* SDPCTL_COMMAND_H */
