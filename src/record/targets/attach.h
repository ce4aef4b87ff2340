/* Finds the one runtime that the user named, and ends in one call of `found` or `missed`. */
#ifndef NT_RECORD_ATTACH_H
#define NT_RECORD_ATTACH_H

#include "target.h"

typedef struct nt_attach nt_attach;

nt_attach *nt_attach_start(const nt_target_context *context);
void nt_attach_free(nt_attach *attach); /* gives up the search; NULL is allowed */

#endif
