#include "census.h"

#include <string.h>

#include "ntrace/base/list.h"
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/os/job.h"
#include "ntrace/os/limits.h"
#include "ntrace/os/process_usage.h"
#include "ntrace/os/secrets.h"

#define PERIOD (200 * NT_MILLISECOND)
#define PERIOD_WITHOUT_CHILDREN NT_SECOND

enum {
    MOST_MEMBERS = 2000, /* past this, the oldest that have ended are forgotten */
    MOST_DESCRIPTORS = 128,
    AMPLE_DESCRIPTORS = 1024, /* with fewer, they are all needed for the tracing */
    LONGEST_COMMAND = 8000,
    SIGNAL_KILL = 9
};

struct nt_member {
    nt_list link;
    nt_job_process facts;
    nt_process_meter *meter; /* NULL once it has ended */
    nt_process_usage usage;
    uint64_t kills_before;                    /* its memory group's count */
    uint64_t busy_at, busy_cpu, window_start; /* for `facts.idle` */
    nt_buf words; /* of the command line that it was last described by; unmasked */
    char *folder;
    unsigned looks, holds;
    bool is_told; /* some trace has its ending */
};

struct nt_census {
    bool follows_children, may_take_descriptors;
    nt_process_visitor *watch;
    void *context;
    nt_timer *timer;
    nt_list members; /* parents before their children */
    size_t count;
    nt_map seen; /* the id of every process on the machine at the last look */
    size_t running;
    uint64_t changed_at; /* uv_hrtime() */
};

static nt_member *member_at(nt_list *link)
{
    return NT_OWNER(link, nt_member, link);
}

/* The newest of that id. */
static nt_member *find(nt_census *census, uint64_t pid)
{
    for (nt_list *link = census->members.previous; link != &census->members; link = link->previous)
        if (member_at(link)->facts.pid == pid)
            return member_at(link);
    return NULL;
}

static void describe(nt_member *member)
{
    uv_pid_t pid = (uv_pid_t)member->facts.pid;
    nt_strings arguments = {0};
    nt_buf words = {0}, command = {0};

    if (nt_process_arguments(pid, &arguments) == 0)
        nt_buf_add_words(&words, &arguments);
    if (words.length && strcmp(words.data, nt_buf_text(&member->words)) != 0) {
        nt_secrets secrets = nt_process_secrets(pid, &arguments);
        char *masked;

        nt_buf_resize(&member->words, 0);
        nt_buf_puts(&member->words, words.data);
        masked = nt_masked(&secrets, nt_buf_text(&words));
        nt_buf_add_valid_utf8(&command, masked, NT_MIN(strlen(masked), LONGEST_COMMAND));
        free(masked);
        nt_secrets_free(&secrets);
        nt_job_process_free(&member->facts);
        member->facts.name = nt_project_name(&arguments);
        member->facts.command = nt_buf_detach(&command);
        member->facts.flags &= ~(unsigned)(NT_PROCESS_IS_SDK | NT_PROCESS_IS_TEST_HOST);
        member->facts.flags |= nt_is_sdk_command(&arguments) ? NT_PROCESS_IS_SDK : 0U;
        member->facts.flags |= nt_is_test_host_command(&arguments) ? NT_PROCESS_IS_TEST_HOST : 0U;
        free(member->folder);
        member->folder = nt_project_folder(pid, &arguments);
    }
    nt_strings_free(&arguments);
    nt_buf_free(&words);
}

static void note_ending(nt_census *census, nt_member *member)
{
    const nt_process_usage *usage = &member->usage;
    nt_job_process *facts = &member->facts;

    facts->ending = !usage->has_status     ? NT_ENDING_UNKNOWN
                    : usage->was_signalled ? NT_ENDING_SIGNAL
                                           : NT_ENDING_EXITED;
    facts->code = usage->code;
    /* The group's count says that some process was killed, and only a known kill says which. */
    if ((facts->flags & NT_PROCESS_HAS_OOM_COUNT) &&
        (!usage->has_status || (usage->was_signalled && usage->code == SIGNAL_KILL)) &&
        nt_process_meter_memory_group(member->meter).kills > member->kills_before)
        facts->flags = usage->has_status ? facts->flags | NT_PROCESS_WAS_OOM_KILLED
                                         : facts->flags & ~(unsigned)NT_PROCESS_HAS_OOM_COUNT;
    nt_process_meter_close(member->meter);
    member->meter = NULL;
    census->running--;
    census->changed_at = uv_hrtime();
}

static void follow_idleness(nt_member *member)
{
    uint64_t now = uv_hrtime(), window = now - member->window_start;
    uint64_t used = member->usage.cpu - member->busy_cpu;

    if (used * 100 > NT_MAX(window, NT_SECOND) * NT_IDLE_PERCENT)
        member->busy_at = now;
    if (window >= NT_SECOND) {
        member->window_start = now;
        member->busy_cpu = member->usage.cpu;
    }
    member->facts.idle = now - member->busy_at;
}

