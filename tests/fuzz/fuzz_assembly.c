/* Any bytes as an assembly that a trace names, and as its deps.json. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/metadata/pdb.h"

static void on_type(void *context, const char *type)
{
    (void)context;
    REQUIRE(strlen(type) < 4096);
}

static void on_test(void *context, const nt_test_definition *test)
{
    (void)context;
    REQUIRE(strlen(test->name) <= 1024 && strlen(test->state_machine) <= 1024);
}

static void on_dependency(void *context, const char *path, bool is_project)
{
    (void)is_project;
    REQUIRE(strlen(path) < *(size_t *)context);
}

/* Tests are listed only for the right build, so this takes the id that the file seems to have. */
static void list_tests(const char *path, const uint8_t *data, size_t size)
{
    nt_module module = {.path = path, .pdb_path = ""};

    for (size_t at = 0; at + 4 + NT_PDB_ID_SIZE <= size; at++)
        if (memcmp(data + at, "RSDS", 4) == 0)
            memcpy(module.pdb_id, data + at + 4, NT_PDB_ID_SIZE);
    nt_assembly_tests(&module, on_test, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = fuzz_file(".dll", data, size);
    char *deps = fuzz_file(".deps.json", data, size);
    nt_buf file = {0};
    nt_error error;

    nt_assembly_types(path, on_type, NULL);
    list_tests(path, data, size);
    REQUIRE(!nt_source_line_at(path, 0x06000006, 20, &file, &error) == !file.length);
    REQUIRE(!nt_assembly_throws_before(path, 0x06000006, 5, "System.Exception"));
    nt_assembly_throws_before(path, 0x06000006, 20, "System.Exception");
    nt_buf_free(&file);
    nt_module_dependencies(&(nt_module){.path = path}, on_dependency, &size);
    fuzz_discard(deps);
    fuzz_discard(path);
    return 0;
}
