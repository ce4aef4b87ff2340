/*
 * Finds the one runtime that the user named, and ends in one call of `found` or `missed`. With
 * --follow it goes on, and finds each next process of that name.
 */
#ifndef NT_RECORD_ATTACH_H
#define NT_RECORD_ATTACH_H

#include "target.h"

typedef struct nt_attach nt_attach;

nt_attach *nt_attach_start(const nt_target_context *context);
/* Why it has reached no runtime so far, or NULL. Takes NULL. */
const char *nt_attach_obstacle(const nt_attach *attach);

void nt_attach_free(nt_attach *attach); /* gives up the search; NULL is allowed */

#endif
