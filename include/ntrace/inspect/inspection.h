/*
 * An inspection is the state of a process at one moment, as a graph of who waits for whom. It is
 * plain data. An edge has been read from the process or from the kernel; none is a guess. Of the
 * process's own data it holds only names, lines, counts and endpoints.
 */
#ifndef NT_INSPECT_INSPECTION_H
#define NT_INSPECT_INSPECTION_H

#include "ntrace/profile/frames.h"

/*
 * X(KIND, name in JSON). The comments say what a node's `id`, `label` and `count` are, and after
 * the arrow what its edges lead to. An object's id is its address, which a collection can change.
 */
/* clang-format off */
#define NT_NODE_KINDS(X)                                                                           \
    X(THREAD, "thread")       /* its id, name, and how often it has been given a CPU */            \
    X(AWAIT, "await")         /* an async method -> what it awaits, or the thread that runs it */  \
                                                                                                   \
    /* Cases: calls from a test framework. Label: "CartTests.Pays". Stack: its outermost frame. */ \
    /* Count: 1 if it has parameters, so that other cases may have the same name. */               \
    /* `steady` is its age. TIMED: its framework has a limit -> its thread or async method. */     \
    X(TEST, "test")                                                                                \
    X(SET_UP, "set-up")                                                                            \
    X(FIXTURE, "fixture")     /* the set-up of a class or an assembly */                           \
    X(TEAR_DOWN, "tear-down")                                                                      \
                                                                                                   \
    X(MONITOR, "monitor")     /* `lock` on an object; its type -> the holder */                    \
    X(LOCK, "lock")           /* any other lock with one holder; its type -> the holder */         \
    X(READ_WRITE_LOCK, "read-write-lock") /* count: readers -> the holders that are in the way */  \
    X(NATIVE_LOCK, "native-lock")         /* of the C library -> the holder */                     \
    X(TYPE_START, "static-constructor")   /* label: the type -> the thread that runs it */         \
    X(SEMAPHORE, "semaphore") /* without a free slot; its type */                                  \
    X(EVENT, "event")         /* that is not set; its type. Count: signals that it still lacks */  \
    X(PULSE, "pulse")         /* Monitor.Wait */                                                   \
    X(JOIN, "join")           /* -> the thread whose end it is */                                  \
    X(FINALIZERS, "finalizers")   /* the pending ones -> the finalizer thread */                   \
    X(EXIT_HANDLERS, "exit-handlers") /* -> the thread that runs them */                           \
    X(FOREGROUND, "foreground")   /* Main has returned -> threads that keep the process alive */   \
    X(SUSPENSION, "suspension")   /* of the runtime, as for a GC -> threads yet to stop */         \
                                                                                                   \
    X(TASK, "task")           /* label: its type -> the tasks it follows, or the thread it is on */\
    X(PROMISE, "promise")     /* a task or ValueTask that other code must complete; its type, */   \
                              /* or its source's -> async methods that have a call to do so */     \
    X(ALL, "all")             /* WhenAll, WaitAll, Parallel -> each part that has not ended */     \
    X(ANY, "any")             /* WhenAny, WaitAny -> each part */                                  \
    X(TIMER, "timer")         /* a delay or sleep. Count: its milliseconds, 0 if not known */      \
    X(FOREVER, "endless-delay") /* a delay or sleep without an end */                                \
    X(CHANNEL_READ, "channel-read")   /* of an empty one; its type */                              \
    X(CHANNEL_WRITE, "channel-write") /* to a full one; its type. Count: its capacity */           \
    X(CONNECTION, "connection")   /* a free one, of HttpClient's pool. Count: the pool's limit */  \
    X(CONTEXT, "context")     /* a turn on a SynchronizationContext; its type -> its threads */    \
    X(POOL, "pool")           /* a turn on the thread pool, or on another scheduler */             \
    X(FAULT, "fault")         /* a task that ended in an exception that nothing has looked at. */  \
                              /* Label: the exception's type. Its stack is the exception's. */     \
    X(FAILURE, "failure")     /* likewise, an exception that came out of a test */                 \
                                                                                                   \
    X(SOCKET_READ, "socket-read")     /* id: the inode; label: the peer, "127.0.0.1:8081" */       \
    X(SOCKET_WRITE, "socket-write")                                                                \
    X(SOCKET_CONNECT, "socket-connect")                                                            \
    X(SOCKET_ACCEPT, "socket-accept") /* label: its own address */                                 \
    X(PIPE_READ, "pipe-read")     /* id: the inode; a FIFO's path -> processes at the other end */ \
    X(PIPE_WRITE, "pipe-write")                                                                    \
    X(FILE, "file")           /* its path, or a terminal's */                                      \
    X(FILE_LOCK, "file-lock") /* its path -> the process that holds it */                          \
    X(CHILD, "child")         /* -> the process whose exit it is */                                \
    X(PROCESS, "process")     /* its id and name, and how often it has been given a CPU -> what */ \
                              /* it waits for. The inspected process itself has no edges. */
/* clang-format on */