static void measure(nt_census *census, nt_member *member)
{
    nt_job_process *facts = &member->facts;

    if (!member->meter)
        return;
    nt_process_meter_read(member->meter, &member->usage);
    facts->cpu = member->usage.cpu;
    facts->memory = member->usage.memory;
    facts->peak_memory = member->usage.peak_memory;
    facts->end_time = nt_wall_clock();
    follow_idleness(member);
    if (member->usage.has_ended)
        note_ending(census, member);
}

static void watch_memory_group(nt_member *member)
{
    nt_memory_group group = nt_process_meter_memory_group(member->meter);

    member->facts.memory_limit = group.limit;
    member->facts.flags |= group.counts_kills ? NT_PROCESS_HAS_OOM_COUNT : 0U;
    member->kills_before = group.kills;
}

static void forget(nt_census *census, nt_member *member)
{
    nt_list_remove(&member->link);
    nt_process_meter_close(member->meter);
    nt_job_process_free(&member->facts);
    nt_buf_free(&member->words);
    free(member->folder);
    free(member);
    census->count--;
}

static nt_process_meter *open_meter(const nt_census *census, uv_pid_t pid)
{
    return nt_process_meter_open(pid, census->may_take_descriptors &&
                                          census->running < MOST_DESCRIPTORS);
}

/* Takes ownership of `meter`. */
static nt_member *enrol(nt_census *census, uv_pid_t pid, nt_process_meter *meter)
{
    nt_member *member = nt_alloc(1, sizeof(*member));

    member->meter = meter;
    member->facts =
        (nt_job_process){(uint32_t)pid, .name = nt_strdup(""), .command = nt_strdup("")};
    member->busy_at = member->window_start = census->changed_at = uv_hrtime();
    nt_list_add(&census->members, &member->link);
    census->count++;
    census->running++;
    describe(member);
    measure(census, member);
    member->facts.parent = (uint32_t)member->usage.parent;
    member->facts.start_time = member->usage.start_time;
    if (!nt_timer_is_running(census->timer))
        nt_timer_start(census->timer, census->follows_children ? PERIOD : PERIOD_WITHOUT_CHILDREN);
    return member;
}

static bool is_running_member(nt_census *census, uv_pid_t pid)
{
    const nt_member *member = find(census, (uint64_t)pid);

    return member && member->meter;
}

nt_member *nt_census_find(nt_census *census, uv_pid_t pid)
{
    return find(census, (uint64_t)pid);
}

/* The job's orphans become our children, as do the further copies of ntrace that we start. */
static bool is_adopted(uv_pid_t pid, uv_pid_t parent)
{
    char *program, *ours;
    bool is_helper;

    if (parent != uv_os_getpid())
        return false;
    program = nt_process_executable(pid);
    ours = nt_process_executable(parent);
    is_helper = !program || (ours && strcmp(program, ours) == 0);
    free(program);
    free(ours);
    return !is_helper;
}

/* Enrols a new process if its parent is a member, or is as new and can be enrolled first. */
static void consider(nt_census *census, uv_pid_t pid)
{
    nt_process_usage usage = {0};
    nt_process_meter *meter;

    if (nt_map_get(&census->seen, (uint64_t)pid) || is_running_member(census, pid))
        return;
    *nt_map_at(&census->seen, (uint64_t)pid) = 1;
    if ((meter = open_meter(census, pid)) == NULL)
        return;
    nt_process_meter_read(meter, &usage);
    if (usage.parent > 0)
        consider(census, usage.parent);
    if ((is_running_member(census, usage.parent) || is_adopted(pid, usage.parent)) &&
        !(usage.has_ended && find(census, (uint64_t)pid)))
        enrol(census, pid, meter);
    else
        nt_process_meter_close(meter);
}

static void find_children(nt_census *census)
{
    uv_pid_t *pids;
    size_t count = nt_list_all_processes(&pids);
    nt_map present = {0};

    for (size_t i = 0; i < count; i++) {
        if (census->running)
            consider(census, pids[i]);
        *nt_map_at(&present, (uint64_t)pids[i]) = 1;
    }
    nt_map_free(&census->seen);
    census->seen = present;
    free(pids);
}

/* Those whose parents came and went between two looks, where that does not make them ours. */
static void find_orphans(nt_census *census)
{
    uv_pid_t *pids;
    size_t count = nt_job_list(&pids);

    for (size_t i = 0; i < count; i++) {
        nt_process_usage usage = {0};
        nt_process_meter *meter =
            is_running_member(census, pids[i]) ? NULL : open_meter(census, pids[i]);

        if (meter)
            nt_process_meter_read(meter, &usage);
        if (meter && !usage.has_ended)
            enrol(census, pids[i], meter);
        else
            nt_process_meter_close(meter);
    }
    free(pids);
}

