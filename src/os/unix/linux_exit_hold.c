/*
 * There are only some 500 microseconds, so a thread of its own waits, and then attaches. It shares
 * nothing with the loop but a pair of sockets. It shuts its end to call for a look, and the loop
 * closes the other to let go.
 */
#include "ntrace/os/exit_hold.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../native_threads.h"
#include "linux_process.h"
#include "linux_ptrace.h"
#include "linux_wait.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"
#include "unix.h"

enum {
    USUAL_EXIT_MS = 20,
    LONGEST_HOLD_MS = 3000,
    SAMPLERS_TURN = 200000, /* nanoseconds */
    BARE_STACK = 2048       /* bytes; a runtime's host alone takes more */
};

struct nt_exit_hold {
    uv_poll_t poll;
    int link;
    nt_callback *exiting;
    void *owner;
};

typedef struct {
    uv_pid_t pid;
    int link, watch;
    bool may_hold;
} holder;

static bool writes_dumps(uv_pid_t pid)
{
    nt_strings variables = nt_process_environment(pid);
    bool found = !variables.count;

    for (size_t i = 0; i < variables.count; i++)
        found |= strstr(variables.items[i], "_DbgEnableMiniDump=") != NULL;
    nt_strings_free(&variables);
    return found;
}

/* The link's count changes at once, while the deletion is told of only when the socket closes. */
static int watch_socket(uv_pid_t pid)
{
    char *path = NULL;
    int watch = nt_process_find_runtime(pid, &path) ? -1 : inotify_init1(IN_CLOEXEC);

    if (watch >= 0)
        inotify_add_watch(watch, path, IN_ATTRIB);
    free(path);
    return watch;
}

/* The CPU sampler may have it for a moment. */
static bool catch_thread(uv_pid_t id, uint64_t deadline)
{
    while (ptrace(PTRACE_SEIZE, id, 0L, (long)PTRACE_O_TRACEEXIT) != 0) {
        if (errno != EPERM || uv_hrtime() > deadline || nt_has_other_tracer(id))
            return false;
        sched_yield();
    }
    return true;
}

/* Attaching interrupts nothing. Each thread goes on until it ends or gets a signal. */
static size_t catch_threads(uv_pid_t pid, uint64_t **ids)
{
    size_t count = nt_list_threads(pid, ids), caught = 0;
    uint64_t deadline = uv_hrtime() + SAMPLERS_TURN;

    for (size_t i = 0; i < count; i++)
        if (catch_thread((uv_pid_t)(*ids)[i], deadline))
            (*ids)[caught++] = (*ids)[i];
    return caught;
}

/* Returns how many have stopped at their end; -1 if one has for a signal, which cannot wait. */
static long count_ended(const uint64_t *ids, size_t count)
{
    long ended = 0;

    for (size_t i = 0; i < count; i++) {
        siginfo_t cause;

        if (ptrace(PTRACE_GETSIGINFO, (uv_pid_t)ids[i], 0L, &cause) != 0)
            continue;
        if (cause.si_code != (SIGTRAP | PTRACE_EVENT_EXIT << 8))
            return -1;
        ended++;
    }
    return ended;
}

/* Its end lets go of the threads that have not stopped. Slow exit handlers are not waited for. */
static void hold_at_exit(void *context)
{
    const holder *self = context;
    struct pollfd waits[] = {{self->link, POLLIN}, {self->watch, POLLIN}};
    uint64_t *ids = NULL;
    size_t caught;
    long ended;

    nt_ask_for_short_turns();
    if (poll(waits, 2, -1) <= 0 || waits[0].revents)
        return;
    caught = self->may_hold ? catch_threads(self->pid, &ids) : 0;
    for (int ms = 0; caught && ms < LONGEST_HOLD_MS && !poll(waits, 1, 1); ms++) {
        if ((ended = count_ended(ids, caught)) < 0)
            break;
        if ((size_t)ended == caught || ms >= USUAL_EXIT_MS)
            shutdown(self->link, SHUT_WR);
    }
    while (caught)
        nt_stop_end((uv_pid_t)ids[--caught]);
    free(ids);
}

/* Closing the watch takes milliseconds, so it is not left to the thread that holds. */
static void *serve(void *context)
{
    holder *self = context;
    uv_thread_t thread;

    nt_block_signals();
    self->may_hold = !writes_dumps(self->pid);
    self->watch = watch_socket(self->pid);
    if (uv_thread_create(&thread, hold_at_exit, self) == 0)
        uv_thread_join(&thread);
    close(self->link);
    nt_file_close(self->watch);
    free(self);
    return NULL;
}

static void on_news(uv_poll_t *poll, int status, int events)
{
    nt_exit_hold *hold = poll->data;

    (void)status, (void)events;
    uv_poll_stop(poll);
    hold->exiting(hold->owner);
}

nt_exit_hold *nt_exit_hold_new(uv_loop_t *loop, uv_pid_t pid, nt_callback *exiting, void *owner)
{
    nt_exit_hold *hold;
    pthread_t thread;
    holder *other;
    int links[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, links) != 0)
        return NULL;
    other = nt_alloc(1, sizeof(*other));
    *other = (holder){pid, links[1]};
    if (pthread_create(&thread, NULL, serve, other) != 0) {
        close(links[0]);
        close(links[1]);
        free(other);
        return NULL;
    }
    pthread_detach(thread);
    hold = nt_alloc(1, sizeof(*hold));
    *hold = (nt_exit_hold){.link = links[0], exiting, owner};
    uv_poll_init(loop, &hold->poll, hold->link);
    hold->poll.data = hold;
    uv_poll_start(&hold->poll, UV_READABLE, on_news);
    return hold;
}

void nt_exit_hold_free(nt_exit_hold *hold)
{
    if (!hold)
        return;
    uv_poll_stop(&hold->poll);
    close(hold->link);
    nt_handle_free(hold);
}

bool nt_exit_is_from_main(uv_pid_t pid)
{
    uint64_t fields[NT_STAT_FIELDS];
    nt_system_call call;
    nt_buf text = {0};
    bool is_exiting = nt_proc_load(pid, "syscall", &text) == 0 &&
                      nt_parse_system_call(nt_buf_text(&text), &call) &&
                      call.number == SYS_exit_group;

    nt_buf_free(&text);
    return is_exiting && nt_proc_stat(pid, fields) &&
           fields[NT_STAT_STACK_START] - call.sp < BARE_STACK;
}
