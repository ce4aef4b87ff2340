/* Why a capture ended as it did, in words. */
#include "ntrace/base/units.h"
#include "ntrace/record/capture.h"

static bool is_frozen(const nt_identity *identity)
{
    return identity->is_local && nt_process_state_of((uv_pid_t)identity->pid) == NT_PROCESS_FROZEN;
}

char *nt_capture_explain_ending(const nt_capture *capture)
{
    const nt_tap *tap = capture->tap;
    const nt_tally *tally = nt_flow_session_tally(capture->flow);

    if (nt_flow_fault(capture->flow))
        return nt_format("sent a stream that ntrace cannot read (%s)",
                         nt_flow_fault(capture->flow));
    if (capture->out_of_room || nt_spool_status_of(capture->part->spool)->error)
        return nt_strdup(NT_OUTRAN_DISK);
    if (tap->closed_by == NT_ON_REFUSED)
        return nt_strdup(tap->refusal);
    if (tally->ended && !tally->rundown_begun && !tally->lost)
        return nt_strdup("sent no rundown: it was still starting, or already exiting");
    if (tally->ended)
        return nt_strdup("lost part of its rundown; a larger --buffersize would hold it");
    if (tap->closed_by == NT_ON_STREAM_END)
        return nt_strdup("ended without a rundown: it crashed or was killed");
    if (is_frozen(&capture->identity))
        return nt_strdup("is frozen (stopped by SIGSTOP or a debugger), so it cannot answer");
    if (tap->accepted_at && !tap->stopped_at)
        return nt_strdup("was still suspended at start-up");
    if (tap->closed_by == NT_ON_GIVE_UP)
        return nt_strdup("had not finished when a second signal ended the wait");
    if (!tap->accepted_at)
        return nt_reply_explain(&(nt_reply){.unanswered = UV_ETIMEDOUT});
    return nt_format("made no progress with the stop for %s (--stop-timeout); it may hang, or "
                     "another client may be blocking its diagnostic channel",
                     nt_show_duration(tap->options.stop_timeout).text);
}
