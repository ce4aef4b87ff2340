#include "session.h"

#include "../term.h"
#include "ntrace/os/timer.h"

#define RETURN_TIMEOUT (NT_REGISTRY_WATCH_PERIOD * 3 / 2)

const nt_option nt_json_options[] = {
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(nt_json_settings, json),
     "Print the result as JSON"},
    {NT_OPT_END},
};

cJSON *nt_session_list(nt_error *error)
{
    char *folder = nt_registry_open(error);
    nt_strings died = {0};
    cJSON *entries = folder ? nt_registry_list(folder, &died) : NULL;

    for (size_t i = 0; i < died.count; i++)
        nt_warn(NT_RECORDER_DIED, died.items[i]);
    nt_strings_free(&died);
    free(folder);
    return entries;
}

/* A new state folder may stand where one was just deleted, whose sessions have yet to return. */
static bool is_new(const char *folder)
{
    uint64_t birth = nt_registry_birth(folder);
    uv_timeval64_t now;

    uv_gettimeofday(&now);
    return !birth ||
           (uint64_t)now.tv_sec * NT_SECOND + (uint64_t)now.tv_usec * 1000 < birth + RETURN_TIMEOUT;
}

void nt_session_await_return(const char *name)
{
    nt_error ignored;
    char *folder = nt_registry_open(&ignored);
    uint64_t deadline = uv_hrtime() + RETURN_TIMEOUT;

    while (folder && is_new(folder) && !nt_registry_has(folder, name) && uv_hrtime() < deadline)
        uv_sleep(20);
    free(folder);
}

static cJSON *find_only_session(nt_error *error)
{
    cJSON *entries = nt_session_list(error), *entry = NULL;
    nt_buf names = {0};

    cJSON_ArrayForEach (entry, entries)
        nt_buf_printf(&names, " %s", nt_json_text(entry, "session"));
    if (cJSON_GetArraySize(entries) == 1)
        entry = cJSON_DetachItemFromArray(entries, 0);
    else if (names.length)
        nt_fail(error, NT_E_USAGE, "several sessions are live, so name one of:%s", names.data);
    else if (entries)
        nt_fail(error, NT_E_NO_SESSION, "no session is live; one that has ended goes by its name");
    nt_buf_free(&names);
    cJSON_Delete(entries);
    return entry;
}

cJSON *nt_session_find(const char *name, nt_error *error)
{
    char *folder;
    cJSON *entry;

    if (name && nt_registry_check_name(name, error))
        return NULL;
    nt_session_await_return(name);
    if (!name)
        return find_only_session(error);
    if (!(folder = nt_registry_open(error)))
        return NULL;
    entry = nt_registry_find(folder, name, error);
    free(folder);
    return entry;
}

static int fail_as_stopped(const cJSON *entry, nt_error *error)
{
    return nt_fail(error, NT_E_NO_SESSION, "session '%s' has stopped",
                   nt_json_text(entry, "session"));
}

cJSON *nt_session_find_live(const char *name, nt_error *error)
{
    cJSON *entry = nt_session_find(name, error);

    if (!nt_entry_is_final(entry))
        return entry;
    fail_as_stopped(entry, error);
    cJSON_Delete(entry);
    return NULL;
}

typedef struct {
    nt_channel *channel;
    nt_timer *timeout;
    cJSON *reply;
} call;

static void on_reply(void *owner, const cJSON *message)
{
    call *c = owner;

    c->reply = message ? cJSON_Duplicate(message, true) : cJSON_CreateNull();
    nt_channel_close(c->channel);
    nt_timer_free(c->timeout);
}

static void on_timeout(void *owner)
{
    on_reply(owner, NULL);
}

