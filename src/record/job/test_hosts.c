#include "test_hosts.h"

#include "../session/eventpipe_session.h"
#include "ntrace/nettrace/test_events.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_memory.h"

#define FOR_EVER (UINT64_MAX / 2)

static const nt_provider xunit = {NT_XUNIT_PROVIDER, UINT64_MAX, NT_LEVEL_VERBOSE};
static const nt_session_spec spec = {.providers = &xunit, .provider_count = 1, .buffer_mb = 32};

typedef struct {
    nt_list link;
    uv_pid_t pid;        /* 0 if it is out of our sight */
    nt_runtime *runtime; /* NULL if nobody wants the result of its examination */

    /* A worker's, while `is_examined` is false. */
    bool is_examined, reports, has_platform, has_xunit, is_readable;

    nt_eventpipe_session *session;
    nt_decoder *decoder;
    nt_secrets secrets;
    nt_test_events tests;
    uint64_t lost; /* events, when `tests` was last emptied for that */
    bool has_news;
} host;

struct nt_test_hosts {
    nt_work_queue *work;
    const nt_patrol *patrol;
    nt_list all;
};

static void on_event(void *context, const nt_event *event)
{
    host *h = context;
    uint64_t time = nt_trace_time(&nt_decoder_tally(h->decoder)->header, event->timestamp);

    /* The trace's clock started before the session was accepted, so no test is made older. */
    h->has_news |=
        nt_test_events_add(&h->tests, event, h->session->accepted_at + time) != NT_NOT_INTERNED;
}

static void on_bytes(void *owner)
{
    host *h = owner;

    nt_eventpipe_session_decode(h->session, h->decoder);
    /* Any test's end may be among the lost events. */
    if (h->lost != nt_decoder_tally(h->decoder)->lost)
        nt_test_events_free(&h->tests);
    h->lost = nt_decoder_tally(h->decoder)->lost;
}

static void on_closed(void *owner)
{
    nt_test_events_free(&((host *)owner)->tests);
}

static bool has_assembly(const char *folder, const char *name)
{
    char *path = folder ? nt_format("%s/%s.dll", folder, name) : NULL;
    bool exists = path && nt_file_exists(path);

    free(path);
    return exists;
}

static void examine(void *context)
{
    host *h = context;
    nt_strings arguments = {0};
    nt_process_memory *memory;
    nt_error ignored;
    char *folder, *name;
    bool is_opaque; /* a single file, say, which may have anything inside */

    if (h->pid)
        nt_process_arguments(h->pid, &arguments);
    folder = h->pid ? nt_project_folder(h->pid, &arguments) : NULL;
    name = nt_project_name(&arguments);
    is_opaque = !has_assembly(folder, name);
    h->reports = nt_is_test_host_command(&arguments);
    h->has_platform = is_opaque || has_assembly(folder, "Microsoft.Testing.Platform");
    h->has_xunit =
        is_opaque || has_assembly(folder, "xunit.core") || has_assembly(folder, "xunit.v3.core");
    memory = h->pid && h->has_xunit ? nt_process_memory_open(h->pid, &ignored) : NULL;
    h->is_readable = memory;
    nt_process_memory_close(memory);
    nt_strings_free(&arguments);
    free(folder);
    free(name);
}

/* Hanging up on a session is harmless, and unlike a stop it cannot hold anything up. */
static void free_host(host *h)
{
    nt_eventpipe_session_free(h->session);
    nt_decoder_free(h->decoder);
    nt_secrets_free(&h->secrets);
    nt_test_events_free(&h->tests);
    free(h);
}

static void listen_to_tests(host *h)
{
    nt_eventpipe_session_options options = {spec, FOR_EVER, FOR_EVER, on_bytes, on_closed, h};

    h->decoder = nt_decoder_new(&(nt_consumer){on_event, .context = h, .secrets = &h->secrets});
    h->session = nt_eventpipe_session_open(h->runtime, &options);
}

