#include "ntrace/native/sampler.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/native/address_space.h"
#include "ntrace/native/kernel_symbols.h"
#include "ntrace/os/file.h"
#include "ntrace/os/interrupter.h"
#include "ntrace/os/process.h"
#include "ntrace/os/threads.h"

/* Between two looks at the kernel's buffers, unless one fills or the owner is in a hurry. */
#define PAUSE (100 * NT_MILLISECOND)

/*
 * The kernel's names take some 70 ms of CPU time to load, which is more than all the sparse samples
 * of a short job cost. So at a sparse interval the first seconds go without them.
 */
#define NAMELESS_START (3 * NT_SECOND)

/* Where nobody tells of new mappings, they are read on a sign of one, and this often without. */
#define OLDEST_SURVEY (5 * NT_SECOND)

enum {
    MOST_WAITING = 4 << 20, /* bytes of news, of all processes; further samples count as lost */
    SURVEY_REST = 20,       /* times as long as one took that did not help */
    MOST_LISTINGS = 8,
    THREADS_AT_ONCE = 16,
    MOST_INNER_IDS = 4096
};

/* A way to take samples. */
typedef struct {
    nt_sampled_state state;
    int (*attach)(nt_sampled *process, nt_error *error);
    void (*detach)(nt_sampled *process); /* also after an attach that failed */
    void (*drain)(nt_sampled *process);  /* NULL if the kernel's buffers have its records */
} engine;

struct nt_sampled {
    nt_sampler *sampler;
    uv_pid_t pid;
    /* Under the lock: */
    nt_list ready; /* news */
    nt_sampled_state state;
    nt_error refusal;
    bool is_abandoned;
    /* The thread's own, except that the link is under the lock until the thread has it: */
    nt_list link;
    const engine *engine; /* NULL if there is none */
    nt_interrupter *interrupter;
    nt_address_space *space;
    void *guide; /* of that space */
    bool has_namespace;
    nt_map inner_ids;
    uint64_t time;          /* of its latest record */
    uint64_t lost;          /* samples, that no news has told of */
    bool may_lack_mappings; /* since records were lost */
    uint64_t surveyed_at, rests_until;
};

struct nt_sampler {
    const nt_code_guide *guide;
    uint64_t interval;
    uint64_t names_kernel_from; /* the time of the first sample whose kernel frames are named */
    uv_mutex_t lock;
    uv_cond_t asked; /* wakes the thread, unless it waits for the kernel */
    /* Under the lock: */
    nt_perf *perf;                    /* NULL until it is open */
    nt_kernel_symbols *loaded_kernel; /* `kernel` once it is loaded, and from then on the owner's */
    uint64_t complete_until;
    nt_list arrivals;
    size_t waiting; /* bytes of news that is ready */
    bool is_asked, is_abandoned;
    /* The thread's own: */
    nt_error refusal; /* if there is no `perf` */
    nt_list processes, libraries;
    nt_kernel_symbols *kernel; /* NULL until a sample needs it */
    nt_code_stack stack;
};

static void move_link(nt_list *link, nt_list *list)
{
    nt_list_remove(link);
    nt_list_add(list, link);
}

static size_t size_of_news(size_t depth)
{
    return sizeof(nt_sampler_news) + depth * sizeof(nt_code_frame);
}

static nt_sampler_news *new_news(const nt_sampled *process, nt_news_kind kind, size_t depth)
{
    nt_sampler_news *news = nt_alloc(1, size_of_news(depth));

    news->kind = kind;
    news->time = process->time;
    news->depth = depth;
    return news;
}

/* Takes ownership of `news`. */
static void publish(nt_sampled *process, nt_sampler_news *news)
{
    nt_sampler *sampler = process->sampler;

    uv_mutex_lock(&sampler->lock);
    if (process->is_abandoned ||
        (news->kind == NT_NEWS_SAMPLE && sampler->waiting > MOST_WAITING)) {
        process->lost++;
        free(news);
    } else {
        sampler->waiting += size_of_news(news->depth);
        nt_list_add(&process->ready, &news->link);
    }
    uv_mutex_unlock(&sampler->lock);
}

static void on_unload(void *context, const nt_native_function *function)
{
    nt_sampler_news *news = new_news(context, NT_NEWS_UNLOAD, 1);

    news->frames[0] = (nt_code_frame){function->start, function};
    publish(context, news);
}

