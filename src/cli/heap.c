#include <inttypes.h>
#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/export/heap.h"
#include "ntrace/os/file.h"
#include "ntrace/record/heap_snapshot.h"
#include "read/reading.h"
#include "targets.h"
#include "term.h"

#define EXTENSION ".nettrace"

typedef struct {
    nt_targets targets;
    nt_output_form form;
    const char *output;
    uint64_t buffer_mb;
    cJSON *processes; /* so far, with --json */
    size_t tried, shown;
} heap_settings;

static const nt_option options[] = {
    NT_TARGET_OPTIONS,
    {NT_OPT_TEXT, "--output", "-o", "FILE", offsetof(heap_settings, output),
     "Also save the summary as a trace, for `report` and `diff`; a job's further processes get "
     "their ids in the name"},
    {NT_OPT_MEGABYTES, "--buffersize", NULL, "MB", offsetof(heap_settings, buffer_mb),
     "The most memory that the list may take in the process (default: what it has room for, or 256 "
     "through a port, where that is not known)"},
    {NT_OPT_NUMBER, "--number", NULL, "N", offsetof(heap_settings, form.rows),
     "Show this many rows of each list"},
    {NT_OPT_FLAG, "--verbose", "-v", NULL, offsetof(heap_settings, form.verbose),
     "Show full names and whole paths"},
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(heap_settings, form.json),
     "Print everything as JSON"},
    {NT_OPT_END},
};

static void show(heap_settings *s, const nt_heap_summary *heap, const nt_identity *identity)
{
    nt_report_style style = nt_style_for_stdout(&s->form);
    nt_buf text = {0};

    if (s->processes) {
        cJSON *row = nt_json_add_object(s->processes);

        nt_json_set(row, "pid",
                    identity->pid ? cJSON_CreateNumber((double)identity->pid) : cJSON_CreateNull());
        nt_json_set_text(row, "name", identity->name);
        nt_json_set(row, "heap", nt_heap_json(heap));
    } else {
        nt_heap_text(&text, heap, identity->name, identity->pid, &style);
        nt_print("%s%s", s->shown ? "\n" : "", text.data);
    }
    s->shown++;
    nt_buf_free(&text);
}

static int open_output(const heap_settings *s, uint64_t pid, nt_sink *sink, nt_error *error)
{
    size_t stem = strlen(s->output) - (nt_has_suffix(s->output, EXTENSION) ? strlen(EXTENSION) : 0);
    char *path = s->tried > 1
                     ? nt_format("%.*s.%" PRIu64 "%s", (int)stem, s->output, pid, s->output + stem)
                     : nt_strdup(s->output);
    int result = nt_sink_open(sink, path, error);

    free(path);
    return result;
}

static int save(nt_sink *sink, const nt_heap_summary *heap, const nt_identity *identity,
                nt_error *error)
{
    nt_heap_encode(heap, identity, &sink->buf);
    if (nt_sink_commit(sink, error))
        return -1;
    nt_say("wrote %s (%s)", sink->path, nt_show_size(sink->written).text);
    return 0;
}

/* The file is checked first, so that a mistyped path costs the process no pause. */
static int take(heap_settings *s, const char *address, nt_identity identity, nt_error *error)
{
    nt_heap_request request = {address, (uv_pid_t)identity.pid, s->buffer_mb * NT_MB};
    nt_heap_summary heap = {0};
    nt_sink sink = {0};
    int result = s->output ? open_output(s, identity.pid, &sink, error) : 0;

    if (!result) {
        nt_live("%s is paused while it lists its heap", identity.name);
        result = nt_take_heap(&request, &heap, error);
        nt_live_clear();
    }
    if (!result)
        show(s, &heap, &identity);
    if (!result && s->output)
        result = save(&sink, &heap, &identity, error);
    nt_sink_free(&sink);
    nt_heap_summary_free(&heap);
    nt_identity_free(&identity);
    return result;
}

static int take_of_process(void *settings, uv_pid_t pid, nt_error *error)
{
    heap_settings *s = settings;
    char *address = NULL;
    int result = -1;

    s->tried++;
    if (nt_find_by_pid(pid, &address, error) == NT_FOUND)
        result = take(s, address, nt_identity_of(pid), error);
    free(address);
    return result;
}

static int take_at_port(void *settings, const char *address, nt_error *error)
{
    nt_identity identity = {0};

    nt_identify_runtime(&(nt_runtime_info){0}, &identity);
    return take(settings, address, identity, error);
}

static int run(void *settings, const nt_words *words)
{
    static const nt_target_visitor visitor = {take_of_process, take_at_port, .spares_sdk = true};
    heap_settings *s = settings;
    cJSON *json;
    int exit_code;

    if (s->output && strcmp(s->output, "-") == 0)
        return nt_complain_with(NT_EXIT_USAGE, "-o: stdout has the answer, so name a file");
    if (s->form.json && s->form.rows)
        return nt_complain_with(NT_EXIT_USAGE, "--json has every row, so leave out --number");
    json = cJSON_CreateObject();
    nt_json_set_count(json, "schema", 1);
    s->processes = s->form.json ? cJSON_AddArrayToObject(json, "processes") : NULL;
    exit_code = nt_visit_targets(&s->targets, nt_first_operand(words), &visitor);
    if (s->form.json && s->shown)
        nt_print_json(json);
    cJSON_Delete(json);
    return !exit_code && s->shown < s->tried ? NT_EXIT_NO_SESSION : exit_code;
}

const nt_command nt_heap_command = {
    .name = "heap",
    .summary = "Show what fills a process's heap, and who holds it",
    .usage = "SESSION [options]\n-p PID | -n NAME [options]\n--diagnostic-port ADDRESS [options]",
    .description =
        "The live objects that retain most come first, each with the path from the static field, "
        "timer or thread that holds them. Then come your own types, and all types. A SESSION "
        "stands for every .NET process of its job but the SDK's.\n"
        "The process is paused for a full collection, and needs 50 bytes for each object. If its "
        "container is seen to have no room for that, it is left alone. Nothing "
        "that an object contains is shown or saved.",
    .examples = "# See what leaks\nntrace heap -n MyService\n"
                "# See what has grown since\nntrace heap -n MyService -o before.nettrace\n"
                "ntrace heap -n MyService -o after.nettrace\n"
                "ntrace diff before.nettrace after.nettrace",
    .options = options,
    .settings_size = sizeof(heap_settings),
    .most_operands = 1,
    .is_never_guessed = true,
    .run = run,
};
