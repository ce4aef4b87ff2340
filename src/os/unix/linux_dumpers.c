#include "linux_dumpers.h"

#include <fcntl.h>
#include <string.h>

#include "linux_process.h"
#include "ntrace/os/file.h"

enum {
    FORKED_WITHOUT_EXEC = 0x40 /* the kernel's PF_FORKNOEXEC */
};

struct nt_dumpers {
    uv_pid_t pid;
    uint64_t inner_pid;
    int proc, loadavg;
    uv_pid_t *older; /* those from before we began, which have yet to be cleared */
    size_t older_count;
    uint64_t cleared; /* the id of the last newer one that has been */
};

/* "0.20 0.18 0.12 1/80 11206" */
static uint64_t newest_id(const nt_dumpers *self)
{
    nt_page page;
    const char *last = strrchr(nt_page_read(self->loadavg, &page), ' ');

    return last ? strtoull(last, NULL, 10) : 0;
}

nt_dumpers *nt_dumpers_new(uv_pid_t pid)
{
    nt_dumpers *self = nt_alloc(1, sizeof(*self));

    *self = (nt_dumpers){pid, nt_process_inner_pid(pid), open("/proc", O_PATH | O_CLOEXEC),
                         open("/proc/loadavg", O_RDONLY | O_CLOEXEC)};
    self->cleared = newest_id(self);
    self->older_count = nt_list_all_processes(&self->older);
    return self;
}

void nt_dumpers_free(nt_dumpers *dumpers)
{
    nt_file_close(dumpers->proc);
    nt_file_close(dumpers->loadavg);
    free(dumpers->older);
    free(dumpers);
}

bool nt_dumpers_use(const nt_dumpers *dumpers, int descriptor)
{
    return descriptor == dumpers->proc || descriptor == dumpers->loadavg;
}

static bool is_among_arguments(const nt_dumpers *self, uint64_t id)
{
    nt_page page = {""};
    const char *words = nt_page_load(self->proc, id, "cmdline", &page);

    for (size_t at = 0; at < sizeof(page.text); at += strlen(words + at) + 1) {
        uint64_t number = strtoull(words + at, NULL, 10);

        if (number == (uint64_t)self->pid || number == self->inner_pid)
            return true;
    }
    return false;
}

/* The runtime forks first, and a single-file app's child then writes the dump without an exec. */
static bool may_be_dumper(const nt_dumpers *self, uint64_t id)
{
    uint64_t fields[NT_STAT_FIELDS];
    nt_page page;
    char state = nt_parse_stat(nt_page_load(self->proc, id, "stat", &page), fields);
    bool has_the_name = strstr(page.text, " (createdump) ") != NULL;

    if (!state || state == 'Z')
        return false;
    if (fields[NT_STAT_PARENT] == (uint64_t)self->pid)
        return has_the_name ||
               (fields[NT_STAT_FLAGS] & FORKED_WITHOUT_EXEC && fields[NT_STAT_THREADS] == 1);
    return has_the_name && is_among_arguments(self, id);
}

bool nt_has_dumper(nt_dumpers *dumpers)
{
    uint64_t newest;

    for (; dumpers->older_count; dumpers->older_count--)
        if (may_be_dumper(dumpers, (uint64_t)dumpers->older[dumpers->older_count - 1]))
            return true;
    newest = newest_id(dumpers);
    if (newest < dumpers->cleared) /* ids have wrapped around */
        dumpers->cleared = 0;
    for (; dumpers->cleared < newest; dumpers->cleared++)
        if (may_be_dumper(dumpers, dumpers->cleared + 1))
            return true;
    return false;
}