/* Only a thread that still exists can be asked. */
static uint64_t inner_id(nt_sampled *process, uv_pid_t thread)
{
    uint64_t *known;

    if (!process->has_namespace)
        return (uint64_t)thread;
    if (process->inner_ids.count > MOST_INNER_IDS)
        nt_map_free(&process->inner_ids);
    known = nt_map_at(&process->inner_ids, (uint64_t)thread);
    if (!*known) {
        *known = nt_process_inner_pid(thread);
        if (*known == (uint64_t)thread && nt_process_state_of(thread) == NT_PROCESS_GONE)
            *known = NT_ENDED_THREADS;
    }
    return *known;
}

static void survey(nt_sampled *process)
{
    nt_address_space_survey(process->space);
    process->surveyed_at = uv_hrtime();
    process->may_lack_mappings = false;
}

/* Returns whether it met an address in no known mapping. */
static bool unwind_once(nt_sampled *process, const nt_perf_record *record, nt_code_stack *stack)
{
    uint64_t misses = nt_address_space_misses(process->space);

    nt_unwind(process->space, &record->state, stack);
    return nt_address_space_misses(process->space) > misses;
}

static void unwind(nt_sampled *process, const nt_perf_record *record, nt_code_stack *stack)
{
    bool has_missed = unwind_once(process, record, stack);
    uint64_t began = uv_hrtime();

    if (!process->interrupter || record->time < process->surveyed_at ||
        began < (has_missed ? process->rests_until : process->surveyed_at + OLDEST_SURVEY))
        return;
    survey(process);
    if (unwind_once(process, record, stack)) /* so that was no code at all */
        process->rests_until = began + SURVEY_REST * (process->surveyed_at - began);
}

static void take_sample(nt_sampled *process, const nt_perf_record *record)
{
    const nt_thread_context *state = &record->state;
    nt_sampler *sampler = process->sampler;
    nt_code_stack *stack = &sampler->stack;
    bool is_named = record->time >= sampler->names_kernel_from;
    size_t kernel_depth = is_named ? state->kernel_depth : NT_MIN(state->kernel_depth, 1);
    nt_sampler_news *news;

    unwind(process, record, stack);
    news = new_news(process, NT_NEWS_SAMPLE, kernel_depth + stack->depth);
    news->thread = inner_id(process, record->thread);
    news->weight = record->weight;
    news->is_cut = stack->is_cut;
    /* All but the first are return addresses. Without names, one frame at 0 stands for them all. */
    for (size_t i = 0; is_named && i < kernel_depth; i++)
        news->frames[i].address = state->kernel_frames[i] - (i > 0);
    memcpy(news->frames + kernel_depth, stack->frames, stack->depth * sizeof(*stack->frames));
    news->kernel_depth = kernel_depth;
    if (is_named && kernel_depth && !sampler->kernel)
        sampler->kernel = nt_kernel_symbols_new(NT_KALLSYMS);
    publish(process, news);
}

static void take_record(nt_sampled *process, const nt_perf_record *record)
{
    process->time = NT_MAX(process->time, record->time);
    if (record->kind == NT_PERF_SAMPLE) {
        take_sample(process, record);
    } else if (record->kind == NT_PERF_MAPPING) {
        nt_address_space_map(process->space, &record->mapping);
    } else if (record->kind == NT_PERF_LOSS) {
        process->lost += record->lost;
        process->may_lack_mappings = true;
    } else if (process->has_namespace) {
        *nt_map_at(&process->inner_ids, (uint64_t)record->thread) = 0;
    }
}

static void on_record(void *context, nt_perf_record *record)
{
    nt_sampler *sampler = context;

    NT_LIST_EACH (link, &sampler->processes) {
        nt_sampled *process = NT_OWNER(link, nt_sampled, link);

        if (process->pid == record->pid && process->space && !process->interrupter)
            take_record(process, record);
        else if (!record->pid && process->space)
            process->may_lack_mappings = true;
    }
}

/* The kernel's sampler. */

