/*
 * The tunnel to a phone on a cable: a helper that holds an `adb reverse` or an iproxy for as long
 * as its starter wants it or lives. It sends "ready" once the way is open, and "error" for what
 * fails. After any message, or its starter's death, it undoes what it did and hangs up.
 */
#ifndef NT_RECORD_TUNNEL_H
#define NT_RECORD_TUNNEL_H

#include "ntrace/os/helper.h"

#define NT_TUNNEL_ADB "adb"
#define NT_TUNNEL_IPROXY "iproxy"

/* `timeout` bounds each step. Returns the connection to the helper, or a libuv error. */
uv_file nt_tunnel_start(const char *kind, uint64_t timeout);

/* The helper itself, given the arguments of nt_tunnel_start(). Takes ownership of `helper`. */
void nt_tunnel(const char *kind, const char *timeout, nt_helper *helper, uv_file starter);

#endif
