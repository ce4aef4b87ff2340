#include "ntrace/cli/command.h"
#include "ntrace/nettrace/name_coverage.h"
#include "ntrace/os/file.h"
#include "unit.h"

static int repair(const char *path)
{
    nt_strings arguments = {0};
    int exit_code;

    nt_strings_add(&arguments, "repair");
    nt_strings_add(&arguments, path);
    exit_code = nt_dispatch(&arguments);
    nt_strings_free(&arguments);
    return exit_code;
}

static void an_empty_file_is_closed_in_a_folder_but_refused_by_name(void **state)
{
    char *folder = nt_path_temporary("."), *path = nt_path_join(folder, "t.0005.nettrace");
    uv_fs_t request;
    nt_name_coverage coverage;
    nt_error error;

    (void)state;
    assert_int_equal(nt_folder_make(folder), 0);
    assert_int_equal(nt_file_replace(path, "", 0), 0);
    assert_int_equal(repair(path), NT_EXIT_USAGE);
    assert_int_equal(repair(folder), NT_EXIT_OK);
    assert_int_equal(nt_measure_name_coverage(path, NULL, &coverage, &error), 0);
    assert_int_equal(nt_tally_status(&coverage.reading.tally, false), NT_RECOVERED);
    nt_file_remove(path);
    uv_fs_rmdir(NULL, &request, folder, NULL);
    uv_fs_req_cleanup(&request);
    free(path);
    free(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_file_is_closed_in_a_folder_but_refused_by_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
