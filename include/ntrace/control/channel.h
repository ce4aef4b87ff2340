/*
 * The control protocol: JSON objects, one a line, each with a "type". docs/architecture.md lists
 * them. As with os/conn.h, an owner may close a channel at any moment.
 */
#ifndef NT_CONTROL_CHANNEL_H
#define NT_CONTROL_CHANNEL_H

#include "ntrace/base/error.h"
#include "ntrace/base/json.h"
#include "ntrace/os/conn.h"

typedef struct nt_channel nt_channel;

/* `message` is borrowed. NULL, once, means that the other side is gone; close the channel then. */
typedef void nt_message_cb(void *owner, const cJSON *message);

/* Takes ownership of `conn`. */
nt_channel *nt_channel_open(nt_conn *conn, nt_message_cb *received, void *owner);

/* Connects, and sends `request`. Takes ownership of it. */
nt_channel *nt_channel_call(uv_loop_t *loop, const char *address, cJSON *request,
                            nt_message_cb *received, void *owner);

/* Takes ownership of `message`. A NULL channel drops it. */
void nt_channel_send(nt_channel *channel, cJSON *message);
void nt_channel_close(nt_channel *channel); /* takes NULL */

cJSON *nt_message_new(const char *type);
bool nt_message_is(const cJSON *message, const char *type);

/* An "error" message, with its "text", its "exit_code", and whether it is of kind "no_room". */
cJSON *nt_message_from_error(const nt_error *error);

#endif