static void look(nt_census *census)
{
    if (census->follows_children) {
        find_children(census);
        find_orphans(census);
    }
    NT_LIST_EACH (link, &census->members) {
        nt_member *member = member_at(link);

        measure(census, member);
        /* A new process is a copy of its parent until it runs its own program. */
        member->looks++;
        if (member->meter && !(member->looks & (member->looks - 1)))
            describe(member);
    }
}

static void on_timer(void *owner)
{
    nt_census *census = owner;

    look(census);
    NT_LIST_EACH (link, &census->members) {
        nt_member *member = member_at(link);

        if (member->meter)
            census->watch(census->context, &member->facts);
        else if (!member->holds && (member->is_told || census->count > MOST_MEMBERS))
            forget(census, member);
    }
    if (census->running)
        nt_timer_start(census->timer, census->follows_children ? PERIOD : PERIOD_WITHOUT_CHILDREN);
}

nt_census *nt_census_new(uv_loop_t *loop, bool follows_children, nt_process_visitor *watch,
                         void *context)
{
    nt_census *census = nt_alloc(1, sizeof(*census));

    census->follows_children = follows_children;
    census->watch = watch;
    census->context = context;
    census->may_take_descriptors = nt_most_descriptors(uv_os_getpid()) >= AMPLE_DESCRIPTORS;
    census->timer = nt_timer_new(loop, on_timer, census);
    census->changed_at = uv_hrtime();
    nt_list_init(&census->members);
    if (follows_children)
        find_children(census);
    return census;
}

void nt_census_free(nt_census *census)
{
    NT_LIST_EACH (link, &census->members)
        forget(census, member_at(link));
    nt_timer_free(census->timer);
    nt_map_free(&census->seen);
    free(census);
}

nt_member *nt_census_add(nt_census *census, uv_pid_t pid, bool is_dotnet)
{
    nt_process_meter *meter;
    nt_member *member;

    if (census->follows_children && census->running)
        consider(census, pid); /* so that its ancestors come before it */
    if (is_running_member(census, pid))
        describe(member = find(census, (uint64_t)pid));
    else if ((meter = open_meter(census, pid)) != NULL)
        member = enrol(census, pid, meter);
    else
        return NULL;
    if (is_dotnet && member->meter) {
        member->facts.flags |= NT_PROCESS_IS_DOTNET;
        watch_memory_group(member);
    }
    return member;
}

void nt_census_note_exit(nt_census *census, uv_pid_t pid, int64_t exit_code)
{
    nt_member *member = find(census, (uint64_t)pid);

    if (member)
        measure(census, member);
    /* A code above that may stand for a signal. */
    if (member && member->facts.ending == NT_ENDING_UNKNOWN && exit_code <= NT_EXIT_SIGNAL) {
        member->facts.ending = NT_ENDING_EXITED;
        member->facts.code = (uint32_t)exit_code;
    }
}

void nt_census_note_hang(nt_census *census)
{
    NT_LIST_EACH (link, &census->members)
        if (member_at(link)->meter)
            member_at(link)->facts.flags |= NT_PROCESS_WAS_IN_HANG;
}

uint64_t nt_census_list(nt_census *census, nt_process_visitor *visit, void *context)
{
    look(census);
    NT_LIST_EACH (link, &census->members)
        if (member_at(link)->meter)
            visit(context, &member_at(link)->facts);
    return census->changed_at;
}

static bool descends_from(nt_census *census, const nt_member *member, const nt_member *ancestor)
{
    for (size_t steps = census->count; member && member != ancestor && steps; steps--)
        member = find(census, member->facts.parent);
    return member == ancestor;
}

void nt_census_tell(nt_census *census, nt_member *member, bool is_whole, nt_process_visitor *visit,
                    void *context)
{
    nt_job_process own;

    if (is_whole)
        look(census);
    own = member->facts;
    own.flags |= NT_PROCESS_IS_TRACED_HERE;
    visit(context, &own);
    member->is_told = !member->meter;
    NT_LIST_EACH (link, &census->members) {
        nt_member *other = member_at(link);

        if (!is_whole || other == member || other->is_told)
            continue;
        /* The last trace to close cannot be known, so in a hang each tells of the whole job. */
        if (!other->meter || (own.flags & NT_PROCESS_WAS_IN_HANG) ||
            descends_from(census, other, member) || descends_from(census, member, other))
            visit(context, &other->facts);
        other->is_told = !other->meter;
    }
}

void nt_member_hold(nt_member *member)
{
    member->holds++;
}

void nt_member_release(nt_member *member)
{
    member->holds--;
}

bool nt_census_has_ended(nt_census *census, nt_member *member)
{
    measure(census, member);
    return !member->meter;
}

const nt_job_process *nt_member_facts(const nt_member *member)
{
    return &member->facts;
}

const char *nt_member_folder(const nt_member *member)
{
    return member->folder;
}
