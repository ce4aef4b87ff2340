/* Stops of another process's thread. This program is also that other process, and its helper. */
#include "../unit/unit.h"

#include "../../src/os/win/stops.h"
#include "ntrace/os/process.h"
#include "ntrace/os/resumer.h"

#define DIED_IN_A_STOP 77
#define PATIENCE_MS 60000

static void die(void *thread)
{
    uint64_t registers[NT_REGISTER_COUNT];

    nt_read_registers(thread, registers); /* by when it has really stopped */
    TerminateProcess(GetCurrentProcess(), DIED_IN_A_STOP);
}

static DWORD WINAPI await(void *event)
{
    return WaitForSingleObject(event, INFINITE);
}

static void a_thread_goes_on_if_its_stopper_is_killed(void **unused)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    DWORD id, code;
    HANDLE thread = CreateThread(NULL, 0, await, event, 0, &id);
    char *program = nt_process_executable(uv_os_getpid());
    char *line = nt_format("stopper stop %d %lu", uv_os_getpid(), id);
    PROCESS_INFORMATION stopper;

    (void)unused;
    assert_int_equal(nt_spawn(&(nt_spawn_options){program, line}, &stopper), 0);
    WaitForSingleObject(stopper.hProcess, INFINITE);
    GetExitCodeProcess(stopper.hProcess, &code);
    assert_int_equal(code, DIED_IN_A_STOP);
    SetEvent(event);
    assert_int_equal(WaitForSingleObject(thread, PATIENCE_MS), WAIT_OBJECT_0);
    free(program);
    free(line);
}

static void a_thread_that_was_left_suspended_can_be_resumed(void **unused)
{
    HANDLE event = CreateEventW(NULL, TRUE, TRUE, NULL);
    HANDLE thread = CreateThread(NULL, 0, await, event, CREATE_SUSPENDED, NULL);

    (void)unused;
    assert_true(nt_is_suspended(thread));
    nt_resume_threads(uv_os_getpid());
    assert_int_equal(WaitForSingleObject(thread, PATIENCE_MS), WAIT_OBJECT_0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_goes_on_if_its_stopper_is_killed),
        cmocka_unit_test(a_thread_that_was_left_suspended_can_be_resumed),
    };

    if (argc == 4 && strcmp(argv[1], "stop") == 0) {
        HANDLE thread = nt_open_thread(strtol(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));

        return nt_while_stopped(thread, die, thread);
    }
    if (argc == 4) {
        uv_file starter;
        nt_helper *helper = nt_helper_begin(argv[2], &starter);

        nt_resumer(argv[3], helper, starter);
        return 0;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
