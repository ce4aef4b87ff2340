/*
 * Another program, run for its effect, such as adb. Not for a process that runs a job, which would
 * reap it.
 */
#ifndef NT_OS_TOOL_H
#define NT_OS_TOOL_H

#include <uv.h>

#include "ntrace/base/text.h"

typedef struct nt_tool nt_tool;

/* `output` is the end of what it wrote to either stream, borrowed. The tool is gone afterwards. */
typedef void nt_tool_cb(void *owner, bool succeeded, const char *output);

/* Returns 0 or a libuv error, UV_ENOENT if there is no such program. It reads no input. */
int nt_tool_start(uv_loop_t *loop, const nt_strings *command, nt_tool_cb *ended, void *owner,
                  nt_tool **tool);

/* The same for a line that `sh` runs, or `cmd` on Windows. Outside Windows a kill ends all of it.
 */
int nt_tool_start_shell(uv_loop_t *loop, const char *line, nt_tool_cb *ended, void *owner,
                        nt_tool **tool);

void nt_tool_kill(nt_tool *tool); /* its callback still follows; takes NULL */

#endif
