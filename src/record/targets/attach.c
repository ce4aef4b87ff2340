#include "attach.h"

#include "ntrace/base/units.h"
#include "ntrace/ipc/probe.h"
#include "ntrace/os/process_usage.h"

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
    nt_process_meter *followed; /* with --follow, the process that was found last */
    uint64_t traced_at;         /* when that was last seen to be traced; 0 if there is none */
    bool has_started;           /* with --follow, the session has, so nothing is an error now */
    bool said_waiting, said_why;
    char *address; /* the one that is probed: the user's, or a router's; else NULL */
    nt_error obstacle;
};

static void hand_over(nt_attach *attach, nt_identity identity)
{
    attach->obstacle.kind = NT_E_NONE;
    attach->context.met(attach->context.owner, attach->runtime, &identity);
    attach->context.found(attach->context.owner, attach->runtime, identity);
}

static void retry_or_fail(nt_attach *attach, uint64_t timeout, const nt_error *error)
{
    uint64_t waited = uv_hrtime() - attach->began;

    attach->obstacle = *error;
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
        failure == UV_ENOENT || failure == UV_ECONNREFUSED || nt_address_is_tcp(attach->address);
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
        nt_note(attach->context.messages, "waiting for a runtime at %s", attach->address);
    attach->said_waiting = true;
    why = nt_reply_explain(reply);
    nt_fail(&error, NT_E_NO_SESSION, "the runtime at %s %s", attach->address, why);
    free(why);
    retry_or_fail(attach, may_appear ? timeout : 0, &error);
}

/* With --follow. Two processes of one name are waited out: a restart may overlap them. */
static void wait_for_process(nt_attach *attach, nt_search found, const nt_error *error)
{
    const nt_target_context *context = &attach->context;

    if (!attach->said_waiting)
        nt_note(context->messages, "waiting for a process named %s", context->config->name);
    if (found == NT_UNREACHABLE && !attach->said_why)
        nt_warning(context->messages, "%s", error->text);
    attach->said_why |= found == NT_UNREACHABLE;
    attach->said_waiting = attach->has_started = true;
    context->waiting(context->owner);
    nt_timer_start(attach->retry, SLOW_RETRY);
}

static void follow(nt_attach *attach, uv_pid_t pid)
{
    attach->followed = nt_process_meter_open(pid, false);
    attach->traced_at = uv_hrtime();
    attach->has_started = true;
    attach->said_waiting = attach->said_why = false;
    nt_timer_start(attach->retry, SLOW_RETRY);
}

/* A process that lives on untraced, as after an attach that failed, is tried again after a while.
 */
static bool keeps_following(nt_attach *attach)
{
    const nt_target_context *context = &attach->context;
    nt_process_usage usage = {0};

    if (!attach->traced_at)
        return false;
    if (context->count_traced(context->owner))
        attach->traced_at = uv_hrtime();
    if (attach->followed)
        nt_process_meter_read(attach->followed, &usage);
    if (!usage.has_ended &&
        uv_hrtime() - attach->traced_at < context->config->connect_timeout + SLOW_RETRY)
        return true;
    nt_process_meter_close(attach->followed);
    attach->followed = NULL;
    attach->traced_at = 0;
    return false;
}

/* Takes ownership of `address`, and starts to ask who is there. */
static void turn_to(nt_attach *attach, char *address)
{
    attach->address = address;
    nt_runtime_drop(attach->runtime);
    attach->runtime = nt_runtime_new(attach->context.loop, address);
    nt_fail(&attach->obstacle, NT_E_NO_SESSION, "the runtime at %s has not answered", address);
    nt_timer_start(attach->retry, 0);
}

static void look_for_process(nt_attach *attach)
{
    const nt_record_config *config = attach->context.config;
    uv_pid_t pid = (uv_pid_t)config->pid;
    nt_identity identity;
    char *address = NULL;
    nt_error error;
    nt_search found = config->name ? nt_find_by_name(config->name, &pid, &error) : NT_FOUND;

    if (found == NT_FOUND && !config->follows && nt_find_router(pid, &address)) {
        turn_to(attach, address);
        return;
    }
    if (found == NT_FOUND)
        found = nt_find_by_pid(pid, &address, &error);
    if (found == NT_FOUND) {
        if (!nt_identify_process(pid, &identity))
            nt_identify_runtime(&(nt_runtime_info){.pid = (uint64_t)pid}, &identity);
        nt_runtime_drop(attach->runtime);
        attach->runtime = nt_runtime_new(attach->context.loop, address);
        if (config->follows)
            follow(attach, pid);
        hand_over(attach, identity);
    } else if (config->follows && (found != NT_UNREACHABLE || attach->has_started)) {
        wait_for_process(attach, found, &error);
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

    if (attach->address)
        attach->probe = nt_probe_start(attach->runtime, config->connect_timeout, on_probed, attach);
    else if (keeps_following(attach))
        nt_timer_start(attach->retry, SLOW_RETRY);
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
        turn_to(attach, nt_strdup(context->config->address));
    else
        nt_timer_start(attach->retry, 0);
    return attach;
}

const char *nt_attach_obstacle(const nt_attach *attach)
{
    return attach && attach->obstacle.kind ? attach->obstacle.text : NULL;
}

void nt_attach_free(nt_attach *attach)
{
    if (!attach)
        return;
    nt_process_meter_close(attach->followed);
    nt_probe_cancel(attach->probe);
    nt_runtime_drop(attach->runtime);
    nt_timer_free(attach->retry);
    free(attach->address);
    free(attach);
}
