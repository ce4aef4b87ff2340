#include "dumps.h"

#include <inttypes.h>
#include <string.h>

#include "crash_report.h"
#include "ntrace/base/random.h"
#include "ntrace/os/file.h"
#include "ntrace/os/pipe.h"
#include "ntrace/os/self.h"

/* A crashed process cannot end until its report has. A stack overflow's takes minutes on .NET 8. */
#define REPORT_TIMEOUT_SECONDS 20
#define SIGNAL_KILL 9

#define LOOK_PERIOD (250 * NT_MILLISECOND)
#define TURN_PERIOD (10 * NT_MILLISECOND)

struct nt_dumps {
    uv_loop_t *loop;
    nt_outcome *outcome;
    const char *folder;
    bool (*may_begin)(void *owner);
    nt_callback *changed;
    void *owner;
    nt_list pending;
    char *crash_stem; /* a path; NULL unless crashes are to leave something */
    char *trap;       /* a pipe; NULL unless dumps go there */
    bool wants_reports, dumps_crashes;
    nt_saved_files crashes; /* the worker's, while it looks for them */
};

typedef struct {
    nt_list link;
    nt_dumps *dumps;
    nt_runtime *runtime;
    nt_request *request;
    nt_timer *next_look, *next_turn; /* the latter runs until it may begin */
    nt_saved_file result;
    char *stem, *pattern;
    char *failure;          /* in words that follow "process 12 " */
    uint64_t size, grew_at; /* bytes, and uv_hrtime() */
    bool is_working;

    /* The worker's, while `is_working`. */
    int error;
    uint64_t found_size;
} dump;

/* A runtime takes a name for a pattern, in which %p is its process id. */
static char *pattern_for(const char *path)
{
    nt_buf pattern = {0};

    for (; *path; path++)
        nt_buf_add(&pattern, *path == '%' ? "%%" : path, *path == '%' ? 2 : 1);
    return nt_buf_detach(&pattern);
}

static bool user_has_crash_settings(void)
{
    static const char *const names[] = {"DOTNET_DbgEnableMiniDump", "COMPlus_DbgEnableMiniDump",
                                        "DOTNET_DbgMiniDumpName", "COMPlus_DbgMiniDumpName"};
    bool found = false;

    for (size_t i = 0; i < NT_COUNT(names); i++) {
        char *value = nt_getenv(names[i]);

        found |= value != NULL;
        free(value);
    }
    return found;
}

nt_dumps *nt_dumps_new(uv_loop_t *loop, nt_outcome *outcome, const char *folder,
                       bool (*may_begin)(void *owner), nt_callback *changed, void *owner)
{
    const nt_record_config *config = outcome->config;
    nt_dumps *dumps = nt_alloc(1, sizeof(*dumps));

    *dumps = (nt_dumps){loop, outcome, folder, may_begin, changed, owner};
    nt_list_init(&dumps->pending);
    dumps->dumps_crashes = nt_conditions_include(&config->conditions, NT_CONDITION_CRASH);
    dumps->wants_reports =
        config->crash_reports && (nt_runtimes_write_crash_reports() || !dumps->dumps_crashes);
    if (!folder || (!dumps->wants_reports && !dumps->dumps_crashes))
        return dumps;
    if (user_has_crash_settings()) {
        nt_note(outcome->messages, "your DOTNET_Dbg* settings decide what a crash leaves behind");
    } else {
        /* The tag keeps an earlier run's report from passing for this one's. */
        char *name = nt_format("crash-%04x.", (unsigned)(nt_random() & 0xFFFF));

        dumps->crash_stem = nt_path_join(folder, name);
        if (!dumps->dumps_crashes && !nt_runtimes_write_crash_reports())
            dumps->trap = nt_pipe_make_address(NULL);
        free(name);
    }
    return dumps;
}

void nt_dumps_free(nt_dumps *dumps)
{
    free(dumps->crash_stem);
    free(dumps->trap);
    free(dumps);
}

/*
 * The older prefix is the only one that .NET 6 knows, and a job's own DOTNET_ settings win over it.
 * NativeAOT programs ignore it, where the newer one would have them complain on stderr.
 */
