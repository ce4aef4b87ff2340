#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "session.h"

typedef struct {
    const char *output;
    uint64_t last;
    bool json;
} snapshot_settings;

static const nt_option options[] = {
    {NT_OPT_TEXT, "--output", "-o", "FILE|DIR/", offsetof(snapshot_settings, output),
     "As for collect (default TRACE.snapshot.nettrace, beside each trace)"},
    {NT_OPT_DURATION, "--last", NULL, "TIME", offsetof(snapshot_settings, last),
     "Take this much of the past, across rotations (default: the current file)"},
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(snapshot_settings, json),
     "Print an array of the copies, not their paths"},
    {NT_OPT_END},
};

static int run(void *settings, const nt_words *words)
{
    const snapshot_settings *s = settings;
    char *output = s->output ? nt_path_absolute(s->output) : NULL;
    cJSON *request = nt_message_new("snapshot"), *reply;
    const cJSON *traces, *trace;
    int exit_code;

    nt_json_set_text(request, "output", output);
    nt_json_set_count(request, "last_ms", (s->last + NT_MILLISECOND - 1) / NT_MILLISECOND);
    reply = nt_session_ask(nt_first_operand(words), request, &exit_code);
    traces = nt_json_member(reply, "traces");
    nt_say_summary(reply);
    if (reply && s->json)
        nt_print_json(traces);
    else
        cJSON_ArrayForEach (trace, traces)
            nt_print("%s\n", nt_json_text(trace, "path"));
    cJSON_Delete(reply);
    free(output);
    return exit_code;
}

const nt_command nt_snapshot_command = {
    .name = "snapshot",
    .summary = "Copy a session's current files, with names, while recording goes on",
    .usage = "[SESSION] [--last TIME] [-o FILE] [--json]",
    .examples = "# See where a service is stuck, and keep tracing it\n"
                "ntrace snapshot service -o now.nettrace\nntrace report now.nettrace\n"
                "# Save the last five minutes as one file\nntrace snapshot service --last 5m",
    .options = options,
    .settings_size = sizeof(snapshot_settings),
    .most_operands = 1,
    .run = run,
};
