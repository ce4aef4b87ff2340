#include "ntrace/os/signals.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/helper.h"
#include "ntrace/os/timer.h"

static const struct {
    const char *name;
    int number;
    nt_signal_kind kind;
} known[] = {
    {"INT", SIGINT, NT_SIGNAL_STOP},    {"QUIT", SIGQUIT, NT_SIGNAL_STOP},
    {"TERM", SIGTERM, NT_SIGNAL_STOP},  {"HUP", SIGHUP, NT_SIGNAL_STOP},
    {"TSTP", SIGTSTP, NT_SIGNAL_PAUSE}, {"WINCH", SIGWINCH, NT_SIGNAL_PASS},
    {"USR1", SIGUSR1, NT_SIGNAL_PASS},  {"USR2", SIGUSR2, NT_SIGNAL_PASS},
    {"ALRM", SIGALRM, NT_SIGNAL_PASS},  {"VTALRM", SIGVTALRM, NT_SIGNAL_PASS},
    {"URG", SIGURG, NT_SIGNAL_PASS},
};

struct nt_signals {
    uv_signal_t *handles[NT_COUNT(known) + 2];
    size_t count;
    int mark;
    nt_signal_cb *callback;
    void *owner;
};

/* Its place in `known`, or the table's length. */
static size_t find(int number)
{
    size_t i = 0;

    while (i < NT_COUNT(known) && known[i].number != number)
        i++;
    return i;
}

static void on_signal(uv_signal_t *handle, int number)
{
    nt_signals *signals = handle->data;

    if (number == SIGCHLD)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    else if (number == signals->mark)
        signals->callback(signals->owner, NT_SIGNAL_MARK, number);
    else
        signals->callback(signals->owner, known[find(number)].kind, number);
}

static void watch(nt_signals *signals, uv_loop_t *loop, int number)
{
    uv_signal_t *handle = nt_alloc(1, sizeof(*handle));

    uv_signal_init(loop, handle);
    handle->data = signals;
    uv_signal_start(handle, on_signal, number);
    signals->handles[signals->count++] = handle;
}

/* A script's `&` ignores SIGINT and SIGQUIT unasked. Any other was ignored on purpose. */
static bool is_unwanted(int number)
{
    struct sigaction action;

    return number != SIGINT && number != SIGQUIT && number != SIGTERM &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

nt_signals *nt_signals_watch(uv_loop_t *loop, int mark, nt_signal_cb *callback, void *owner)
{
    nt_signals *signals = nt_alloc(1, sizeof(*signals));

    signals->mark = mark;
    signals->callback = callback;
    signals->owner = owner;
    for (size_t i = 0; i < NT_COUNT(known); i++)
        if (known[i].number != mark && !is_unwanted(known[i].number))
            watch(signals, loop, known[i].number);
    if (mark)
        watch(signals, loop, mark);
    if (nt_is_init())
        watch(signals, loop, SIGCHLD);
    return signals;
}

void nt_signals_free(nt_signals *signals)
{
    sigset_t watched;

    /* libuv restores the default action, by which a late signal would replace the exit code. */
    sigemptyset(&watched);
    for (size_t i = 0; i < signals->count; i++)
        sigaddset(&watched, signals->handles[i]->signum);
    pthread_sigmask(SIG_BLOCK, &watched, NULL);
    for (size_t i = 0; i < signals->count; i++) {
        int number = signals->handles[i]->signum;

        nt_handle_free(signals->handles[i]);
        signal(number, SIG_IGN); /* for the other threads */
    }
    free(signals);
}

void nt_signals_give_back(nt_signals *signals)
{
    for (size_t i = 0; i < signals->count; i++)
        nt_handle_free(signals->handles[i]);
    free(signals);
}

void nt_pause_self(bool with_group)
{
    struct sigaction ours, usual = {.sa_handler = SIG_DFL};

    sigaction(SIGTSTP, &usual, &ours);
    kill(with_group ? 0 : getpid(), SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

int nt_pause_signal(void)
{
    return SIGTSTP;
}

void nt_continue_group(uv_pid_t group)
{
    kill(-group, SIGCONT);
}

static bool is_real_time(int number)
{
#ifdef SIGRTMIN
    return number >= SIGRTMIN && number <= SIGRTMAX;
#else
    (void)number;
    return false;
#endif
}

/* Real-time names count as the shell's `kill` does, from glibc's 34, whatever our own libc. */
static int parse_name(const char *name)
{
    const char *above = nt_skip_prefix(name, "RTMIN"), *below = nt_skip_prefix(name, "RTMAX");
    const char *rest = above ? above : below;
    uint64_t number = 0;
    nt_error ignored;

    if (rest && *rest &&
        (*rest != (above ? '+' : '-') || nt_parse_number(rest + 1, 30, &number, &ignored)))
        return 0;
    if (rest)
        return above ? 34 + (int)number : 64 - (int)number;
    for (size_t i = 0; i < NT_COUNT(known); i++)
        if (nt_same_word(name, known[i].name))
            return known[i].number;
    return nt_parse_number(name, NSIG - 1, &number, &ignored) ? 0 : (int)number;
}

int nt_signal_for_marks(const char *text)
{
    char *word = nt_trimmed(text, strlen(text));
    const char *name = nt_skip_prefix(word, "SIG");
    int number = parse_name(name ? name : word);
    size_t place = find(number);

    free(word);
    if (!number || number >= NSIG)
        return UV_EINVAL;
    if (is_real_time(number) || (place < NT_COUNT(known) && known[place].kind == NT_SIGNAL_PASS))
        return number;
    return UV_EBUSY;
}

char *nt_signal_name(int number)
{
    size_t place = find(number);

    if (place < NT_COUNT(known))
        return nt_format("SIG%s", known[place].name);
    return nt_format("SIG%d", number);
}
