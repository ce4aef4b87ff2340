/* The way to a phone, held open for a session. */
#ifndef NT_RECORD_PHONE_LINK_H
#define NT_RECORD_PHONE_LINK_H

#include "ntrace/os/timer.h"
#include "ntrace/record/config.h"

typedef struct nt_phone_link nt_phone_link;

/* None is called from within the functions below. */
typedef struct {
    nt_callback *ready;
    void (*trouble)(void *owner, const nt_error *error);
    nt_callback *closed; /* whether or not that was asked for */
    void *owner;
} nt_phone_link_callbacks;

/*
 * Puts the app's properties into the environment, and starts a tunnel if the phone needs one. If
 * it needs none, `*link` is NULL and the phone can be reached already.
 */
int nt_phone_link_open(uv_loop_t *loop, const nt_record_config *config,
                       const nt_phone_link_callbacks *callbacks, nt_phone_link **link,
                       nt_error *error);

/* Asks for it to be undone, and returns whether it has been. Both allow NULL. */
bool nt_phone_link_close(nt_phone_link *link);
void nt_phone_link_free(nt_phone_link *link); /* once closed */

#endif