/* Adds the threads that are not in `added` yet. */
static int add_threads(nt_sampled *process, nt_map *added, nt_error *error)
{
    nt_sampler *sampler = process->sampler;
    char *folder = nt_format("/proc/%d/task", (int)process->pid);
    nt_strings names = {0};
    int result = 0;

    nt_folder_list(folder, &names);
    for (size_t i = 0; i < names.count && !result; i++) {
        uint64_t thread = strtoull(names.items[i], NULL, 10);

        if ((*nt_map_at(added, thread))++)
            continue;
        result = nt_perf_add_thread(sampler->perf, process->pid, (uv_pid_t)thread, error);
        if (added->count % THREADS_AT_ONCE == 0)
            nt_perf_drain(sampler->perf, on_record, sampler);
    }
    if (!added->count)
        result = nt_fail(error, NT_E_USAGE, "the kernel's sampler cannot list %s", folder);
    nt_strings_free(&names);
    free(folder);
    return result;
}

/* A thread that is not sampled yet may start another or map code, so both are looked at again. */
static int attach_events(nt_sampled *process, nt_error *error)
{
    nt_map added = {0};
    size_t before;
    int result, listings = 0;

    *error = process->sampler->refusal;
    if (!process->sampler->perf)
        return -1;
    do {
        before = added.count;
        result = add_threads(process, &added, error);
    } while (!result && added.count > before && ++listings < MOST_LISTINGS);
    survey(process);
    nt_map_free(&added);
    return result;
}

static bool is_user_mode_only(const nt_sampler *sampler)
{
    return sampler->perf && !nt_perf_sees_kernel(sampler->perf);
}

static int attach_whole_events(nt_sampled *process, nt_error *error)
{
    if (is_user_mode_only(process->sampler))
        return nt_fail(error, NT_E_USAGE,
                       "the kernel's sampler leaves out time in the kernel, but for root, with "
                       "CAP_PERFMON, or after `sudo sysctl kernel.perf_event_paranoid=1`");
    return attach_events(process, error);
}

static int attach_user_events(nt_sampled *process, nt_error *error)
{
    nt_error refusal = {0};

    if (!is_user_mode_only(process->sampler))
        return -1;
    if (attach_events(process, &refusal) == 0)
        return 0;
    *error = refusal;
    return -1;
}

static void detach_events(nt_sampled *process)
{
    if (process->sampler->perf)
        nt_perf_remove_process(process->sampler->perf, process->pid);
}

/* The interrupter. */

static int add_second_refusal(nt_error *error, const nt_error *second)
{
    return nt_fail(error, NT_E_USAGE, "%s. Nor can ntrace interrupt threads: %s", error->text,
                   second->text);
}

static int attach_interrupter(nt_sampled *process, nt_error *error)
{
    nt_error refusal;

    process->interrupter = nt_interrupter_start(process->pid, process->sampler->interval, &refusal);
    return process->interrupter ? 0 : add_second_refusal(error, &refusal);
}

static void detach_interrupter(nt_sampled *process)
{
    if (process->interrupter)
        nt_interrupter_stop(process->interrupter);
    process->interrupter = NULL;
}

static void on_interrupt(void *context, nt_perf_record *record)
{
    take_record(context, record);
}

static void drain_interrupter(nt_sampled *process)
{
    nt_interrupter_drain(process->interrupter, on_interrupt, process);
}

/* The truest first. Each that fails leaves its reason in the error that it was given. */
static const engine engines[] = {
    {NT_SAMPLED_IN_KERNEL_TOO, attach_whole_events, detach_events},
    {NT_SAMPLED_BY_INTERRUPTS, attach_interrupter, detach_interrupter, drain_interrupter},
    {NT_SAMPLED_IN_USER_MODE, attach_user_events, detach_events},
};

int nt_sampler_check(nt_error *error)
{
    nt_error first, second;

    if (nt_perf_check(&first) == 0 || nt_interrupter_check(&second) == 0)
        return 0;
    *error = first;
    return add_second_refusal(error, &second);
}

static void detach(nt_sampled *process)
{
    if (process->engine)
        process->engine->detach(process);
    if (process->space)
        process->sampler->guide->close(process->guide);
    nt_address_space_free(process->space);
    nt_map_free(&process->inner_ids);
    process->engine = NULL;
    process->space = NULL;
    process->lost = 0;
    process->may_lack_mappings = false;
}

