#include "ending.h"

#include "ntrace/base/units.h"

static bool is_frozen(const nt_identity *identity)
{
    return identity->is_local && nt_process_state_of((uv_pid_t)identity->pid) == NT_PROCESS_FROZEN;
}

char *nt_explain_ending(const nt_identity *identity, const nt_eventpipe_session *session,
                        const nt_trace_stream *stream)
{
    const nt_tally *tally = nt_trace_stream_session_tally(stream);

    if (nt_trace_stream_fault(stream))
        return nt_format("sent a stream that ntrace cannot read (%s)",
                         nt_trace_stream_fault(stream));
    if (session->closed_by == NT_INPUT_REFUSED)
        return nt_strdup(session->refusal);
    if (tally->ended && !tally->rundown_begun && !tally->lost)
        return nt_strdup("sent no rundown: it was still starting, or already exiting");
    if (tally->ended)
        return nt_strdup("lost part of its rundown; a larger --buffersize would hold it");
    if (session->closed_by == NT_INPUT_STREAM_END)
        return nt_strdup("ended without a rundown: it crashed or was killed");
    if (session->is_unreachable)
        return nt_strdup(NT_SOCKET_IS_GONE);
    if (is_frozen(identity))
        return nt_strdup("is frozen (stopped by SIGSTOP or a debugger), so it cannot answer");
    if (session->accepted_at && !session->stopped_at)
        return nt_strdup("was still suspended at start-up");
    if (session->closed_by == NT_INPUT_GIVE_UP)
        return nt_strdup("had not finished when a second signal ended the wait");
    if (!session->accepted_at)
        return nt_reply_explain(&(nt_reply){.unanswered = UV_ETIMEDOUT});
    return nt_format("made no progress with the stop for %s (--stop-timeout); it may hang, or "
                     "another client may be blocking its diagnostic channel",
                     nt_show_duration(session->options.stop_timeout).text);
}
