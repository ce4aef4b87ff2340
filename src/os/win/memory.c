/* The memory of another process, and what is mapped there. */
#include "ntrace/os/mappings.h"
#include "ntrace/os/process_memory.h"
#include "win.h"

#include <psapi.h>

#define PAGE 4096
#define LONGEST_PATH 32768

#define WRITABLE (PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)
#define RUNNABLE \
    (PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)

/* The handle keeps the process's id from being given to another. */
struct nt_process_memory {
    HANDLE process;
};

HANDLE nt_open_to_read(uv_pid_t pid)
{
    return OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE, FALSE,
                       (DWORD)pid);
}

/* Machines other than x64 run such a process, or ntrace itself, through an emulator. */
static bool is_native_x64(HANDLE process)
{
    typedef BOOL WINAPI query_fn(HANDLE process, USHORT * guest, USHORT * host);
    query_fn *query = (query_fn *)nt_system_function(L"kernel32.dll", "IsWow64Process2");
    USHORT guest, host;
    BOOL is_32_bit = TRUE;

    if (query && query(process, &guest, &host))
        return guest == IMAGE_FILE_MACHINE_UNKNOWN && host == IMAGE_FILE_MACHINE_AMD64;
    return IsWow64Process(process, &is_32_bit) && !is_32_bit;
}

nt_process_memory *nt_process_memory_open(uv_pid_t pid, nt_error *error)
{
    HANDLE process = nt_open_to_read(pid);
    const char *why = process                                 ? "that needs x64"
                      : GetLastError() == ERROR_ACCESS_DENIED ? "run ntrace as its user, or as an "
                                                                "administrator if it is elevated"
                                                              : "it has ended";
    nt_process_memory *memory;

    if (process && is_native_x64(process)) {
        memory = nt_alloc(1, sizeof(*memory));
        memory->process = process;
        return memory;
    }
    if (process)
        CloseHandle(process);
    nt_fail(error, NT_E_NO_SESSION, "cannot read the memory of process %d: %s", (int)pid, why);
    return NULL;
}

void nt_process_memory_close(nt_process_memory *memory)
{
    if (memory)
        CloseHandle(memory->process);
    free(memory);
}

/* A read fails as a whole, so one that fails is tried again at half its size, down to a page. */
size_t nt_process_memory_read(nt_process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0, step = size;

    while (done < size) {
        size_t in_page = PAGE - (address + done) % PAGE;

        step = NT_MIN(NT_MAX(step, in_page), size - done);
        if (ReadProcessMemory(memory->process, nt_far_pointer(address + done), (char *)bytes + done,
                              step, NULL))
            done += step;
        else if (step > in_page)
            step /= 2;
        else
            break;
    }
    return done;
}

bool nt_process_memory_is_current(nt_process_memory *memory)
{
    return WaitForSingleObject(memory->process, 0) == WAIT_TIMEOUT;
}

bool nt_code_outlives_process(void)
{
    return false;
}

static unsigned access_of(const MEMORY_BASIC_INFORMATION *region)
{
    if (region->Protect & (PAGE_NOACCESS | PAGE_GUARD))
        return 0;
    return NT_MAY_READ | (region->Protect & WRITABLE ? NT_MAY_WRITE : 0U) |
           (region->Protect & RUNNABLE ? NT_MAY_RUN : 0U);
}

/* The regions of one allocation share a file. Its path begins with a device, not a drive. */
typedef struct {
    const void *start;
    char *path;
    uint64_t number; /* in place of an inode: of that file at that address */
    wchar_t wide[LONGEST_PATH];
} allocation;

static void enter(allocation *self, HANDLE process, const MEMORY_BASIC_INFORMATION *region)
{
    bool has_file;

    if (self->path && self->start == region->AllocationBase)
        return;
    has_file = region->Type != MEM_PRIVATE &&
               GetMappedFileNameW(process, region->BaseAddress, self->wide, LONGEST_PATH);
    free(self->path);
    self->path = nt_narrow(has_file ? self->wide : L"");
    self->start = region->AllocationBase;
    self->number = has_file ? (uintptr_t)self->start : 0;
    for (const char *c = self->path; *c; c++)
        self->number = self->number * 31 + (uint8_t)*c;
}

/* Those of the allocation that begins at `only`, or with 0 all. */
static void visit_regions(HANDLE process, uint64_t only, unsigned access, nt_mapping_visitor *visit,
                          void *context)
{
    allocation *current = nt_alloc(1, sizeof(*current));
    MEMORY_BASIC_INFORMATION region;

    for (uint64_t at = only; VirtualQueryEx(process, nt_far_pointer(at), &region, sizeof(region));
         at += region.RegionSize) {
        uint64_t base = (uintptr_t)region.AllocationBase;
        nt_mapping mapping = {at, at + region.RegionSize, at - base, .access = access_of(&region)};

        if (only && base != only)
            break;
        if (region.State != MEM_COMMIT || (mapping.access & access) != access)
            continue;
        enter(current, process, &region);
        mapping.path = current->path;
        mapping.inode = current->number;
        visit(context, &mapping);
    }
    free(current->path);
    free(current);
}

void nt_each_mapping(uv_pid_t pid, unsigned access, nt_mapping_visitor *visit, void *context)
{
    HANDLE process = nt_open_to_read(pid);

    if (!process)
        return;
    visit_regions(process, 0, access, visit, context);
    CloseHandle(process);
}

void nt_each_mapping_near(uv_pid_t pid, uint64_t address, nt_mapping_visitor *visit, void *context)
{
    HANDLE process = nt_open_to_read(pid);
    MEMORY_BASIC_INFORMATION region;

    if (!process)
        return;
    if (VirtualQueryEx(process, nt_far_pointer(address), &region, sizeof(region)) &&
        region.State == MEM_COMMIT && access_of(&region) & NT_MAY_RUN)
        visit_regions(process, (uintptr_t)region.AllocationBase, NT_MAY_RUN, visit, context);
    CloseHandle(process);
}
