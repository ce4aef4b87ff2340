#include "facts.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"
#include "ntrace/os/file.h"

/* Replaces `fact` unless the text is empty, and leaves the text empty. */
static void set_fact(char **fact, nt_buf *text)
{
    if (text->length) {
        free(*fact);
        *fact = nt_buf_detach(text);
    }
    nt_buf_free(text);
}

static void add_process(nt_process *facts, const nt_event *event)
{
    nt_process_event process = nt_read_process_event(event);
    nt_buf text = {0};

    nt_utf16_text(process.command_line, &text);
    set_fact(&facts->command, &text);
    nt_utf16_text(process.os, &text);
    if (text.length && process.architecture.count) {
        nt_buf_putc(&text, ' ');
        nt_buf_add_from_utf16(&text, process.architecture.units, process.architecture.count);
    }
    set_fact(&facts->platform, &text);
}

/* The folder of a shared runtime has its version, which .NET Core 3.1 misstates in the event. */
static void add_runtime(nt_process *facts, const nt_event *event)
{
    static const char shared[] = "Microsoft.NETCore.App";
    nt_runtime_event runtime = nt_read_runtime_event(event);
    nt_buf path = {0}, text = {0};
    const char *folder = strstr(nt_utf16_text(runtime.path, &path), shared);

    if (folder && strspn(folder + strlen(shared), "/\\") == 1)
        nt_buf_add(&text, folder + sizeof(shared), strcspn(folder + sizeof(shared), "/\\"));
    else if (runtime.major >= 5)
        nt_buf_printf(&text, "%u.%u", (unsigned)runtime.major, (unsigned)runtime.minor);
    set_fact(&facts->runtime, &text);
    nt_buf_free(&path);
}

static void add_to_log(nt_process_log *log, const nt_event *event)
{
    nt_job_process news = nt_read_job_process(event);

    nt_process_log_add(log, &news);
    nt_job_process_free(&news);
}

void nt_process_facts_add(nt_process *process, nt_process_log *log, const nt_event *event)
{
    if (event->type->kind == NT_EVENT_PROCESS_INFO)
        add_process(process, event);
    else if (event->type->kind == NT_EVENT_RUNTIME_INFO)
        add_runtime(process, event);
    else if (event->type->kind == NT_EVENT_PROCESS)
        add_to_log(log, event);
}

void nt_process_facts_close(nt_process *process, const nt_process_log *log, const char *path)
{
    const nt_job_process *own = nt_process_log_own(log);
    const char *file = nt_path_name(path);
    nt_buf valid = {0};

    /* The recorder saw the whole command line, even of a process that was killed. */
    if (own && *own->command && !process->command)
        process->command = nt_strdup(own->command);
    if (own)
        process->name = nt_name_of_command(own->command);
    if (!process->name && process->command)
        process->name = nt_name_of_command(process->command);
    if (!process->name && own && *own->name)
        process->name = nt_strdup(own->name);
    if (process->name)
        return;
    nt_buf_add_valid_utf8(&valid, file, strlen(file));
    process->name = nt_buf_detach(&valid);
}

static void set_text(char **field, nt_utf16 units)
{
    nt_buf text = {0};

    nt_utf16_text(units, &text);
    free(*field);
    *field = nt_buf_detach(&text);
}

void nt_recorder_facts_add(nt_analysis *analysis, const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_event_kind kind = event->type->kind;

    if (kind == NT_EVENT_SEAL && nt_seal_reason(event).count) {
        set_text(&analysis->seal_reason, nt_seal_reason(event));
    } else if (kind == NT_EVENT_RECORDING) {
        set_text(&analysis->recorded, nt_take_utf16(&payload));
    } else if (kind == NT_EVENT_AOT_PROGRAM) {
        nt_take(&payload, 16); /* where its code is */
        set_text(&analysis->aot_program, nt_take_utf16(&payload));
    } else if (kind == NT_EVENT_TRIGGER) {
        analysis->trigger.from = nt_take_u64(&payload);
        analysis->trigger.fired = nt_take_u64(&payload);
        set_text(&analysis->trigger.condition, nt_take_utf16(&payload));
        set_text(&analysis->trigger.what, nt_take_utf16(&payload));
    }
}

bool nt_was_not_recording(const nt_analysis *analysis, const char *name)
{
    nt_strings names = {0};
    bool is_absent = analysis->recorded != NULL;

    nt_strings_split(&names, is_absent ? analysis->recorded : "", ',');
    for (size_t i = 0; i < names.count; i++)
        is_absent &= strcmp(names.items[i], name) != 0;
    nt_strings_free(&names);
    return is_absent;
}

bool nt_was_recording(const nt_analysis *analysis, const char *name)
{
    return analysis->recorded && !nt_was_not_recording(analysis, name);
}
