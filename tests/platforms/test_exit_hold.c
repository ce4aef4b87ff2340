/* Real processes, held at their exit. */
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unit/unit.h"
#include "ntrace/os/exit_hold.h"

static void return_from_main(void)
{
    execlp("true", "true", NULL);
}

static void exit_within_a_call(void)
{
    volatile char frame[8192] = {0};

    _exit(frame[0]);
}

static bool is_from_main(void (*end)(void))
{
    pid_t pid = fork();
    bool result;
    int status;

    if (!pid && ptrace(PTRACE_TRACEME, 0, 0L, 0L) == 0 && raise(SIGSTOP) == 0)
        end();
    if (!pid)
        _exit(1);
    while (waitpid(pid, &status, 0) == pid && status >> 16 != PTRACE_EVENT_EXIT) {
        assert_true(WIFSTOPPED(status));
        assert_false(nt_exit_is_from_main(pid));
        ptrace(PTRACE_SETOPTIONS, pid, 0L, (long)PTRACE_O_TRACEEXIT);
        ptrace(PTRACE_CONT, pid, 0L, 0L);
    }
    result = nt_exit_is_from_main(pid);
    ptrace(PTRACE_DETACH, pid, 0L, 0L);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
    return result;
}

static void only_a_return_from_main_counts(void **state)
{
    (void)state;
    assert_true(is_from_main(return_from_main));
    assert_false(is_from_main(exit_within_a_call));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_return_from_main_counts)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
