#include "ntrace/record/hook.h"

#include "ntrace/base/list.h"
#include "ntrace/base/units.h"
#include "ntrace/control/channel.h"
#include "ntrace/os/file.h"
#include "ntrace/os/secrets.h"
#include "ntrace/os/timer.h"
#include "ntrace/os/tool.h"

#define TIMEOUT (300 * NT_SECOND)

enum {
    MOST_QUOTED = 300 /* bytes of the command's last line */
};

typedef struct {
    nt_list link;
    char *path, *kind;
} task;

typedef struct {
    uv_loop_t loop;
    const char *command;
    nt_channel *recorder; /* NULL once that has hung up */
    nt_list tasks;        /* the first is under way */
    nt_tool *tool;
    nt_timer *deadline;
} hook;

static void free_task(task *t)
{
    nt_list_remove(&t->link);
    free(t->path);
    free(t->kind);
    free(t);
}

/* Takes ownership of `problem`, which is NULL if all went well. */
static void finish_task(hook *h, task *t, char *problem)
{
    cJSON *reply = nt_message_new("done");

    nt_json_set_text(reply, "path", t->path);
    if (problem)
        nt_json_set_text(reply, "problem", problem);
    cJSON_AddBoolToObject(reply, "is_gone", !problem && !nt_file_exists(t->path));
    nt_channel_send(h->recorder, reply);
    free(problem);
    free_task(t);
}

static char *explain_failure(const hook *h, const char *output)
{
    nt_strings lines = {0};
    char *masked = nt_masked(nt_own_secrets(), output), *problem;

    nt_strings_split(&lines, masked, '\n');
    if (!nt_timer_is_running(h->deadline))
        problem = nt_format("was killed after %s", nt_show_duration(TIMEOUT).text);
    else if (lines.count)
        problem = nt_format("failed: %.*s", MOST_QUOTED, lines.items[lines.count - 1]);
    else
        problem = nt_strdup("failed, and printed nothing");
    nt_strings_free(&lines);
    free(masked);
    return problem;
}

static void start_next(hook *h);

static void on_ended(void *owner, bool succeeded, const char *output)
{
    hook *h = owner;

    h->tool = NULL;
    finish_task(h, NT_OWNER(h->tasks.next, task, link),
                succeeded ? NULL : explain_failure(h, output));
    nt_timer_stop(h->deadline);
    start_next(h);
}

static void start_task(hook *h, task *t)
{
    int result;

    if (!nt_file_exists(t->path)) {
        finish_task(h, t,
                    nt_strdup("did not run: the file was deleted while it waited for its turn"));
        return;
    }
    uv_os_setenv("NTRACE_FILE", t->path);
    uv_os_setenv("NTRACE_FILE_KIND", t->kind);
    result = nt_tool_start_shell(&h->loop, h->command, on_ended, h, &h->tool);
    if (result)
        finish_task(h, t, nt_format("could not start a shell: %s", uv_strerror(result)));
    else
        nt_timer_start(h->deadline, TIMEOUT);
}

static void start_next(hook *h)
{
    NT_LIST_EACH (link, &h->tasks) {
        if (!h->recorder || h->tool)
            return;
        start_task(h, NT_OWNER(link, task, link));
    }
}

static void on_deadline(void *owner)
{
    nt_tool_kill(((hook *)owner)->tool);
}

static void on_message(void *owner, const cJSON *message)
{
    hook *h = owner;
    task *t;

    if (!message) {
        nt_channel_close(h->recorder);
        h->recorder = NULL;
        nt_tool_kill(h->tool);
        return;
    }
    t = nt_alloc(1, sizeof(*t));
    t->path = nt_strdup(nt_json_text(message, "path"));
    t->kind = nt_strdup(nt_json_text(message, "kind"));
    nt_list_add(&h->tasks, &t->link);
    start_next(h);
}

void nt_hook(const char *command, nt_helper *helper, uv_file recorder)
{
    hook h = {.command = command};

    nt_helper_release(helper);
    uv_loop_init(&h.loop);
    nt_list_init(&h.tasks);
    h.deadline = nt_timer_new(&h.loop, on_deadline, &h);
    h.recorder = nt_channel_open(nt_conn_adopt(&h.loop, recorder), on_message, &h);
    uv_run(&h.loop, UV_RUN_DEFAULT);
    NT_LIST_EACH (link, &h.tasks)
        free_task(NT_OWNER(link, task, link));
    nt_timer_free(h.deadline);
    nt_loop_finish(&h.loop);
}
