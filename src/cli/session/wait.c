#include "../term.h"
#include "session.h"

static int run(void *settings, const nt_words *words)
{
    const nt_json_settings *s = settings;
    cJSON *entries = cJSON_CreateArray();
    nt_error error;
    int exit_code;

    if (!cJSON_AddItemToArray(entries, nt_session_find(nt_first_operand(words), &error)) ||
        nt_session_await(entries, nt_message_new("wait"), nt_entry_has_ended, &error)) {
        exit_code = nt_complain(&error);
    } else {
        const cJSON *summary = nt_json_member(entries->child, "summary");

        nt_recheck_entry(entries->child);
        nt_say_warnings(summary);
        nt_say_summary(summary);
        nt_say_verdict(entries->child);
        if (s->json)
            nt_print_json(summary);
        exit_code = (int)(uint32_t)nt_json_count(entries->child, "exit_code");
    }
    cJSON_Delete(entries);
    return exit_code;
}

const nt_command nt_wait_command = {
    .name = "wait",
    .summary = "Wait for a session to end, and exit as `collect` would have",
    .usage = "[SESSION] [--json]",
    .examples =
        "# Stop by a file, then wait until the traces can be used\n"
        "ntrace collect --detach --session ci --stop-on-file\ntouch ntrace.stop\nntrace wait ci",
    .options = nt_json_options,
    .settings_size = sizeof(nt_json_settings),
    .most_operands = 1,
    .run = run,
};
