#include "ntrace/os/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "unix.h"

struct nt_helper {
    int *inherited;
    size_t count;
};

static void prepare_helper(const void *connection)
{
    fcntl(*(const int *)connection, F_SETFD, 0);
    nt_reset_signals();
}

/*
 * The intermediate process: its exit takes the helper out of the starter's tree. By then the helper
 * has its program loaded, and no longer needs the file.
 */
_Noreturn static void start_orphan(char **argv, int connection)
{
    pid_t helper;

    setsid();
    helper = nt_spawn(execv, argv, prepare_helper, &connection);
    _exit(helper < 0 ? -helper : 0);
}

static int run_intermediate(char **argv, int connection)
{
    sigset_t before = nt_block_signals();
    pid_t child = fork();
    int result = child < 0 ? -errno : 0, status = 0;

    if (child == 0)
        start_orphan(argv, connection);
    if (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status))
        result = -WEXITSTATUS(status);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

uv_file nt_helper_start(const char *command, const nt_strings *arguments)
{
    nt_strings argv = {0};
    int ends[2], result = nt_add_own_executable(&argv);

    if (!result && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        result = -errno;
    if (result) {
        nt_strings_free(&argv);
        return result;
    }
    nt_strings_add(&argv, command);
    nt_strings_format(&argv, "%d", nt_own_descriptor(ends[1]));
    for (size_t i = 0; i < arguments->count; i++)
        nt_strings_add(&argv, arguments->items[i]);
    nt_own_descriptor(ends[0]);
    result = run_intermediate(argv.items, ends[1]);
    nt_strings_free(&argv);
    close(ends[1]);
    if (result)
        close(ends[0]);
    return result ? result : ends[0];
}

nt_helper *nt_helper_begin(const char *token, uv_file *connection)
{
    nt_helper *helper;
    nt_error ignored;
    uint64_t number;

    if (nt_parse_number(token, INT_MAX, &number, &ignored) ||
        uv_guess_handle((uv_file)number) != UV_NAMED_PIPE)
        return NULL;
    *connection = nt_own_descriptor((int)number);
    helper = nt_alloc(1, sizeof(*helper));
    helper->count = nt_list_inheritable(&helper->inherited);
    return helper;
}

void nt_helper_release(nt_helper *helper)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (nothing < 0)
        nothing = open("/", O_RDONLY | O_CLOEXEC);
    for (int standard = 0; standard <= 2; standard++)
        dup2(nothing, standard);
    close(nothing);
    /* One that is close-on-exec by now has been taken over, or is a new one with that number. */
    for (size_t i = 0; i < helper->count; i++)
        if (fcntl(helper->inherited[i], F_GETFD) == 0)
            close(helper->inherited[i]);
    free(helper->inherited);
    free(helper);
}

void nt_helper_leave_folder(void)
{
    uv_chdir("/");
}

size_t nt_raise_descriptor_limit(void)
{
    struct rlimit limit = {256, 256};
    /* macOS reports no hard limit, yet refuses more than 10240, or silently grants less. */
    const rlim_t tries[] = {1 << 16, 10240};

    getrlimit(RLIMIT_NOFILE, &limit);
    for (size_t i = 0; i < NT_COUNT(tries); i++) {
        struct rlimit raised = {NT_MIN(tries[i], limit.rlim_max), limit.rlim_max};

        if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
            limit = raised;
    }
    return (size_t)NT_MIN((rlim_t)getdtablesize(), tries[0]);
}

bool nt_is_init(void)
{
    return getpid() == 1;
}
