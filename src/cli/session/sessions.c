#include "../term.h"
#include "ntrace/base/units.h"
#include "session.h"

#define ANSWER_TIMEOUT (5 * NT_SECOND)

enum {
    SHOWN_WARNINGS = 10 /* the latest */
};

static cJSON *describe(const cJSON *entry, const cJSON *reply)
{
    cJSON *status = cJSON_IsObject(reply) ? cJSON_Duplicate(reply, true) : cJSON_CreateObject();

    cJSON_DeleteItemFromObject(status, "type");
    if (!nt_message_is(reply, "status")) {
        nt_json_set_text(status, "session", nt_json_text(entry, "session"));
        nt_json_set_text(status, "state", "unresponsive");
        nt_json_set_count(status, "recorder_pid", nt_json_count(entry, "pid"));
        nt_json_set(status, "traces", cJSON_CreateArray());
        nt_json_set(status, "warnings", cJSON_CreateArray());
    }
    nt_summary_check_traces(status);
    return status;
}

static void add_warnings(nt_buf *row, const cJSON *status)
{
    const cJSON *warnings = nt_json_member(status, "warnings");
    int count = cJSON_GetArraySize(warnings), first = NT_MAX(count - SHOWN_WARNINGS, 0);
    uint64_t earlier = nt_json_count(status, "warnings_omitted") + (uint64_t)first;

    if (earlier)
        nt_buf_printf(row, "\n  earlier warnings: %s; --json lists more",
                      nt_show_count(earlier).text);
    for (int i = first; i < count; i++) {
        const char *text = cJSON_GetStringValue(cJSON_GetArrayItem(warnings, i));

        nt_buf_puts(row, "\n  warning: ");
        nt_buf_add_printable(row, text ? text : "");
    }
}

static void print_row(const cJSON *status)
{
    const cJSON *traces = nt_json_member(status, "traces");
    int count = cJSON_GetArraySize(traces);
    char *text = nt_status_text(status);
    nt_buf row = {0};

    nt_buf_printf(&row, "%-12s %-10s %s  ", nt_json_text(status, "session"),
                  nt_json_text(status, "state"), text);
    nt_buf_add_printable(&row, nt_json_text(cJSON_GetArrayItem(traces, count - 1), "path"));
    if (count > 1)
        nt_buf_printf(&row, " and %d more", count - 1);
    add_warnings(&row, status);
    nt_print("%s\n", row.data);
    nt_buf_free(&row);
    free(text);
}

static int run(void *settings, const nt_words *words)
{
    const nt_json_settings *s = settings;
    nt_error error;
    cJSON *entries = nt_session_list(&error), *replies, *sessions;
    const cJSON *item;
    int index = 0;

    (void)words;
    if (!entries)
        return nt_complain(&error);
    replies = nt_session_ask_all(entries, nt_message_new("status"), ANSWER_TIMEOUT);
    sessions = cJSON_CreateArray();
    cJSON_ArrayForEach (item, entries) {
        const cJSON *reply = cJSON_GetArrayItem(replies, index++);

        /* One that ended just now has hung up too. */
        if (nt_message_is(reply, "status") || nt_pipe_has_listener(nt_json_text(item, "address")))
            cJSON_AddItemToArray(sessions, describe(item, reply));
    }
    if (s->json)
        nt_print_json(sessions);
    else if (!sessions->child)
        nt_say("no session is live");
    else
        cJSON_ArrayForEach (item, sessions)
            print_row(item);
    cJSON_Delete(entries);
    cJSON_Delete(replies);
    cJSON_Delete(sessions);
    return NT_EXIT_OK;
}

const nt_command nt_sessions_command = {
    .name = "sessions",
    .summary = "List your live sessions, with their warnings",
    .usage = "[--json]",
    .examples = "# Their names\nntrace sessions --json | jq -r '.[].session'",
    .options = nt_json_options,
    .settings_size = sizeof(nt_json_settings),
    .run = run,
};
