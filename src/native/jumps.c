#include "ntrace/native/jumps.h"

#include "instruction.h"

bool nt_runs_into_jump(nt_cursor code, bool is_arm, int64_t *distance)
{
    for (int64_t at = 0;;) {
        nt_instruction next = is_arm ? nt_decode_arm64(code) : nt_decode_x64(code);

        *distance = at + next.distance;
        if (next.course != NT_GOES_ON || !next.length || !nt_take(&code, next.length))
            return next.course == NT_JUMPS;
        at += (int64_t)next.length;
    }
}
