#include "port_listener.h"

#include <inttypes.h>

#include "ntrace/ipc/probe.h"

/* The descriptors that each needs. */
enum {
    FOR_RECORDER = 20, /* libuv's and the control socket's */
    FOR_CAPTURE = 8,   /* its streams and files */
    FOR_PORT = 4       /* at the least */
};

struct nt_port_listener {
    nt_target_context context;
    char *address;
    nt_port *port;
    nt_list strangers;
    size_t descriptors;
    uv_pid_t job;
    bool is_admitting, said_short;
};

/* A runtime that the list of processes does not show, while it is asked what it is. */
typedef struct {
    nt_list link;
    nt_port_listener *listener;
    nt_runtime *runtime;
    nt_probe *probe;
} stranger;

static size_t count_traced(const nt_port_listener *listener)
{
    return listener->context.count_traced(listener->context.owner);
}

/* Sets descriptors aside for the captures and `more` besides, if that leaves the port enough. */
static bool budget(nt_port_listener *listener, size_t more)
{
    size_t captures = count_traced(listener) + more;
    size_t set_aside = FOR_RECORDER + captures * FOR_CAPTURE;

    if (set_aside + captures + FOR_PORT > listener->descriptors)
        return false;
    nt_port_set_capacity(listener->port, listener->descriptors - set_aside);
    return true;
}

static bool is_chosen(const nt_port_listener *listener, const nt_identity *identity)
{
    const nt_record_config *config = listener->context.config;
    bool fits = !config->only.count;

    for (size_t i = 0; i < config->only.count; i++)
        fits |= nt_glob_within(config->only.items[i], identity->command);
    if (config->no_children)
        fits &= identity->is_local && identity->pid == (uint64_t)listener->job;
    return fits && listener->is_admitting && !(config->once && count_traced(listener));
}

static void turn_away_for_descriptors(nt_port_listener *listener, const nt_identity *identity)
{
    if (!listener->said_short)
        nt_warning(listener->context.messages,
                   "out of file descriptors (the limit is %zu): %s (pid %" PRIu64 ") and other new "
                   "processes run untraced until some end; raise `ulimit -n`, or use --only",
                   listener->descriptors, identity->name, identity->pid);
    listener->said_short = true;
    listener->context.missed(listener->context.owner, NULL);
}

static void admit(nt_port_listener *listener, nt_runtime *runtime, nt_identity identity)
{
    bool chosen = is_chosen(listener, &identity);

    if (budget(listener, chosen) && chosen) {
        listener->context.found(listener->context.owner, runtime, identity);
        return;
    }
    if (chosen)
        turn_away_for_descriptors(listener, &identity);
    nt_identity_free(&identity);
    nt_runtime_resume(runtime);
}

static void free_stranger(stranger *s)
{
    nt_list_remove(&s->link);
    nt_runtime_drop(s->runtime);
    free(s);
}

static void on_probed(void *owner, const nt_reply *reply, nt_identity identity)
{
    stranger *s = owner;

    (void)reply;
    admit(s->listener, s->runtime, identity);
    free_stranger(s);
}

static bool is_descendant(uv_pid_t pid)
{
    for (int generation = 0; pid > 1 && generation < 1000; generation++)
        if ((pid = nt_process_parent(pid)) == uv_os_getpid())
            return true;
    return false;
}

static void on_arrival(void *owner, const nt_arrival *arrival)
{
    nt_port_listener *listener = owner;
    const nt_record_config *config = listener->context.config;
    uv_pid_t pid = arrival->peer.pid;
    /* Any user can reach a job's port, but only to be resumed. */
    bool is_foreign = nt_config_suspends(config) && !arrival->peer.same_user && !is_descendant(pid);
    nt_identity identity;

    if (is_foreign || !listener->is_admitting) {
        nt_runtime_resume(arrival->runtime);
    } else if (pid && nt_process_inner_pid(pid) == arrival->own_pid &&
               nt_identify_process(pid, &identity)) {
        admit(listener, arrival->runtime, identity);
    } else {
        stranger *s = nt_alloc(1, sizeof(*s));

        s->listener = listener;
        s->runtime = nt_runtime_hold(arrival->runtime);
        s->probe = nt_probe_start(s->runtime, config->connect_timeout, on_probed, s);
        nt_list_add(&listener->strangers, &s->link);
    }
}

nt_port_listener *nt_port_listener_open(const nt_target_context *context, nt_error *error)
{
    const nt_record_config *config = context->config;
    nt_port_listener *listener = nt_alloc(1, sizeof(*listener));
    nt_access access = config->address ? NT_ACCESS_DEFAULT : NT_ACCESS_OWNER;

    listener->context = *context;
    listener->address = config->address ? nt_strdup(config->address) : nt_port_private_address();
    nt_list_init(&listener->strangers);
    if (nt_port_open(context->loop, listener->address,
                     nt_config_suspends(config) ? NT_ACCESS_JOB : access, on_arrival, listener,
                     &listener->port, error)) {
        nt_port_listener_free(listener);
        return NULL;
    }
    return listener;
}

void nt_port_listener_free(nt_port_listener *listener)
{
    if (!listener)
        return;
    NT_LIST_EACH (link, &listener->strangers) {
        stranger *s = NT_OWNER(link, stranger, link);

        nt_probe_cancel(s->probe);
        free_stranger(s);
    }
    nt_port_close(listener->port);
    free(listener->address);
    free(listener);
}

void nt_port_listener_admit(nt_port_listener *listener, uv_pid_t job, size_t descriptors)
{
    listener->is_admitting = true;
    listener->job = job;
    listener->descriptors = descriptors;
    budget(listener, 0);
}

void nt_port_listener_stop_admitting(nt_port_listener *listener)
{
    listener->is_admitting = false;
}

const char *nt_port_listener_address(const nt_port_listener *listener)
{
    return listener->address;
}

nt_port *nt_port_listener_port(const nt_port_listener *listener)
{
    return listener->port;
}
