/*
 * What can be seen of the tests in a job's .NET processes, whether or not those are being recorded.
 * Where the patrol cannot read its memory, one that has xUnit gets a session for just that.
 */
#ifndef NT_RECORD_TEST_HOSTS_H
#define NT_RECORD_TEST_HOSTS_H

#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/runtime.h"
#include "ntrace/os/work_queue.h"
#include "patrol.h"

typedef struct nt_test_hosts nt_test_hosts;

/* Borrows `work`, on which it looks at the processes' files. */
nt_test_hosts *nt_test_hosts_new(nt_work_queue *work, const nt_patrol *patrol);
void nt_test_hosts_free(nt_test_hosts *hosts); /* NULL is allowed */

/* Takes any runtime. */
void nt_test_hosts_meet(nt_test_hosts *hosts, nt_runtime *runtime, const nt_identity *identity);

typedef enum {
    NT_HOST_PLAIN,     /* it runs no tests, or its events tell of each */
    NT_HOST_REPORTING, /* it sends each test's result to a runner, through a socket */
    NT_HOST_SILENT     /* it may go from test to test without a word */
} nt_host_kind;

nt_host_kind nt_host_kind_of(const nt_test_hosts *hosts, uv_pid_t pid);

typedef struct {
    bool has_news;      /* a test has begun or ended since the last call */
    bool is_crowded;    /* and its process then had more tests running than it has cores */
    bool has_remote;    /* some process is out of our sight, as on a phone */
    const char *oldest; /* of those known to be running, or NULL; it lasts until the loop runs */
    uint64_t age;       /* it has run for at least these nanoseconds */
    uv_pid_t pid;       /* of that test, or else of the first reporting host; or 0 */
} nt_test_status;

nt_test_status nt_test_hosts_status(nt_test_hosts *hosts);

#endif