void nt_dumps_crash_environment(const nt_dumps *dumps, nt_strings *lines)
{
    char *pattern;

    if (!dumps->crash_stem)
        return;
    nt_strings_add(lines, "COMPlus_DbgEnableMiniDump=1");
    if (dumps->trap) { /* the smallest kind is over soonest */
        nt_strings_format(lines, "COMPlus_DbgMiniDumpName=\\\\.\\pipe\\%s", dumps->trap);
        nt_strings_add(lines, "COMPlus_DbgMiniDumpType=1");
        return;
    }
    pattern = pattern_for(dumps->crash_stem);
    nt_strings_adopt(lines, nt_format("COMPlus_DbgMiniDumpName=%s%%p" NT_DUMP_EXTENSION, pattern));
    if (nt_runtimes_write_crash_reports()) /* its errors still go to stderr */
        nt_strings_add(lines, "COMPlus_CreateDumpLogToFile=/dev/null");
    if (dumps->wants_reports)
        nt_strings_add(lines, "COMPlus_EnableCrashReport=1");
    if (!dumps->dumps_crashes)
        nt_strings_add(lines, "COMPlus_EnableCrashReportOnly=1");
    else if (!getenv("COMPlus_DbgMiniDumpType")) /* a single-file app can write only a full one */
        nt_strings_add(lines, "COMPlus_DbgMiniDumpType=4");
    free(pattern);
}

void nt_dumps_meet(const nt_dumps *dumps, const nt_identity *identity)
{
    static const char *const names[] = {"DOTNET_DbgMiniDumpName", "COMPlus_DbgMiniDumpName"};

    if (!dumps->crash_stem || dumps->dumps_crashes || !identity->is_local)
        return;
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        char *name = nt_process_getenv((uv_pid_t)identity->pid, names[i]);

        if (name && !strstr(name, dumps->trap ? dumps->trap : nt_path_name(dumps->crash_stem)) &&
            nt_is_first_on(dumps->outcome->messages, NT_TOPIC_OWN_DUMPS))
            nt_warning(dumps->outcome->messages,
                       "the job asks for crash dumps of %s, but --crash-reports has it write only "
                       "reports; add --dump-on crash to have both",
                       identity->name);
        free(name);
    }
}

static bool is_slow_reporter(const nt_dumps *dumps, const nt_job_process *process)
{
    return !dumps->dumps_crashes && strcmp(process->name, "createdump") == 0 &&
           strstr(process->command, nt_path_name(dumps->crash_stem)) &&
           process->end_time >= process->start_time + REPORT_TIMEOUT_SECONDS * 1000;
}

static char *command_of(uint32_t pid)
{
    nt_strings arguments = {0};
    nt_buf command = {0};

    nt_process_arguments((uv_pid_t)pid, &arguments);
    nt_buf_add_words(&command, &arguments);
    nt_strings_free(&arguments);
    return nt_buf_detach(&command);
}

/*
 * A single-file app forks to write its dump. If the thread sampler held a lock at that moment, the
 * copy waits for it for ever as it exits, and the app waits for the copy.
 */
static bool is_stuck_copy(const nt_dumps *dumps, const nt_job_process *process)
{
    char *own, *parents, *path;
    bool is_stuck;

    if (process->idle < REPORT_TIMEOUT_SECONDS * NT_SECOND ||
        (process->flags & NT_PROCESS_IS_DOTNET))
        return false;
    own = command_of(process->pid);
    parents = command_of(process->parent);
    path = nt_format("%s%" PRIu32 NT_DUMP_EXTENSION, dumps->crash_stem, process->parent);
    is_stuck = *own && strcmp(own, parents) == 0 && nt_file_exists(path);
    free(own);
    free(parents);
    free(path);
    return is_stuck;
}

void nt_dumps_limit_reporter(void *context, const nt_job_process *process)
{
    const nt_dumps *dumps = context;

    if (!dumps->crash_stem || !(is_slow_reporter(dumps, process) || is_stuck_copy(dumps, process)))
        return;
    nt_warning(dumps->outcome->messages,
               "process %" PRIu32 " has crashed, and the writer of its %s was ended after %d s",
               process->parent, dumps->dumps_crashes ? "dump" : "report", REPORT_TIMEOUT_SECONDS);
    uv_kill((int)process->pid, SIGNAL_KILL);
}

const char *nt_dumps_crash_stem(const nt_dumps *dumps)
{
    return dumps->wants_reports ? dumps->crash_stem : NULL;
}

const char *nt_dumps_trap(const nt_dumps *dumps)
{
    return dumps->trap;
}

/* A dump that is asked for. Its file is made first, so that only its owner can ever read it. */