static void welcome(nt_sampled *process)
{
    nt_sampler *sampler = process->sampler;
    nt_error refusal = {0};

    process->has_namespace = nt_process_inner_pid(process->pid) != (uint64_t)process->pid;
    process->space = nt_address_space_new(process->pid, &sampler->libraries, on_unload, process);
    process->guide = sampler->guide->open(process->pid);
    nt_address_space_find_parts(process->space, sampler->guide->find_part, process->guide);
    survey(process);
    for (size_t i = 0; i < NT_COUNT(engines) && !process->engine; i++) {
        if (engines[i].attach(process, &refusal) == 0)
            process->engine = &engines[i];
        else
            engines[i].detach(process);
    }
    if (!process->engine)
        detach(process);
    uv_mutex_lock(&sampler->lock);
    process->state = process->engine ? process->engine->state : NT_SAMPLED_NEVER;
    process->refusal = refusal;
    uv_mutex_unlock(&sampler->lock);
}

static void own_up_to_losses(nt_sampled *process)
{
    nt_sampler_news *news;

    if (process->may_lack_mappings && uv_hrtime() - process->surveyed_at > NT_SECOND)
        survey(process);
    if (!process->lost)
        return;
    news = new_news(process, NT_NEWS_LOSS, 0);
    news->lost = process->lost;
    process->lost = 0;
    publish(process, news);
}

/* Takes in and lets go of processes, as the owner has asked. False once it wants no more. */
static bool attend_to_owner(nt_sampler *sampler)
{
    nt_list arrived, left;
    bool goes_on;

    nt_list_init(&arrived);
    nt_list_init(&left);
    uv_mutex_lock(&sampler->lock);
    NT_LIST_EACH (link, &sampler->processes)
        if (NT_OWNER(link, nt_sampled, link)->is_abandoned)
            move_link(link, &left);
    NT_LIST_EACH (link, &sampler->arrivals)
        move_link(link, NT_OWNER(link, nt_sampled, link)->is_abandoned ? &left : &arrived);
    sampler->is_asked = false;
    goes_on = !sampler->is_abandoned;
    uv_mutex_unlock(&sampler->lock);
    NT_LIST_EACH (link, &left) {
        nt_sampled *process = NT_OWNER(link, nt_sampled, link);

        detach(process);
        free(process);
    }
    NT_LIST_EACH (link, &arrived) {
        move_link(link, &sampler->processes);
        welcome(NT_OWNER(link, nt_sampled, link));
    }
    return goes_on;
}

/* The kernel's names take long to load, so each call does a part. False while more is to come. */
static bool gather(nt_sampler *sampler)
{
    uint64_t began = uv_hrtime();
    bool has_names;

    if (sampler->perf)
        nt_perf_drain(sampler->perf, on_record, sampler);
    NT_LIST_EACH (link, &sampler->processes) {
        nt_sampled *process = NT_OWNER(link, nt_sampled, link);

        if (process->engine && process->engine->drain)
            process->engine->drain(process);
        own_up_to_losses(process);
    }
    has_names =
        !sampler->kernel || sampler->loaded_kernel || nt_kernel_symbols_load(sampler->kernel);
    if (has_names) {
        uv_mutex_lock(&sampler->lock);
        sampler->loaded_kernel = sampler->kernel;
        sampler->complete_until = began;
        uv_mutex_unlock(&sampler->lock);
    }
    return has_names;
}

static void rest(nt_sampler *sampler)
{
    uint64_t pause = nt_list_empty(&sampler->processes) ? 100 * PAUSE : PAUSE;

    NT_LIST_EACH (link, &sampler->processes)
        if (NT_OWNER(link, nt_sampled, link)->interrupter)
            pause = NT_MIN(PAUSE, NT_INTERVALS_BETWEEN_DRAINS * sampler->interval);
    if (sampler->perf) {
        nt_perf_wait(sampler->perf, pause);
        return;
    }
    uv_mutex_lock(&sampler->lock);
    if (!sampler->is_asked)
        uv_cond_timedwait(&sampler->asked, &sampler->lock, pause);
    uv_mutex_unlock(&sampler->lock);
}

static void run(void *context)
{
    nt_sampler *sampler = context;
    nt_perf *perf =
        nt_perf_open(sampler->interval, sampler->interval >= NT_SPARSE_INTERVAL, &sampler->refusal);

    uv_mutex_lock(&sampler->lock);
    sampler->perf = perf;
    uv_mutex_unlock(&sampler->lock);
    while (attend_to_owner(sampler))
        if (gather(sampler))
            rest(sampler);
    if (perf)
        nt_perf_close(perf);
    nt_kernel_symbols_free(sampler->kernel);
    uv_cond_destroy(&sampler->asked);
    uv_mutex_destroy(&sampler->lock);
    free(sampler);
}