static void on_examined(void *context)
{
    host *h = context;

    if (!h->runtime) {
        free_host(h);
        return;
    }
    h->is_examined = true;
    if (h->has_xunit && !h->is_readable)
        listen_to_tests(h);
}

void nt_test_hosts_meet(nt_test_hosts *hosts, nt_runtime *runtime, const nt_identity *identity)
{
    host *h;

    if (identity->is_sdk)
        return;
    h = nt_alloc(1, sizeof(*h));
    h->pid = identity->is_local ? (uv_pid_t)identity->pid : 0;
    h->runtime = nt_runtime_hold(runtime);
    nt_secrets_add_all(&h->secrets, &identity->secrets);
    nt_list_add(&hosts->all, &h->link);
    nt_work_queue_add(hosts->work, examine, on_examined, h);
}

static void forget(host *h)
{
    nt_list_remove(&h->link);
    nt_runtime_drop(h->runtime);
    h->runtime = NULL;
    if (h->is_examined)
        free_host(h);
}

static nt_host_kind kind_of(const host *h)
{
    if (!h->is_examined)
        return NT_HOST_SILENT;
    if (h->reports)
        return NT_HOST_REPORTING;
    return (h->has_platform || h->has_xunit) && !h->tests.names.count ? NT_HOST_SILENT
                                                                      : NT_HOST_PLAIN;
}

nt_host_kind nt_host_kind_of(const nt_test_hosts *hosts, uv_pid_t pid)
{
    NT_LIST_EACH (link, &hosts->all)
        if (NT_OWNER(link, host, link)->pid == pid)
            return kind_of(NT_OWNER(link, host, link));
    return NT_HOST_PLAIN;
}

static bool is_crowded(const host *h)
{
    size_t running = 0;

    for (uint32_t i = 0; i < h->tests.names.count; i++)
        running += nt_test_is_running(&h->tests, i);
    return running > nt_decoder_tally(h->decoder)->header.processors;
}

static void add_tests(host *h, nt_test_status *status)
{
    uint64_t now = uv_hrtime();

    status->has_news |= h->has_news;
    status->has_remote |= !h->pid;
    status->is_crowded |= h->has_news && is_crowded(h);
    h->has_news = false;
    if (!status->pid && !status->oldest && kind_of(h) == NT_HOST_REPORTING)
        status->pid = h->pid;
    for (uint32_t i = 0; i < h->tests.names.count; i++) {
        uint64_t age = now - NT_MIN(h->tests.logs[i].start, now);

        if (age <= status->age || !nt_test_is_running(&h->tests, i))
            continue;
        status->oldest = nt_test_events_name(&h->tests, i);
        status->age = age;
        status->pid = h->pid;
    }
}

static bool has_gone(const host *h)
{
    return h->pid ? nt_process_state_of(h->pid) == NT_PROCESS_GONE
                  : h->session && h->session->state == NT_STATE_CLOSED;
}

nt_test_status nt_test_hosts_status(nt_test_hosts *hosts)
{
    nt_test_status status = {0};

    NT_LIST_EACH (link, &hosts->all) {
        host *h = NT_OWNER(link, host, link);

        if (has_gone(h)) {
            forget(h);
            continue;
        }
        if (h->is_examined && h->has_xunit && !h->session &&
            nt_patrol_is_blind_to(hosts->patrol, h->pid))
            listen_to_tests(h);
        add_tests(h, &status);
    }
    return status;
}

nt_test_hosts *nt_test_hosts_new(nt_work_queue *work, const nt_patrol *patrol)
{
    nt_test_hosts *hosts = nt_alloc(1, sizeof(*hosts));

    hosts->work = work;
    hosts->patrol = patrol;
    nt_list_init(&hosts->all);
    return hosts;
}

void nt_test_hosts_free(nt_test_hosts *hosts)
{
    if (!hosts)
        return;
    NT_LIST_EACH (link, &hosts->all)
        forget(NT_OWNER(link, host, link));
    free(hosts);
}