static void create_file(void *context)
{
    dump *d = context;

    nt_folder_make_parent(d->stem);
    d->error = UV_EEXIST;
    for (unsigned suffix = 1; d->error == UV_EEXIST; suffix++) {
        free(d->result.path);
        d->result.path = suffix == 1 ? nt_format("%s" NT_DUMP_EXTENSION, d->stem)
                                     : nt_format("%s-%u" NT_DUMP_EXTENSION, d->stem, suffix);
        d->error = nt_file_create_private(d->result.path);
    }
}

static void measure_file(void *context)
{
    dump *d = context;

    d->found_size = nt_file_stamp_of(d->result.path).size;
}

static void remove_file_if_empty(void *context)
{
    dump *d = context;

    measure_file(d);
    if (!d->error && !d->found_size)
        nt_file_remove(d->result.path);
}

static void start_work(dump *d, nt_callback *work, nt_callback *done)
{
    d->is_working = true;
    nt_work_queue_add(d->dumps->outcome->chores, work, done, d);
}

static void finish(void *context)
{
    dump *d = context;
    nt_dumps *dumps = d->dumps;

    if (d->failure || !d->found_size) {
        nt_warning(dumps->outcome->messages, "%s is %s: process %" PRIu64 " %s", d->result.path,
                   d->found_size ? "incomplete" : "not written", d->result.pid,
                   d->failure ? d->failure : "sees another file system");
        free(d->result.path);
    } else {
        nt_outcome_add_dump(dumps->outcome, d->result);
    }
    nt_list_remove(&d->link);
    nt_timer_free(d->next_look);
    nt_timer_free(d->next_turn);
    nt_runtime_drop(d->runtime);
    free(d->stem);
    free(d->pattern);
    free(d->failure);
    free(d);
    dumps->changed(dumps->owner);
}

/* Takes ownership of `failure`, which is NULL after a success. */
static void end_request(dump *d, char *failure)
{
    d->request = NULL;
    d->failure = failure;
    nt_timer_stop(d->next_look);
    nt_timer_stop(d->next_turn);
    if (!d->is_working)
        start_work(d, remove_file_if_empty, finish);
}

static void withdraw(dump *d)
{
    nt_request_cancel(d->request);
    end_request(d, nt_reply_explain(&(nt_reply){.unanswered = UV_ETIMEDOUT}));
}

static void on_reply(void *owner, const nt_reply *reply)
{
    if (reply->code == NT_GENERAL_FAILURE)
        end_request(owner,
                    nt_strdup("failed at it; a [createdump] line in its output may say why"));
    else
        end_request(owner, reply->ok ? NULL : nt_reply_explain(reply));
}

/* While the file grows, a stop that waits behind the dump is making progress too. */
static void on_measured(void *context)
{
    dump *d = context;

    d->is_working = false;
    if (d->found_size != d->size)
        nt_runtime_note_progress(d->runtime);
    d->size = d->found_size;
    d->grew_at = NT_MAX(d->grew_at, nt_runtime_last_progress(d->runtime));
    if (!d->request)
        start_work(d, remove_file_if_empty, finish);
    else if (uv_hrtime() - d->grew_at > d->dumps->outcome->config->stop_timeout)
        withdraw(d);
    else
        nt_timer_start(d->next_look, LOOK_PERIOD);
}

static void look(void *context)
{
    start_work(context, measure_file, on_measured);
}

static void ask_in_turn(void *context)
{
    dump *d = context;

    if (!d->dumps->may_begin(d->dumps->owner)) {
        nt_timer_start(d->next_turn, TURN_PERIOD);
        return;
    }
    d->pattern = pattern_for(d->result.path);
    d->request =
        nt_runtime_ask(d->runtime, &(nt_ask){NT_ASK_DUMP, .path = d->pattern}, on_reply, d);
    d->grew_at = uv_hrtime();
    nt_timer_start(d->next_look, LOOK_PERIOD);
}

static void on_created(void *context)
{
    dump *d = context;

    d->is_working = false;
    if (d->error)
        end_request(d, nt_format("was not asked for it (%s)", uv_strerror(d->error)));
    else
        ask_in_turn(d);
}

