#include "ntrace/os/process_io.h"

#include <inttypes.h>
#include <string.h>

#include "../native_threads.h"
#include "linux_process.h"

static bool read_io(uv_pid_t pid, const char *name, nt_io *io)
{
    nt_buf text = {0};
    bool found = !nt_proc_load(pid, name, &text) && strstr(nt_buf_text(&text), "wchar:");

    if (found)
        *io = (nt_io){nt_number_after(text.data, "rchar:"), nt_number_after(text.data, "wchar:")};
    nt_buf_free(&text);
    return found;
}

bool nt_process_io(uv_pid_t pid, nt_io *io)
{
    return read_io(pid, "io", io);
}

void nt_read_thread_io(uv_pid_t pid, uint64_t id, nt_io *io)
{
    char *name = nt_format("task/%" PRIu64 "/io", id);

    read_io(pid, name, io);
    free(name);
}
