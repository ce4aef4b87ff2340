#include <string.h>

#include "ntrace/diagnose/examine.h"
#include "ntrace/export/inspection.h"
#include "ntrace/os/conn.h"
#include "ntrace/os/pipe.h"
#include "ntrace/record/fallback.h"
#include "session/session.h"
#include "term.h"

#define OUT_OF_REACH "it is behind a diagnostic port; where it runs, `ntrace stack -p` may see more"

typedef struct {
    uint64_t pid;
    const char *name, *port;
    bool children, verbose, json;
    size_t shown; /* processes so far */
} stack_settings;

static const nt_option options[] = {
    {NT_OPT_NUMBER, "--process-id", "-p", "PID", offsetof(stack_settings, pid),
     "Look at this process"},
    {NT_OPT_TEXT, "--name", "-n", "NAME", offsetof(stack_settings, name),
     "Look at the one process with this program or entry assembly"},
    {NT_OPT_TEXT, "--diagnostic-port", "--dport", "ADDRESS", offsetof(stack_settings, port),
     "Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT"},
    {NT_OPT_FLAG, "--children", NULL, NULL, offsetof(stack_settings, children),
     "Look at its .NET descendants too"},
    {NT_OPT_FLAG, "--verbose", "-v", NULL, offsetof(stack_settings, verbose),
     "Show every frame, native ones too, and the runtime's own threads and awaits"},
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(stack_settings, json), "Print everything as JSON"},
    {NT_OPT_END},
};

static void show(stack_settings *s, nt_inspection *inspection, const nt_identity *identity)
{
    nt_findings findings = nt_findings_of(inspection);
    nt_strings lines = {0};
    nt_buf out = {0};

    nt_inspection_present(inspection, identity->name, &identity->secrets);
    if (s->json) {
        nt_buf_puts(&out, s->shown ? ",\n" : "{\"schema\":1,\"processes\":[\n");
        nt_inspection_json(&out, inspection, &findings);
    } else {
        nt_buf_puts(&out, s->shown ? "\n" : "");
        nt_describe_inspection(&(nt_inspection_view){inspection, &findings, s->verbose}, &lines);
    }
    for (size_t i = 0; i < lines.count; i++) {
        nt_buf_add_printable(&out, lines.items[i]);
        nt_buf_putc(&out, '\n');
    }
    nt_print("%s", out.data);
    s->shown++;
    nt_buf_free(&out);
    nt_strings_free(&lines);
    nt_findings_free(&findings);
}

/* `why` says why memory was not read. */
static int ask(stack_settings *s, const char *address, nt_identity *identity, const char *why,
               nt_error *error)
{
    nt_inspection inspection = {0};
    int result = nt_inspect_by_eventpipe(address, identity, &inspection, error);

    if (!result) {
        inspection.fallback = nt_strdup(why);
        show(s, &inspection, identity);
    }
    nt_inspection_free(&inspection);
    return result;
}

static int ask_port(stack_settings *s, const char *address, nt_error *error)
{
    nt_identity identity = {0};
    int result = ask(s, address, &identity, OUT_OF_REACH, error);

    nt_identity_free(&identity);
    return result;
}

/* `error` says why memory was not read. */
static int fall_back(stack_settings *s, nt_identity *identity, nt_error *error)
{
    uv_pid_t pid = (uv_pid_t)identity->pid;
    nt_error shut = *error;
    char *address = NULL;
    int result = nt_find_by_pid(pid, &address, error) == NT_FOUND
                     ? ask(s, address, identity, shut.text, error)
                     : -1;

    if (result && nt_runs_dotnet(pid))
        nt_fail(error, error->kind, "%s. Memory was not read: %s", error->text, shut.text);
    free(address);
    return result;
}

static int look_at(stack_settings *s, uv_pid_t pid, nt_error *error)
{
    nt_identity identity = {0};
    nt_inspection inspection = {0};
    nt_inspector *inspector = nt_inspector_open(pid, error);
    int result = inspector ? nt_examine(inspector, &inspection, error) : -1;

    if (!nt_identify_process(pid, &identity)) {
        nt_identify_runtime(&(nt_runtime_info){.pid = (uint64_t)pid}, &identity);
        identity.is_local = true;
    }
    /* Without the process, the secrets that its labels may hold are not known. */
    if (inspector && nt_process_state_of(pid) == NT_PROCESS_GONE)
        result =
            nt_fail(error, NT_E_NO_SESSION, "process %d ended while it was being read", (int)pid);
    else if (result)
        result = fall_back(s, &identity, error);
    else
        show(s, &inspection, &identity);
    nt_inspector_close(inspector);
    nt_inspection_free(&inspection);
    nt_identity_free(&identity);
    return result;
}

typedef struct {
    uv_pid_t *items;
    size_t count, capacity;
} pid_list;

