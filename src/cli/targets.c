#include "targets.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/os/conn.h"
#include "session/session.h"
#include "term.h"

typedef struct {
    nt_targets *targets;
    const nt_target_visitor *visitor;
    uv_pid_t *pids;
    size_t count, capacity;
} visit;

nt_identity nt_identity_of(uv_pid_t pid)
{
    nt_identity identity = {0};

    if (!nt_identify_process(pid, &identity)) {
        nt_identify_runtime(&(nt_runtime_info){.pid = (uint64_t)pid}, &identity);
        identity.is_local = true;
    }
    return identity;
}

static void add_descendants(visit *v)
{
    uv_pid_t *all;
    size_t count = nt_list_all_processes(&all);
    uv_pid_t *parents = nt_alloc(count, sizeof(*parents));
    nt_map listed = {0};

    for (size_t i = 0; i < count; i++)
        parents[i] = nt_process_parent(all[i]);
    for (size_t at = 0; at < v->count; at++)
        *nt_map_at(&listed, (uint64_t)v->pids[at]) = 1;
    for (size_t at = 0; at < v->count; at++)
        for (size_t i = 0; i < count; i++)
            if (parents[i] == v->pids[at] && !(*nt_map_at(&listed, (uint64_t)all[i]))++)
                NT_APPEND(v->pids, v->count, v->capacity, all[i]);
    nt_map_free(&listed);
    free(parents);
    free(all);
}

static bool is_spared(const visit *v, uv_pid_t pid)
{
    nt_identity identity = v->visitor->spares_sdk ? nt_identity_of(pid) : (nt_identity){0};
    bool is_sdk = identity.is_sdk;

    nt_identity_free(&identity);
    return is_sdk;
}

/* Those that are not .NET are passed over. */
static int visit_all(visit *v, const char *whose)
{
    int exit_code = NT_EXIT_OK;
    bool has_any = false;
    nt_error error;

    if (v->targets->children)
        add_descendants(v);
    for (size_t i = 0; i < v->count; i++) {
        if (!nt_runs_dotnet(v->pids[i]) || is_spared(v, v->pids[i]))
            continue;
        if (v->visitor->process(v->targets, v->pids[i], &error))
            exit_code = nt_complain(&error);
        else
            has_any = true;
    }
    free(v->pids);
    if (has_any || exit_code)
        return has_any ? NT_EXIT_OK : exit_code;
    return nt_complain_with(NT_EXIT_NO_SESSION, "%s has no .NET process on this machine now%s",
                            whose, v->visitor->spares_sdk ? ", but for any of the SDK's" : "");
}

static int visit_session(visit *v, const char *session)
{
    int exit_code;
    cJSON *reply = nt_session_ask(session, nt_message_new("job"), &exit_code);
    const cJSON *pid;

    if (!reply)
        return exit_code;
    cJSON_ArrayForEach (pid, nt_json_member(reply, "pids"))
        NT_APPEND(v->pids, v->count, v->capacity, (uv_pid_t)pid->valueint);
    cJSON_Delete(reply);
    return visit_all(v, "the session's job");
}

static int visit_process(visit *v)
{
    nt_targets *t = v->targets;
    uv_pid_t pid = (uv_pid_t)NT_MIN(t->pid, INT32_MAX);
    char *address = NULL;
    nt_error error;
    int result;

    if (t->name && nt_find_any_by_name(t->name, &pid, &error) != NT_FOUND)
        return nt_complain(&error);
    if (t->children && nt_process_state_of(pid) != NT_PROCESS_GONE) {
        NT_APPEND(v->pids, v->count, v->capacity, pid);
        return visit_all(v, "that process's tree");
    }
    result = nt_find_router(pid, &address) ? v->visitor->port(t, address, &error)
                                           : v->visitor->process(t, pid, &error);
    free(address);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

static int visit_port(const visit *v)
{
    static const char mode[] = ",connect";
    const char *port = v->targets->port;
    char *given = nt_trimmed(port, strlen(port) - (nt_has_suffix(port, mode) ? strlen(mode) : 0));
    char *address = nt_address_is_tcp(given) ? nt_strdup(given) : nt_pipe_normal_address(given);
    nt_error error;
    int result = nt_has_suffix(given, ",listen")
                     ? nt_fail(&error, NT_E_USAGE,
                               "--diagnostic-port: this command can only connect to a runtime that "
                               "listens; for one that calls in, use `collect`")
                     : v->visitor->port(v->targets, address, &error);

    free(given);
    free(address);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

int nt_visit_targets(nt_targets *targets, const char *session, const nt_target_visitor *visitor)
{
    visit v = {targets, visitor};

    if (!!targets->pid + !!targets->name + !!targets->port + !!session != 1)
        return nt_complain_with(NT_EXIT_USAGE,
                                "give one target: -p, -n, --diagnostic-port, or a session's name");
    return session         ? visit_session(&v, session)
           : targets->port ? visit_port(&v)
                           : visit_process(&v);
}
