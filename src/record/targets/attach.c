#include "attach.h"

#include "ntrace/base/units.h"
#include "ntrace/ipc/probe.h"

#define RETRY (20 * NT_MILLISECOND)
#define SLOW_RETRY (250 * NT_MILLISECOND)

/* `dotnet app.dll & ntrace collect -p $!` looks before .NET is loaded. */
#define HEAD_START NT_SECOND

struct nt_attach {
    nt_target_context context;
    uint64_t began;
    nt_timer *retry;
    nt_runtime *runtime;
    nt_probe *probe;
    bool said_waiting;
};

static void hand_over(nt_attach *attach, nt_identity identity)
{
    attach->context.found(attach->context.owner, attach->runtime, identity);
}

static void retry_or_fail(nt_attach *attach, uint64_t timeout, const nt_error *error)
{
    uint64_t waited = uv_hrtime() - attach->began;

    if (waited < timeout)
        nt_timer_start(attach->retry, waited < HEAD_START ? RETRY : SLOW_RETRY);
    else
        attach->context.missed(attach->context.owner, error);
}

static void on_probed(void *owner, const nt_reply *reply, nt_identity identity)
{
    nt_attach *attach = owner;
    const nt_record_config *config = attach->context.config;
    int failure = reply->unanswered;
    /* A forwarder such as iproxy accepts, and hangs up if the app is not there yet. */
    bool may_appear =
        failure == UV_ENOENT || failure == UV_ECONNREFUSED || nt_address_is_tcp(config->address);
    uint64_t timeout = config->awaits_device ? UINT64_MAX : config->connect_timeout;
    nt_error error;
    char *why;

    attach->probe = NULL;
    if (!failure) {
        hand_over(attach, identity);
        return;
    }
    nt_identity_free(&identity);
    if (may_appear && !attach->said_waiting)
        nt_note(attach->context.messages, "waiting for a runtime at %s", config->address);
    attach->said_waiting = true;
    why = nt_reply_explain(reply);
    nt_fail(&error, NT_E_NO_SESSION, "the runtime at %s %s", config->address, why);
    free(why);
    retry_or_fail(attach, may_appear ? timeout : 0, &error);
}

static void look_for_process(nt_attach *attach)
{
    const nt_record_config *config = attach->context.config;
    uv_pid_t pid = (uv_pid_t)config->pid;
    nt_identity identity;
    char *address = NULL;
    nt_error error;
    nt_search found = config->name ? nt_find_by_name(config->name, &pid, &error) : NT_FOUND;

    if (found == NT_FOUND)
        found = nt_find_by_pid(pid, &address, &error);
    if (found == NT_FOUND) {
        if (!nt_identify_process(pid, &identity))
            nt_identify_runtime(&(nt_runtime_info){.pid = (uint64_t)pid}, &identity);
        attach->runtime = nt_runtime_new(attach->context.loop, address);
        hand_over(attach, identity);
    } else if (found == NT_STARTING) {
        retry_or_fail(attach, config->connect_timeout, &error);
    } else {
        retry_or_fail(attach, found == NT_NOT_YET ? HEAD_START : 0, &error);
    }
    free(address);
}

static void look(void *owner)
{
    nt_attach *attach = owner;
    const nt_record_config *config = attach->context.config;

    if (config->address)
        attach->probe = nt_probe_start(attach->runtime, config->connect_timeout, on_probed, attach);
    else
        look_for_process(attach);
}

nt_attach *nt_attach_start(const nt_target_context *context)
{
    nt_attach *attach = nt_alloc(1, sizeof(*attach));

    attach->context = *context;
    attach->began = uv_hrtime();
    attach->retry = nt_timer_new(context->loop, look, attach);
    if (context->config->address)
        attach->runtime = nt_runtime_new(context->loop, context->config->address);
    nt_timer_start(attach->retry, 0);
    return attach;
}

void nt_attach_free(nt_attach *attach)
{
    if (!attach)
        return;
    nt_probe_cancel(attach->probe);
    nt_runtime_drop(attach->runtime);
    nt_timer_free(attach->retry);
    free(attach);
}
