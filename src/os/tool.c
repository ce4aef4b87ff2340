#include "ntrace/os/tool.h"

#include "native.h"
#include "ntrace/base/units.h"
#include "ntrace/os/conn.h"
#include "ntrace/os/file.h"
#include "ntrace/os/timer.h"

#define MOST_OUTPUT ((size_t)(16 * NT_KB))

/* A daemon that it started may keep the pipe open, so its end is awaited only this long. */
#define LAST_WORDS (200 * NT_MILLISECOND)

struct nt_tool {
    uv_process_t process;
    nt_conn *pipe; /* NULL once it has ended */
    nt_buf output;
    nt_timer *ending;
    bool exited, succeeded, has_own_group;
    nt_tool_cb *ended;
    void *owner;
};

static void on_ending(void *owner)
{
    nt_tool *tool = owner;

    nt_conn_close(tool->pipe);
    nt_timer_free(tool->ending);
    tool->ended(tool->owner, tool->succeeded, nt_buf_text(&tool->output));
    nt_buf_free(&tool->output);
    nt_handle_free(tool);
}

static void on_output(void *owner, ssize_t count)
{
    nt_tool *tool = owner;

    if (tool->output.length > MOST_OUTPUT)
        nt_buf_consume(&tool->output, tool->output.length - MOST_OUTPUT);
    if (count >= 0)
        return;
    nt_conn_close(tool->pipe);
    tool->pipe = NULL;
    if (tool->exited)
        nt_timer_start(tool->ending, 0);
}

static void on_exited(uv_process_t *process, int64_t exit_code, int signal_number)
{
    nt_tool *tool = NT_OWNER(process, nt_tool, process);

    tool->exited = true;
    tool->succeeded = !exit_code && !signal_number;
    nt_timer_start(tool->ending, tool->pipe ? LAST_WORDS : 0);
}

static int spawn(uv_loop_t *loop, const nt_strings *command, unsigned flags, uv_file output,
                 uv_process_t *process)
{
    uv_stdio_container_t streams[] = {
        {UV_IGNORE}, {UV_INHERIT_FD, .data.fd = output}, {UV_INHERIT_FD, .data.fd = output}};
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = command->items[0],
        .args = command->items,
        .flags = flags | UV_PROCESS_WINDOWS_HIDE,
        .stdio_count = NT_COUNT(streams),
        .stdio = streams,
    };

    return uv_spawn(loop, process, &options);
}

static int start(uv_loop_t *loop, const nt_strings *command, unsigned flags, nt_tool_cb *ended,
                 void *owner, nt_tool **tool)
{
    uv_file ends[2];
    nt_tool *fresh;
    int result = uv_pipe(ends, UV_NONBLOCK_PIPE, 0);

    if (result)
        return result;
    fresh = nt_alloc(1, sizeof(*fresh));
    result = spawn(loop, command, flags, ends[1], &fresh->process);
    nt_file_close(ends[1]);
    if (result) {
        nt_file_close(ends[0]);
        nt_handle_free(fresh);
        return result;
    }
    fresh->pipe = nt_conn_adopt(loop, ends[0]);
    fresh->ending = nt_timer_new(loop, on_ending, fresh);
    fresh->has_own_group = flags & UV_PROCESS_DETACHED;
    fresh->ended = ended;
    fresh->owner = owner;
    nt_conn_read(fresh->pipe, &fresh->output, MOST_OUTPUT, on_output, fresh);
    *tool = fresh;
    return 0;
}

int nt_tool_start(uv_loop_t *loop, const nt_strings *command, nt_tool_cb *ended, void *owner,
                  nt_tool **tool)
{
    return start(loop, command, 0, ended, owner, tool);
}

int nt_tool_start_shell(uv_loop_t *loop, const char *line, nt_tool_cb *ended, void *owner,
                        nt_tool **tool)
{
    nt_strings command = {0};
    unsigned flags = nt_add_shell_command(&command, line);
    int result = start(loop, &command, flags, ended, owner, tool);

    nt_strings_free(&command);
    return result;
}

void nt_tool_kill(nt_tool *tool)
{
    if (!tool || tool->exited)
        return;
    if (tool->has_own_group)
        uv_kill(-tool->process.pid, SIGKILL);
    else
        uv_process_kill(&tool->process, SIGKILL);
}