cJSON *nt_session_ask_all(const cJSON *entries, cJSON *request, uint64_t timeout)
{
    size_t count = 0;
    call *calls = nt_alloc((size_t)cJSON_GetArraySize(entries), sizeof(*calls));
    cJSON *replies = cJSON_CreateArray();
    const cJSON *entry;
    uv_loop_t loop;

    uv_loop_init(&loop);
    cJSON_ArrayForEach (entry, entries) {
        call *c = &calls[count++];

        c->channel = nt_channel_call(&loop, nt_json_text(entry, "address"),
                                     cJSON_Duplicate(request, true), on_reply, c);
        c->timeout = nt_timer_new(&loop, on_timeout, c);
        if (timeout)
            nt_timer_start(c->timeout, timeout);
    }
    nt_loop_finish(&loop);
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(replies, calls[i].reply);
    cJSON_Delete(request);
    free(calls);
    return replies;
}

cJSON *nt_session_ask(const char *name, cJSON *request, int *exit_code)
{
    cJSON *entries = cJSON_CreateArray(), *replies, *reply;
    nt_error error;

    cJSON_AddItemToArray(entries, nt_session_find_live(name, &error));
    replies = nt_session_ask_all(entries, request, 0);
    reply = cJSON_DetachItemFromArray(replies, 0);
    if (cJSON_IsNull(reply))
        fail_as_stopped(entries->child, &error);
    if (nt_message_is(reply, "error"))
        *exit_code = nt_complain_with((int)nt_json_count(reply, "exit_code"), "%s",
                                      nt_json_text(reply, "text"));
    else
        *exit_code = cJSON_IsObject(reply) ? NT_EXIT_OK : nt_complain(&error);
    cJSON_Delete(entries);
    cJSON_Delete(replies);
    if (!*exit_code)
        return reply;
    cJSON_Delete(reply);
    return NULL;
}

/* A recorder that hung up has ended in the meantime, and left its outcome behind, or has died. */
static cJSON *outcome_of(const cJSON *entry, const cJSON *reply, nt_error *error)
{
    if (nt_message_is(reply, "outcome"))
        return cJSON_Duplicate(nt_json_member(reply, "entry"), true);
    if (!nt_message_is(reply, "error"))
        return nt_session_find(nt_json_text(entry, "session"), error);
    nt_fail(error, NT_E_NO_SESSION, "%s", nt_json_text(reply, "text"));
    return NULL;
}

int nt_session_await(cJSON *entries, cJSON *request, bool (*is_done)(const cJSON *entry),
                     nt_error *error)
{
    cJSON *pending = cJSON_CreateArray(), *replies;
    const cJSON *entry, *reply;
    int result = 0;

    for (int i = cJSON_GetArraySize(entries); i--;)
        if (!is_done(cJSON_GetArrayItem(entries, i)))
            cJSON_InsertItemInArray(pending, 0, cJSON_DetachItemFromArray(entries, i));
    replies = nt_session_ask_all(pending, request, 0);
    reply = replies->child;
    cJSON_ArrayForEach (entry, pending) {
        cJSON *outcome = outcome_of(entry, reply, error);

        if (is_done(outcome)) {
            cJSON_AddItemToArray(entries, outcome);
        } else {
            result = outcome ? nt_fail(error, NT_E_NO_SESSION, NT_RECORDER_DIED,
                                       nt_json_text(entry, "session"))
                             : -1;
            cJSON_Delete(outcome);
        }
        reply = reply->next;
    }
    cJSON_Delete(pending);
    cJSON_Delete(replies);
    return result;
}

void nt_recheck_entry(cJSON *entry)
{
    if (!nt_summary_check_traces(cJSON_GetObjectItemCaseSensitive(entry, "summary")) ||
        !nt_json_is_true(entry, "strict"))
        return;
    nt_json_set_count(entry, NT_TRACES_EXIT_CODE, NT_EXIT_TRACE);
    if (nt_json_member(entry, "exit_code") && !nt_json_count(entry, "exit_code"))
        nt_json_set_count(entry, "exit_code", NT_EXIT_TRACE);
}
