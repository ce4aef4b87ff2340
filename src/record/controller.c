#include "ntrace/record/controller.h"

#include <stdbool.h>

#define GO(state, actions)              \
    {                                   \
        true,                           \
        {                               \
            NT_STATE_##state, (actions) \
        }                               \
    }
#define CLOSE GO(CLOSED, NT_DO_CLOSE)

/*
 * A cue that a row leaves out changes nothing, which is how no stop is ever sent twice.
 *
 * A stop is sent only after the stream's first byte. One that reaches a suspended runtime can
 * crash it, and one that comes straight after the resume yields no rundown. Closing the stream, by
 * contrast, is harmless in every state.
 */
static const struct {
    bool applies;
    nt_step step;
} table[NT_STATE_COUNT][NT_ON_COUNT] = {
    /* clang-format off */
    [NT_STATE_CONNECTING] = {
        [NT_ON_ACCEPTED]   = GO(SUSPENDED, NT_DO_READ | NT_DO_WAIT_FOR_EVER),
        [NT_ON_STOP]       = GO(CANCELLING, NT_DO_WAIT_BRIEFLY),
        [NT_ON_REFUSED]    = CLOSE,
        [NT_ON_DEADLINE]   = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    [NT_STATE_CANCELLING] = {
        [NT_ON_ACCEPTED]   = GO(WAKING, NT_DO_READ | NT_DO_WAIT_FOR_PROGRESS),
        [NT_ON_REFUSED]    = CLOSE,
        [NT_ON_DEADLINE]   = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    [NT_STATE_SUSPENDED] = {
        [NT_ON_BYTES]      = GO(STREAMING, 0),
        [NT_ON_STOP]       = GO(WAKING, NT_DO_WAIT_FOR_PROGRESS),
        [NT_ON_STREAM_END] = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    [NT_STATE_WAKING] = {
        [NT_ON_BYTES]      = GO(STOPPING, NT_DO_SEND_STOP | NT_DO_WAIT_FOR_PROGRESS),
        [NT_ON_STREAM_END] = CLOSE,
        [NT_ON_DEADLINE]   = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    [NT_STATE_STREAMING] = {
        [NT_ON_STOP]       = GO(STOPPING, NT_DO_SEND_STOP | NT_DO_WAIT_FOR_PROGRESS),
        [NT_ON_STREAM_END] = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    /* Bytes alone do not move the deadline: samples flow on while a stop goes unserved. */
    [NT_STATE_STOPPING] = {
        [NT_ON_PROGRESS]   = GO(STOPPING, NT_DO_WAIT_FOR_PROGRESS),
        [NT_ON_STREAM_END] = CLOSE,
        [NT_ON_DEADLINE]   = CLOSE,
        [NT_ON_GIVE_UP]    = CLOSE,
    },
    /* clang-format on */
};

nt_step nt_controller_step(nt_state state, nt_cue cue)
{
    return table[state][cue].applies ? table[state][cue].step : (nt_step){state, 0};
}
