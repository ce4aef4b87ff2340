#include "ntrace/diagnose/examine.h"
#include "ntrace/export/inspection.h"
#include "ntrace/record/fallback.h"
#include "targets.h"
#include "term.h"

#define OUT_OF_REACH "it is behind a diagnostic port; where it runs, `ntrace stack -p` may see more"

typedef struct {
    nt_targets targets;
    bool verbose, json;
    size_t shown; /* processes so far */
} stack_settings;

static const nt_option options[] = {
    NT_TARGET_OPTIONS,
    {NT_OPT_FLAG, "--children", NULL, NULL, offsetof(nt_targets, children),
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

static int ask_port(void *settings, const char *address, nt_error *error)
{
    nt_identity identity = {0};
    int result = ask(settings, address, &identity, OUT_OF_REACH, error);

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

static int look_at(void *settings, uv_pid_t pid, nt_error *error)
{
    stack_settings *s = settings;
    nt_inspection inspection = {0};
    nt_inspector *inspector = nt_inspector_open(pid, error);
    int result = inspector ? nt_examine(inspector, &inspection, error) : -1;
    nt_identity identity = nt_identity_of(pid);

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

static int run(void *settings, const nt_words *words)
{
    stack_settings *s = settings;
    int exit_code = nt_visit_targets(&s->targets, nt_first_operand(words),
                                     &(nt_target_visitor){look_at, ask_port});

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
