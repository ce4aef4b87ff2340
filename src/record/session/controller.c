#include "controller.h"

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
 * An input that a row leaves out changes nothing, which is how no stop is ever sent twice.
 *
 * A stop is sent only after bytes from a running runtime. One that reaches a suspended runtime can
 * crash it, and one that comes straight after the resume yields no rundown. Closing the stream, by
 * contrast, is harmless in every state.
 */
static const struct {
    bool applies;
    nt_session_transition step;
} table[NT_STATE_COUNT][NT_INPUT_COUNT] = {
    /* clang-format off */
    [NT_STATE_CONNECTING] = {
        [NT_INPUT_ACCEPTED]    = GO(SUSPENDED, NT_DO_READ | NT_DO_WAIT_FOR_EVER),
        [NT_INPUT_STOP]        = GO(CANCELLING, NT_DO_WAIT_BRIEFLY),
        [NT_INPUT_REFUSED]     = CLOSE,
        [NT_INPUT_DEADLINE]    = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    [NT_STATE_CANCELLING] = {
        [NT_INPUT_ACCEPTED]    = GO(WAKING, NT_DO_READ | NT_DO_WAIT_FOR_PROGRESS),
        [NT_INPUT_REFUSED]     = CLOSE,
        [NT_INPUT_DEADLINE]    = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    [NT_STATE_SUSPENDED] = {
        [NT_INPUT_BYTES]       = GO(STREAMING, 0),
        [NT_INPUT_STOP]        = GO(WAKING, NT_DO_WAIT_FOR_PROGRESS),
        [NT_INPUT_STREAM_END]  = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    [NT_STATE_WAKING] = {
        [NT_INPUT_BYTES]       = GO(STOPPING, NT_DO_SEND_STOP | NT_DO_WAIT_FOR_PROGRESS),
        [NT_INPUT_STREAM_END]  = CLOSE,
        [NT_INPUT_DEADLINE]    = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    [NT_STATE_STREAMING] = {
        [NT_INPUT_STOP]        = GO(STOPPING, NT_DO_SEND_STOP | NT_DO_WAIT_FOR_PROGRESS),
        [NT_INPUT_STREAM_END]  = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    /* Bytes alone do not move the deadline: samples flow on while a stop goes unserved. */
    [NT_STATE_STOPPING] = {
        [NT_INPUT_PROGRESS]    = GO(STOPPING, NT_DO_WAIT_FOR_PROGRESS),
        [NT_INPUT_UNREACHABLE] = GO(CUT_OFF, NT_DO_WAIT_BRIEFLY),
        [NT_INPUT_STREAM_END]  = CLOSE,
        [NT_INPUT_DEADLINE]    = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    /* An exiting runtime has no socket either, but then the rest of its stream is on its way. */
    [NT_STATE_CUT_OFF] = {
        [NT_INPUT_PROGRESS]    = GO(CUT_OFF, NT_DO_WAIT_BRIEFLY),
        [NT_INPUT_STREAM_END]  = CLOSE,
        [NT_INPUT_DEADLINE]    = CLOSE,
        [NT_INPUT_GIVE_UP]     = CLOSE,
    },
    /* clang-format on */
};

nt_session_transition nt_controller_step(nt_state state, nt_input input)
{
    return table[state][input].applies ? table[state][input].step
                                       : (nt_session_transition){state, 0};
}