void nt_dumps_take(nt_dumps *dumps, nt_runtime *runtime, uint64_t pid, const char *stem,
                   const char *condition)
{
    dump *d = nt_alloc(1, sizeof(*d));

    d->dumps = dumps;
    d->runtime = nt_runtime_hold(runtime);
    d->next_look = nt_timer_new(dumps->loop, look, d);
    d->next_turn = nt_timer_new(dumps->loop, ask_in_turn, d);
    d->result = (nt_saved_file){.pid = pid, .condition = condition, .time = nt_wall_clock()};
    d->stem = nt_strdup(stem);
    nt_list_add(&dumps->pending, &d->link);
    start_work(d, create_file, on_created);
}

bool nt_dumps_are_pending(const nt_dumps *dumps)
{
    return !nt_list_empty(&dumps->pending);
}

void nt_dumps_give_up(nt_dumps *dumps)
{
    NT_LIST_EACH (link, &dumps->pending) {
        dump *d = NT_OWNER(link, dump, link);

        if (d->request)
            withdraw(d);
        else if (nt_timer_is_running(d->next_turn))
            end_request(d, nt_strdup("was not asked for it before the second signal"));
    }
}

/* What crashing runtimes wrote by themselves. */

/* The paths of this session's files that end so, in a new list. */
static nt_strings list_crash_files(const nt_dumps *dumps, const char *ending)
{
    nt_strings names = {0}, paths = {0};

    nt_folder_list(dumps->folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (nt_skip_prefix(names.items[i], nt_path_name(dumps->crash_stem)) &&
            nt_has_suffix(names.items[i], ending))
            nt_strings_adopt(&paths, nt_path_join(dumps->folder, names.items[i]));
    nt_strings_free(&names);
    return paths;
}

static void delete_crash_files(const nt_dumps *dumps, const char *ending)
{
    nt_strings paths = list_crash_files(dumps, ending);

    for (size_t i = 0; i < paths.count; i++)
        nt_file_remove(paths.items[i]);
    nt_strings_free(&paths);
}

static void find_crash_dumps(void *context)
{
    nt_dumps *dumps = context;
    nt_strings paths;

    if (!dumps->dumps_crashes) /* .NET 6 writes one even if it is asked only for the report */
        delete_crash_files(dumps, NT_DUMP_EXTENSION);
    paths = list_crash_files(dumps, NT_DUMP_EXTENSION);
    for (size_t i = 0; i < paths.count; i++) {
        const char *pid = nt_path_name(paths.items[i]) + strlen(nt_path_name(dumps->crash_stem));
        uv_timespec_t modified = nt_file_stamp_of(paths.items[i]).modified;

        NT_GROW(dumps->crashes.items, dumps->crashes.count + 1, dumps->crashes.capacity);
        dumps->crashes.items[dumps->crashes.count++] = (nt_saved_file){
            nt_strdup(paths.items[i]), strtoull(pid, NULL, 10), "crash",
            (uint64_t)modified.tv_sec * 1000 + (uint64_t)modified.tv_nsec / NT_MILLISECOND};
    }
    nt_strings_free(&paths);
}

static void explain_no_dump(const nt_dumps *dumps)
{
    const nt_trace_results *traces = &dumps->outcome->traces;
    size_t i = 0;

    while (i < traces->count && traces->items[i].status != NT_RECOVERED)
        i++;
    if (i < traces->count)
        nt_note(dumps->outcome->messages,
                "process %" PRIu64 " left no dump: it was killed, or is a NativeAOT program, or a "
                "[createdump] line in its stderr says why",
                traces->items[i].pid);
}

static void on_found(void *context)
{
    nt_dumps *dumps = context;

    if (dumps->dumps_crashes && !dumps->crashes.count)
        explain_no_dump(dumps);
    for (size_t i = 0; i < dumps->crashes.count; i++)
        nt_outcome_add_dump(dumps->outcome, dumps->crashes.items[i]);
    free(dumps->crashes.items);
    dumps->crashes = (nt_saved_files){0};
}

void nt_dumps_find_crashes(nt_dumps *dumps)
{
    if (dumps->crash_stem)
        nt_work_queue_add(dumps->outcome->chores, find_crash_dumps, on_found, dumps);
}

static void delete_reports(void *dumps)
{
    delete_crash_files(dumps, NT_CRASH_REPORT_ENDING);
}

static void on_deleted(void *context)
{
    const nt_dumps *dumps = context;

    dumps->changed(dumps->owner);
}

void nt_dumps_delete_reports(nt_dumps *dumps)
{
    if (dumps->crash_stem)
        nt_work_queue_add(dumps->outcome->chores, delete_reports, on_deleted, dumps);
}
