#include "ntrace/native/aot.h"

#include <string.h>

#include "library.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"

#define MANAGED_CODE "__managedcode"

typedef struct {
    uv_pid_t pid;
    char *executable;
    nt_aot_program program;
} program_search;

static void try_mapping(void *context, const nt_mapping *mapping)
{
    program_search *search = context;
    uint64_t shift;
    nt_range code;
    nt_elf *elf;

    if (search->program.path || strcmp(mapping->path, search->executable) != 0)
        return;
    elf = nt_open_mapped_code(search->pid, mapping, &shift);
    code = elf ? nt_elf_section(elf, MANAGED_CODE) : (nt_range){0};
    if (code.size)
        search->program =
            (nt_aot_program){code.start + shift, code.size,
                             nt_strndup(mapping->path, nt_mapped_path_length(mapping->path)),
                             nt_strdup(nt_elf_build_id(elf))};
    nt_elf_free(elf);
}

nt_aot_program nt_aot_program_of(uv_pid_t pid)
{
    program_search search = {pid, nt_process_executable(pid)};

    if (search.executable && strcmp(nt_path_name(search.executable), "dotnet") != 0)
        nt_each_mapping(pid, NT_MAY_RUN, try_mapping, &search);
    free(search.executable);
    return search.program;
}

void nt_aot_program_free(nt_aot_program *program)
{
    free(program->path);
    free(program->build_id);
    *program = (nt_aot_program){0};
}

bool nt_aot_visit_methods(const nt_aot_program *program, const char *path,
                          const uint64_t *addresses, size_t count, nt_aot_visitor *visit,
                          void *context)
{
    uv_file file = nt_file_open(path, UV_FS_O_RDONLY | UV_FS_O_NONBLOCK);
    nt_elf *elf = file < 0 ? NULL : nt_elf_open(file);
    nt_range code = elf ? nt_elf_section(elf, MANAGED_CODE) : (nt_range){0}, method = {0};
    uint64_t shift = program->start - code.start;
    nt_buf symbol = {0};
    bool has_any = false;

    if (!code.size || code.size != program->size ||
        strcmp(nt_elf_build_id(elf), program->build_id) != 0)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = addresses[i] - shift;

        if (address - code.start >= code.size || address - method.start < method.size)
            continue;
        nt_buf_resize(&symbol, 0);
        if (nt_elf_symbol(elf, address, &method, &symbol)) {
            visit(context, method.start + shift, (uint32_t)method.size, symbol.data);
            has_any = true;
        }
    }
    nt_buf_free(&symbol);
    nt_elf_free(elf);
    return has_any;
}
