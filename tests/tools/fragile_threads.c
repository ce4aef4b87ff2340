/*
 * Preloaded into a process to give it threads that notice a stop. Each spins and then makes one of
 * the calls below, over and over, and the process exits with 1 as soon as one has gone wrong.
 *
 * FRAGILE_OFTEN names calls to make every few milliseconds, with a short time limit.
 * FRAGILE_WHEN_TRACED names calls to make as soon as the thread has a tracer, with a long one.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define QUEUED_SIGNAL (SIGRTMIN + 4)

static struct timespec limit;
static int epoll, sockets[2], stream[2], pipe_ends[2], semaphore = -1;
static volatile sig_atomic_t signal_sum;
static char block[1 << 20];

static bool call_epoll_wait(void)
{
    int milliseconds = (int)(limit.tv_sec * 1000 + limit.tv_nsec / 1000000);

    return epoll_wait(epoll, &(struct epoll_event){0}, 1, milliseconds) == 0;
}

static bool call_sigtimedwait(void)
{
    sigset_t none;

    sigemptyset(&none);
    return sigtimedwait(&none, NULL, &limit) < 0 && errno == EAGAIN;
}

static bool call_recv(void)
{
    return recv(sockets[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN;
}

static bool call_semop(void)
{
    return semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &limit) < 0 && errno == EAGAIN;
}

static bool call_write(void)
{
    return write(pipe_ends[1], block, sizeof(block)) == (ssize_t)sizeof(block);
}

static bool call_sendmsg(void)
{
    struct iovec parts[] = {{block, 1000}, {block + 1000, 500000}, {block + 501000, 0}};

    parts[2].iov_len = sizeof(block) - 501000;
    return sendmsg(stream[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0) ==
           (ssize_t)sizeof(block);
}

static bool call_getrandom(void)
{
    static char noise[1 << 18];

    return getrandom(noise, sizeof(noise), 0) == (ssize_t)sizeof(noise);
}

/* Each byte must come once, and in its place. */
static void *drain(void *descriptor)
{
    int from = *(const int *)descriptor;
    char *taken = malloc(sizeof(block));

    for (size_t at = 0;; usleep(500)) {
        ssize_t wanted = (ssize_t)(sizeof(block) - at);
        ssize_t got = from == stream[0] ? recv(from, taken, (size_t)wanted, MSG_WAITALL)
                                        : read(from, taken, (size_t)wanted);

        if (got < (from == stream[0] ? wanted : 1) || memcmp(taken, block + at, (size_t)got) != 0)
            break;
        at = (at + (size_t)got) % sizeof(block);
    }
    dprintf(STDERR_FILENO, "a reader went wrong\n");
    _exit(1);
}

static void add_signal(int number, siginfo_t *about, void *context)
{
    (void)number, (void)context;
    signal_sum += about->si_value.sival_int;
}

static bool call_sigqueue(void)
{
    signal_sum = 0;
    pthread_sigqueue(pthread_self(), QUEUED_SIGNAL, (union sigval){.sival_int = 7});
    return signal_sum == 7;
}

static int sleep_long(void *unused)
{
    (void)unused;
    return nanosleep(&limit, NULL);
}

/* The caller sleeps as it would for a disk, where no stop reaches it. */
static bool wait_for_clone(int flags)
{
    _Alignas(16) char stack[64 << 10];

    return clone(sleep_long, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | flags, NULL) > 0;
}

static bool call_vfork(void)
{
    return wait_for_clone(SIGCHLD);
}

static bool call_disk(void)
{
    return wait_for_clone(CLONE_THREAD | CLONE_SIGHAND);
}

static bool call_abort(void)
{
    abort();
}

typedef struct {
    const char *name;
    bool (*make)(void);
} call;

static call calls[] = {
    {"epoll_wait", call_epoll_wait},
    {"sigtimedwait", call_sigtimedwait},
    {"recv", call_recv},
    {"semop", call_semop},
    {"write", call_write},
    {"sendmsg", call_sendmsg},
    {"getrandom", call_getrandom},
    {"sigqueue", call_sigqueue},
    {"vfork", call_vfork},
    {"disk", call_disk},
    {"abort", call_abort},
};

static void spin_until_traced(void)
{
    int file = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    char status[4096] = "";

    while (pread(file, status, sizeof(status) - 1, 0) > 0 && strstr(status, "\nTracerPid:\t0\n"))
        continue;
    close(file);
}

static long microseconds_run(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void spin_briefly(void)
{
    for (long end = microseconds_run() + random() % 3000; microseconds_run() < end;)
        continue;
}

static void (*spin)(void);

static void *repeat(void *context)
{
    const call *chosen = context;

    prctl(PR_SET_NAME, chosen->name);
    for (spin(); chosen->make(); spin())
        dprintf(STDOUT_FILENO, "%s returned\n", chosen->name);
    dprintf(STDERR_FILENO, "%s went wrong: %s\n", chosen->name, strerror(errno));
    _exit(1);
}

/* FRAGILE_SEMAPHORE is the id of one that stays at 0. It outlives us, so the test makes it. */
__attribute__((constructor)) static void begin(void)
{
    const char *often = getenv("FRAGILE_OFTEN"), *id = getenv("FRAGILE_SEMAPHORE");
    const char *names = often ? often : getenv("FRAGILE_WHEN_TRACED");
    struct sigaction action = {.sa_sigaction = add_signal, .sa_flags = SA_SIGINFO};
    pthread_t thread;

    unsetenv("LD_PRELOAD");
    spin = often ? spin_briefly : spin_until_traced;
    limit = often ? (struct timespec){0, 1000000} : (struct timespec){3600, 0};
    semaphore = id ? (int)strtol(id, NULL, 10) : -1;
    epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!names || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || pipe(pipe_ends) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, stream) ||
        setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO,
                   &(struct timeval){limit.tv_sec, limit.tv_nsec / 1000}, sizeof(struct timeval)))
        abort();
    sigaction(QUEUED_SIGNAL, &action, NULL);
    for (size_t i = 0; i < sizeof(block); i++)
        block[i] = (char)(i % 251);
    pthread_create(&thread, NULL, drain, &pipe_ends[0]);
    if (strstr(names, "sendmsg"))
        pthread_create(&thread, NULL, drain, &stream[0]);
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
        if (strstr(names, calls[i].name))
            pthread_create(&thread, NULL, repeat, &calls[i]);
}