nt_sampler *nt_sampler_new(uint64_t interval, const nt_code_guide *guide)
{
    nt_sampler *sampler = nt_alloc(1, sizeof(*sampler));
    uv_thread_t thread;

    sampler->guide = guide;
    sampler->interval = interval;
    sampler->names_kernel_from = interval < NT_SPARSE_INTERVAL ? 0 : uv_hrtime() + NAMELESS_START;
    nt_list_init(&sampler->arrivals);
    nt_list_init(&sampler->processes);
    nt_list_init(&sampler->libraries);
    if (uv_mutex_init(&sampler->lock) || uv_cond_init(&sampler->asked) ||
        uv_thread_create(&thread, run, sampler)) {
        free(sampler);
        return NULL;
    }
    return sampler;
}

/* Unlocks the sampler, which the thread may then free. */
static void wake_and_unlock(nt_sampler *sampler)
{
    if (sampler->perf)
        nt_perf_wake(sampler->perf);
    sampler->is_asked = true;
    uv_cond_signal(&sampler->asked);
    uv_mutex_unlock(&sampler->lock);
}

void nt_sampler_free(nt_sampler *sampler)
{
    if (!sampler)
        return;
    uv_mutex_lock(&sampler->lock);
    sampler->is_abandoned = true;
    wake_and_unlock(sampler);
}

nt_sampled *nt_sampled_new(nt_sampler *sampler, uv_pid_t pid)
{
    nt_sampled *process = nt_alloc(1, sizeof(*process));

    process->sampler = sampler;
    process->pid = pid;
    nt_list_init(&process->ready);
    uv_mutex_lock(&sampler->lock);
    nt_list_add(&sampler->arrivals, &process->link);
    wake_and_unlock(sampler);
    return process;
}

void nt_sampled_free(nt_sampled *process)
{
    if (!process)
        return;
    uv_mutex_lock(&process->sampler->lock);
    process->is_abandoned = true;
    NT_LIST_EACH (link, &process->ready) {
        nt_sampler_news *news = NT_OWNER(link, nt_sampler_news, link);

        process->sampler->waiting -= size_of_news(news->depth);
        free(news);
    }
    wake_and_unlock(process->sampler);
}

nt_sampled_state nt_sampled_state_of(nt_sampled *process, nt_error *refusal)
{
    nt_sampled_state state;

    uv_mutex_lock(&process->sampler->lock);
    state = process->state;
    *refusal = process->refusal;
    uv_mutex_unlock(&process->sampler->lock);
    return state;
}

uint64_t nt_sampled_until(nt_sampled *process)
{
    uint64_t until;

    uv_mutex_lock(&process->sampler->lock);
    until = process->state == NT_SAMPLED_NEVER  ? UINT64_MAX
            : process->state == NT_SAMPLED_SOON ? 0
                                                : process->sampler->complete_until;
    uv_mutex_unlock(&process->sampler->lock);
    return until;
}

void nt_sampled_hurry(nt_sampled *process)
{
    uv_mutex_lock(&process->sampler->lock);
    wake_and_unlock(process->sampler);
}

/* Call it under the lock. */
static nt_sampler_news *take_ready(nt_sampled *process, uint64_t until)
{
    nt_sampler_news *news;

    if (nt_list_empty(&process->ready) || process->state == NT_SAMPLED_SOON ||
        process->state == NT_SAMPLED_NEVER)
        return NULL;
    news = NT_OWNER(process->ready.next, nt_sampler_news, link);
    if (news->time > until)
        return NULL;
    nt_list_remove(&news->link);
    process->sampler->waiting -= size_of_news(news->depth);
    for (nt_code_frame *frame = news->frames; frame < news->frames + news->kernel_depth; frame++)
        frame->function = nt_kernel_function(process->sampler->loaded_kernel, frame->address);
    return news;
}

nt_sampler_news *nt_sampled_take(nt_sampled *process, uint64_t until)
{
    nt_sampler_news *news;

    uv_mutex_lock(&process->sampler->lock);
    news = take_ready(process, until);
    uv_mutex_unlock(&process->sampler->lock);
    return news;
}