typedef enum {
#define X(KIND, name) NT_NODE_##KIND,
    NT_NODE_KINDS(X)
#undef X
    NT_NODE_KIND_COUNT
} nt_node_kind;

/* X(FLAG, name in JSON) */
/* clang-format off */
#define NT_NODE_FLAGS(X)                                                                           \
    X(NEEDS_ONE, "needsOne")   /* any one of its edges lets it go on; otherwise it needs all */    \
    X(TIMED, "timed")          /* its wait has a time limit, or may have one */                    \
    X(RUNNING, "running")      /* a thread or process that is on a CPU, or ready for one */        \
    X(STOPPED, "stopped")      /* by SIGSTOP or a debugger */                                      \
    X(ENDED, "ended")          /* a thread that has ended, and yet holds a lock; */                \
                               /* a case within which its process then ended */                    \
    X(RESTLESS, "restless")    /* it has had a CPU during its `steady` time, yet looks the same */ \
    X(FAILED, "failed")        /* a case that then failed: by the failure that has its id, */      \
                               /* or without one by its framework's time limit */                  \
    X(LINGERING, "lingering")  /* it was still just so after that case had failed */               \
    X(CUT, "cut")              /* its stack does not reach the root */                             \
    X(MANAGED, "managed")      /* a thread that the runtime knows */                               \
    X(MAIN, "main")                                                                                \
    X(FINALIZER, "finalizer")                                                                      \
    X(BACKGROUND, "background")                                                                    \
    X(UNSTARTED, "unstarted")  /* a task that has been made, and never started */
/* clang-format on */

enum {
#define X(FLAG, name) NT_BIT_OF_##FLAG,
    NT_NODE_FLAGS(X)
#undef X
};

enum {
#define X(FLAG, name) NT_IS_##FLAG = 1 << NT_BIT_OF_##FLAG,
    NT_NODE_FLAGS(X)
#undef X
};

#define NT_NO_NODE UINT32_MAX

typedef struct {
    nt_node_kind kind;
    unsigned flags; /* NT_IS_* */
    uint64_t id, count;
    const char *label; /* "" if it has none. A type is as C# has it: "List<Order>". */
    nt_calls stack;    /* a thread's has native frames too; an await's is its one frame */
    uint64_t steady;   /* nanoseconds for which earlier looks have seen it just so */
    uint32_t *edges;   /* the nodes that it waits for */
    size_t edge_count, edge_capacity;
} nt_node;

/* What an inspection may have been unable to see. X(GAP, name in JSON) */
/* clang-format off */
#define NT_GAPS(X)                                                                                 \
    X(OWNERS, "owners")   /* what threads wait for, and who holds it */                            \
    X(AWAITS, "awaits")   /* any pending await */                                                  \
    X(SOME_AWAITS, "some-awaits") /* the heap kept changing, or has more than NT_MOST_NODES */     \
    X(STACKS, "stacks")   /* those of some threads */                                              \
    X(OUTSIDE, "outside") /* sockets, pipes, files and children */
/* clang-format on */

enum {
#define X(GAP, name) NT_BIT_OF_GAP_##GAP,
    NT_GAPS(X)
#undef X
};

enum {
#define X(GAP, name) NT_LACKS_##GAP = 1 << NT_BIT_OF_GAP_##GAP,
    NT_GAPS(X)
#undef X
};

enum {
    NT_MOST_NODES = 250000,
    NT_RUNAWAY_DEPTH = 500 /* calls; recursion that ends is seldom deeper */
};

/* {0} is empty. It owns all that it points to. */
typedef struct {
    uint32_t pid;
    char *name;     /* "Shop" */
    char *runtime;  /* "10.0.12"; NULL if not known */
    uint64_t time;  /* uv_hrtime() when it was taken */
    char *fallback; /* why memory could not be read, and how to change that; NULL if it was */
    unsigned gaps;  /* NT_LACKS_* */

    /* Of the last nanoseconds of a case that failed; else zeros. */
    struct {
        uint64_t watched;
        uint64_t crowded;    /* in which threads of the process wanted a core, and none had one */
        uint64_t collecting; /* in which the GC had stopped them */
    } stalls;

    nt_node *nodes; /* the array moves as it grows */
    size_t count, capacity;
    nt_frames frames;
    nt_pool stacks, labels;
} nt_inspection;

static inline bool nt_is_case(const nt_node *node)
{
    return node->kind >= NT_NODE_TEST && node->kind <= NT_NODE_TEAR_DOWN;
}

/* Copies the label, which may be NULL, and the stack. Returns the new node's number. */
uint32_t nt_node_add(nt_inspection *inspection, nt_node node);

/* Does nothing if either is NT_NO_NODE, or if that is the last edge that `from` got. */
void nt_edge_add(nt_inspection *inspection, uint32_t from, uint32_t to);

/*
 * Whether the process seems to have changed while it was read, so that another look may show more:
 * something waits for a task that was not found, or an async method is at no await and on no
 * thread.
 */
bool nt_has_loose_end(const nt_inspection *inspection);

void nt_inspection_free(nt_inspection *inspection); /* leaves it empty */

#endif
