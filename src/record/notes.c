/* What the user is told while a session runs: notes, warnings and its status. */
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/record/outcome.h"
#include "ntrace/record/service.h"

enum {
    MOST_WARNINGS = 50
};

NT_PRINTF(3, 0)
static void announce(nt_recorder *recorder, const char *type, const char *format, va_list args)
{
    bool is_warning = strcmp(type, "warning") == 0;
    cJSON *message;
    nt_buf text = {0}, line = {0};

    if (is_warning && cJSON_GetArraySize(recorder->warnings) >= MOST_WARNINGS)
        return;
    nt_buf_vprintf(&text, format, args);
    if (is_warning)
        cJSON_AddItemToArray(recorder->warnings, cJSON_CreateString(text.data));
    if (recorder->log >= 0 && !recorder->config->command) {
        nt_buf_printf(&line, "ntrace: %s", is_warning ? "warning: " : "");
        nt_buf_add_printable(&line, text.data);
        nt_buf_putc(&line, '\n');
        nt_file_write(recorder->log, line.data, line.length, NT_HERE);
    }
    message = nt_message_new(type);
    nt_json_set_text(message, "text", text.data);
    nt_service_tell_front(recorder->service, message);
    nt_buf_free(&text);
    nt_buf_free(&line);
}

void nt_note(nt_recorder *recorder, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    announce(recorder, "note", format, args);
    va_end(args);
}

void nt_warning(nt_recorder *recorder, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    announce(recorder, "warning", format, args);
    va_end(args);
}

static const char *state_name(const nt_recorder *recorder)
{
    if (recorder->phase != NT_PHASE_RECORDING)
        return recorder->phase == NT_PHASE_STOPPING ? "stopping" : "stopped";
    return recorder->started_at && !nt_list_empty(&recorder->captures) ? "recording" : "waiting";
}

cJSON *nt_status_new(const nt_recorder *recorder)
{
    cJSON *status = nt_message_new("status"), *traces = cJSON_Duplicate(recorder->traces, true);
    uint64_t events = recorder->events, rundown = 0, live = 0;

    NT_LIST_EACH (link, &recorder->captures) {
        const nt_capture *capture = NT_OWNER(link, nt_capture, link);
        const nt_tally *tally = nt_flow_file_tally(capture->flow);

        if (!capture->part)
            continue;
        cJSON_AddItemToArray(
            traces, nt_describe_trace(&capture->identity, capture->part->path, "recording", tally));
        events += tally->events;
        rundown += nt_flow_session_tally(capture->flow)->rundown_events;
        live++;
    }
    nt_json_set_text(status, "session", nt_json_text(recorder->entry, "session"));
    nt_json_set_text(status, "state", state_name(recorder));
    nt_json_set_count(status, "recorder_pid", (uint64_t)uv_os_getpid());
    nt_json_set_count(status, "elapsed_ms",
                      recorder->started_at ? (uv_hrtime() - recorder->started_at) / NT_MILLISECOND
                                           : 0);
    nt_json_set_count(status, "processes", live);
    nt_json_set_count(status, "bytes", recorder->bytes);
    nt_json_set_count(status, "events", events);
    nt_json_set_count(status, "rundown_events", rundown);
    nt_json_set(status, "traces", traces);
    return status;
}
