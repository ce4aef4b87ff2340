#include "ntrace/inspect/inspector.h"

nt_inspector *nt_inspector_open(uv_pid_t pid, nt_error *error)
{
    nt_fail(error, NT_E_IO, "the memory of process %d cannot be read yet", (int)pid);
    return NULL;
}

void nt_inspector_close(nt_inspector *inspector)
{
    (void)inspector;
}

int nt_inspect(nt_inspector *inspector, nt_inspection *inspection, nt_error *error)
{
    (void)inspector;
    (void)inspection;
    return nt_fail(error, NT_E_IO, "memory cannot be read yet");
}
