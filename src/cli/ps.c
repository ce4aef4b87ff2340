#include <inttypes.h>
#include <string.h>

#include "ntrace/ipc/discover.h"
#include "session/session.h"
#include "term.h"

static cJSON *describe(const nt_identity *identity)
{
    char *executable = nt_process_executable((uv_pid_t)identity->pid);
    cJSON *process = cJSON_CreateObject();

    nt_json_set_count(process, "pid", identity->pid);
    nt_json_set_text(process, "name", identity->name);
    nt_json_set_text(process, "path", executable ? executable : "");
    nt_json_set_text(process, "command", identity->command);
    free(executable);
    return process;
}

static int widest(const cJSON *processes, const char *key)
{
    const cJSON *process;
    size_t width = 0;

    cJSON_ArrayForEach (process, processes)
        width = NT_MAX(width, strlen(nt_json_text(process, key)));
    return (int)width;
}

/* dotnet-trace's columns, likewise without a heading. */
static void print_table(const cJSON *processes)
{
    int name_width = widest(processes, "name"), path_width = widest(processes, "path");
    const cJSON *process;

    cJSON_ArrayForEach (process, processes) {
        char *row = nt_format("%7" PRIu64 "  %-*s  %-*s  %s", nt_json_count(process, "pid"),
                              name_width, nt_json_text(process, "name"), path_width,
                              nt_json_text(process, "path"), nt_json_text(process, "command"));
        nt_buf shown = {0};

        nt_buf_add_printable(&shown, row);
        nt_print("%s\n", shown.data);
        nt_buf_free(&shown);
        free(row);
    }
    if (!processes->child)
        nt_say("no .NET process that you can trace is running");
}

static int run(void *settings, const nt_words *words)
{
    const nt_json_settings *s = settings;
    cJSON *processes = cJSON_CreateArray();
    nt_identity *identities;
    size_t count = nt_list_runtimes(&identities);

    (void)words;
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(processes, describe(&identities[i]));
        nt_identity_free(&identities[i]);
    }
    (s->json ? nt_print_json : print_table)(processes);
    cJSON_Delete(processes);
    free(identities);
    return NT_EXIT_OK;
}

const nt_command nt_ps_command = {
    .name = "ps",
    .summary = "List the .NET processes that you can trace",
    .usage = "[--json]",
    .description =
        "The columns are the process id, the entry assembly, the program and the command line.",
    .examples =
        "# The id of one of them\nntrace ps --json | jq '.[] | select(.name == \"MyService\").pid'",
    .options = nt_json_options,
    .settings_size = sizeof(nt_json_settings),
    .run = run,
};
