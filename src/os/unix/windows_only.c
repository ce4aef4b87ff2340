/* What only Windows needs. */
#include "ntrace/os/descriptors.h"
#include "ntrace/os/mappings.h"
#include "ntrace/os/resumer.h"
#include "ntrace/os/thread_states.h"

nt_standard_descriptors nt_standard_descriptors_of(uv_pid_t pid)
{
    (void)pid;
    return (nt_standard_descriptors){{0, 1, 2}};
}

char *nt_name_of_pipe(uv_pid_t pid, int number)
{
    (void)pid, (void)number;
    return NULL;
}

nt_waitable nt_waitable_of(uv_pid_t pid, int number)
{
    (void)pid, (void)number;
    return (nt_waitable){0};
}

void nt_each_mapping_near(uv_pid_t pid, uint64_t address, nt_mapping_visitor *visit, void *context)
{
    (void)pid, (void)address, (void)visit, (void)context;
}

void nt_resume_threads(uv_pid_t pid)
{
    (void)pid;
}

void nt_resumer(const char *list, nt_helper *helper, uv_file starter)
{
    (void)list, (void)starter;
    nt_helper_release(helper);
}