static void add_descendants(pid_list *pids)
{
    uv_pid_t *all;
    size_t count = nt_list_all_processes(&all);
    uv_pid_t *parents = nt_alloc(count, sizeof(*parents));
    nt_map listed = {0};

    for (size_t i = 0; i < count; i++)
        parents[i] = nt_process_parent(all[i]);
    for (size_t at = 0; at < pids->count; at++)
        *nt_map_at(&listed, (uint64_t)pids->items[at]) = 1;
    for (size_t at = 0; at < pids->count; at++)
        for (size_t i = 0; i < count; i++)
            if (parents[i] == pids->items[at] && !(*nt_map_at(&listed, (uint64_t)all[i]))++)
                NT_APPEND(pids->items, pids->count, pids->capacity, all[i]);
    nt_map_free(&listed);
    free(parents);
    free(all);
}

/* Those that are not .NET are passed over. Returns the exit code. */
static int look_at_all(stack_settings *s, pid_list *pids, const char *whose)
{
    int exit_code = NT_EXIT_OK;
    nt_error error;

    if (s->children)
        add_descendants(pids);
    for (size_t i = 0; i < pids->count; i++)
        if (nt_runs_dotnet(pids->items[i]) && look_at(s, pids->items[i], &error))
            exit_code = nt_complain(&error);
    free(pids->items);
    if (s->shown)
        return NT_EXIT_OK;
    return exit_code ? exit_code
                     : nt_complain_with(NT_EXIT_NO_SESSION,
                                        "%s has no .NET process on this machine now", whose);
}

static int look_at_session(stack_settings *s, const char *session)
{
    int exit_code;
    cJSON *reply = nt_session_ask(session, nt_message_new("job"), &exit_code);
    const cJSON *pid;
    pid_list pids = {0};

    if (!reply)
        return exit_code;
    cJSON_ArrayForEach (pid, nt_json_member(reply, "pids"))
        NT_APPEND(pids.items, pids.count, pids.capacity, (uv_pid_t)pid->valueint);
    cJSON_Delete(reply);
    return look_at_all(s, &pids, "the session's job");
}

static int look_at_process(stack_settings *s)
{
    uv_pid_t pid = (uv_pid_t)NT_MIN(s->pid, INT32_MAX);
    pid_list pids = {0};
    char *address = NULL;
    nt_error error;
    int result;

    if (s->name && nt_find_any_by_name(s->name, &pid, &error) != NT_FOUND)
        return nt_complain(&error);
    if (s->children && nt_process_state_of(pid) != NT_PROCESS_GONE) {
        NT_APPEND(pids.items, pids.count, pids.capacity, pid);
        return look_at_all(s, &pids, "that process's tree");
    }
    result = nt_find_router(pid, &address) ? ask_port(s, address, &error) : look_at(s, pid, &error);
    free(address);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

static int look_at_port(stack_settings *s)
{
    static const char mode[] = ",connect";
    char *given =
        nt_trimmed(s->port, strlen(s->port) - (nt_has_suffix(s->port, mode) ? strlen(mode) : 0));
    char *address = nt_address_is_tcp(given) ? nt_strdup(given) : nt_pipe_normal_address(given);
    nt_error error;
    int result = nt_has_suffix(given, ",listen")
                     ? nt_fail(&error, NT_E_USAGE,
                               "--diagnostic-port: `stack` can only connect to a runtime that "
                               "listens; for one that calls in, use `collect`")
                     : ask_port(s, address, &error);

    free(given);
    free(address);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

static int run(void *settings, const nt_words *words)
{
    stack_settings *s = settings;
    const char *session = nt_first_operand(words);
    int exit_code;

    if ((s->pid != 0) + (s->name != NULL) + (s->port != NULL) + (session != NULL) != 1)
        return nt_complain_with(NT_EXIT_USAGE,
                                "give one target: -p, -n, --diagnostic-port, or a session's name");
    exit_code = session   ? look_at_session(s, session)
                : s->port ? look_at_port(s)
                          : look_at_process(s);
    if (s->json && s->shown)
        nt_print("]}\n");
    return exit_code;
}

const nt_command nt_stack_command = {
    .name = "stack",
    .summary = "Show what a process is doing now, and who waits for whom",
    .usage = "SESSION [options]\n-p PID | -n NAME [options]\n--diagnostic-port ADDRESS [options]",
    .description =
        "Findings, such as deadlocks, come first. Then come threads and chains of awaits, like "
        "ones together and your own code first. A SESSION stands for every .NET process of its "
        "job.\n"
        "It needs no earlier recording, and leaves the process as it was. Where it cannot read the "
        "process's memory it asks the runtime for its threads, and says what is missing.\n"
        "The exit code is 0 whenever it could look, whatever it found.",
    .examples = "# See why a service hangs\nntrace stack -n MyService\n"
                "# Look at a test run and all that it has started\nntrace stack -p 4242 --children",
    .options = options,
    .settings_size = sizeof(stack_settings),
    .most_operands = 1,
    .run = run,
};
