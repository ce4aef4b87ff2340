/* Where a few instructions lead. */
#ifndef NT_NATIVE_JUMPS_H
#define NT_NATIVE_JUMPS_H

#include "ntrace/base/cursor.h"

/*
 * If the code runs straight on into a jump, gives the distance of its target from the start of the
 * code. It is false at any call, branch or return.
 */
bool nt_runs_into_jump(nt_cursor code, bool is_arm, int64_t *distance);

#endif
