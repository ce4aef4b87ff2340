#include "../term.h"
#include "session.h"

typedef struct {
    bool all, json;
    const char *event;
} stop_settings;

static const nt_option options[] = {
    {NT_OPT_FLAG, "--all", NULL, NULL, offsetof(stop_settings, all), "Stop every live session"},
    {NT_OPT_TEXT, "--event", NULL, "NAME", offsetof(stop_settings, event),
     "Stop every session that has --stop-on-event NAME"},
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(stop_settings, json),
     "Print the summary as JSON; with --all or --event, an array of them"},
    {NT_OPT_END},
};

static cJSON *choose(const stop_settings *s, const char *name, nt_error *error)
{
    cJSON *entries, *entry;

    if (!s->all && !s->event) {
        entry = nt_session_find(name, error);
        entries = entry ? cJSON_CreateArray() : NULL;
        cJSON_AddItemToArray(entries, entry);
        return entries;
    }
    nt_session_await_return(NULL);
    entries = nt_session_list(error);
    for (int i = cJSON_GetArraySize(entries); s->event && i--;)
        if (!nt_same_word(nt_json_text(cJSON_GetArrayItem(entries, i), "event"), s->event))
            cJSON_DeleteItemFromArray(entries, i);
    if (!s->event || !entries || entries->child)
        return entries;
    nt_fail(error, NT_E_NO_SESSION, "no live session waits on the event '%s'", s->event);
    cJSON_Delete(entries);
    return NULL;
}

/* Returns the worst exit code. */
static int report(const stop_settings *s, cJSON *entries)
{
    cJSON *summaries = cJSON_CreateArray();
    int exit_code = NT_EXIT_OK;
    cJSON *entry;

    cJSON_ArrayForEach (entry, entries) {
        const cJSON *summary = nt_json_member(entry, "summary");

        nt_recheck_entry(entry);
        nt_say("session %s has stopped", nt_json_text(entry, "session"));
        nt_say_warnings(summary);
        nt_say_summary(summary);
        cJSON_AddItemToArray(summaries, cJSON_Duplicate(summary, true));
        exit_code = NT_MAX(exit_code, (int)nt_json_count(entry, NT_TRACES_EXIT_CODE));
    }
    if (s->json && (s->all || s->event || summaries->child))
        nt_print_json(s->all || s->event ? summaries : summaries->child);
    cJSON_Delete(summaries);
    return exit_code;
}

static int run(void *settings, const nt_words *words)
{
    const stop_settings *s = settings;
    const char *name = nt_first_operand(words);
    cJSON *entries, *request;
    nt_error error;
    int exit_code;
    bool failed;

    if ((name != NULL) + s->all + (s->event != NULL) > 1)
        return nt_complain_with(NT_EXIT_USAGE, "give one of a session's name, --all and --event");
    entries = choose(s, name, &error);
    if (!entries)
        return nt_complain(&error);
    if (!entries->child)
        nt_say("no session is live");
    request = nt_message_new("stop");
    nt_json_set_text(request, "reason", s->event ? "named-event" : "command");
    failed = nt_session_await(entries, request, nt_entry_is_final, &error) != 0;
    exit_code = report(s, entries);
    cJSON_Delete(entries);
    return failed ? nt_complain(&error) : exit_code;
}

const nt_command nt_stop_command = {
    .name = "stop",
    .summary = "Stop a session, and return when its files are final",
    .usage = "[SESSION | --all | --event NAME] [--json]",
    .description = "With one live session the name is optional. A launched command keeps running. "
                   "Stopping a session that has ended succeeds, and gives its summary again.",
    .examples = "# List the files that are ready to upload\nntrace stop build --json | jq -r "
                "'.traces[].path'",
    .options = options,
    .settings_size = sizeof(stop_settings),
    .most_operands = 1,
    .is_never_guessed = true,
    .run = run,
};
