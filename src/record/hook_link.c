#include "hook_link.h"

#include "ntrace/control/channel.h"
#include "ntrace/os/helper.h"

struct nt_hook_link {
    nt_outcome *outcome;
    nt_callback *changed;
    void *owner;
    nt_channel *helper; /* NULL once it is closed */
    nt_timer *deadline; /* of the close */
    size_t due;         /* files that the helper has not answered for */
};

static void hang_up(nt_hook_link *link)
{
    nt_channel_close(link->helper);
    nt_timer_free(link->deadline);
    link->helper = NULL;
    link->deadline = NULL;
}

void nt_hook_link_give_up(nt_hook_link *link)
{
    if (!link || !link->helper)
        return;
    if (link->due)
        nt_warning(link->outcome->messages,
                   "--after-each was killed before it was done with the last %zu of the files",
                   link->due);
    hang_up(link);
    link->changed(link->owner);
}

static void on_deadline(void *owner)
{
    nt_hook_link_give_up(owner);
}

static void on_message(void *owner, const cJSON *message)
{
    nt_hook_link *link = owner;
    const char *path = nt_json_text(message, "path"), *problem = nt_json_text(message, "problem");

    link->changed(link->owner);
    if (!message) {
        nt_warning(link->outcome->messages, "--after-each runs no more: its helper was killed");
        hang_up(link);
        return;
    }
    link->due--;
    if (*problem)
        nt_warning(link->outcome->messages, "--after-each, for %s, %s", path, problem);
    if (nt_json_is_true(message, "is_gone"))
        nt_outcome_note_moved(link->outcome, path);
}

int nt_hook_link_open(uv_loop_t *loop, nt_outcome *outcome, nt_callback *changed, void *owner,
                      nt_hook_link **link, nt_error *error)
{
    nt_strings arguments = {0};
    uv_file connection;

    nt_strings_add(&arguments, "--");
    nt_strings_add(&arguments, outcome->config->after_each);
    connection = nt_helper_start("hook", &arguments);
    nt_strings_free(&arguments);
    if (connection < 0)
        return nt_fail(error, NT_E_NO_SESSION, "--after-each: cannot start its helper: %s",
                       uv_strerror(connection));
    *link = nt_alloc(1, sizeof(**link));
    **link = (nt_hook_link){outcome, changed, owner,
                            nt_channel_open(nt_conn_adopt(loop, connection), on_message, *link),
                            nt_timer_new(loop, on_deadline, *link)};
    return 0;
}

void nt_hook_link_free(nt_hook_link *link)
{
    free(link);
}

void nt_hook_link_add(nt_hook_link *link, const char *path, const char *kind)
{
    cJSON *message;

    if (!link || !link->helper)
        return;
    message = nt_message_new("file");
    nt_json_set_text(message, "path", path);
    nt_json_set_text(message, "kind", kind);
    nt_channel_send(link->helper, message);
    link->due++;
}

bool nt_hook_link_close(nt_hook_link *link)
{
    if (!link || !link->helper)
        return true;
    if (!link->due)
        hang_up(link);
    else if (!nt_timer_is_running(link->deadline))
        nt_timer_start(link->deadline, link->outcome->config->stop_timeout);
    return !link->helper;
}
