#include "ntrace/ipc/probe.h"

#include "ntrace/os/timer.h"

struct nt_probe {
    nt_runtime *runtime;
    nt_request *request;
    nt_timer *deadline;
    nt_probe_cb *done;
    void *owner;
};

static void finish(nt_probe *probe, const nt_reply *reply)
{
    nt_probe ended = *probe;
    nt_runtime_info info = {0};
    nt_identity identity;

    nt_probe_cancel(probe);
    if (reply->ok && nt_wire_read_info(reply->payload, &info) &&
        nt_same_word(info.architecture, "arm32"))
        nt_runtime_note_arm32(ended.runtime);
    nt_identify_runtime(&info, &identity);
    nt_runtime_info_free(&info);
    ended.done(ended.owner, reply, identity);
}

static void on_reply(void *owner, const nt_reply *reply)
{
    nt_probe *probe = owner;

    probe->request = NULL;
    finish(probe, reply);
}

static void on_deadline(void *owner)
{
    finish(owner, &(nt_reply){.unanswered = UV_ETIMEDOUT});
}

nt_probe *nt_probe_start(nt_runtime *runtime, uint64_t timeout, nt_probe_cb *done, void *owner)
{
    nt_probe *probe = nt_alloc(1, sizeof(*probe));

    probe->runtime = runtime;
    probe->request = nt_runtime_ask(runtime, &(nt_ask){NT_ASK_PROCESS_INFO}, on_reply, probe);
    probe->deadline = nt_timer_new(nt_runtime_loop(runtime), on_deadline, probe);
    probe->done = done;
    probe->owner = owner;
    nt_timer_start(probe->deadline, timeout);
    return probe;
}

void nt_probe_cancel(nt_probe *probe)
{
    if (!probe)
        return;
    nt_request_cancel(probe->request);
    nt_timer_free(probe->deadline);
    free(probe);
}
