/* Threads that have stayed within one call, although their innermost calls may come and go. */
#include "inquiry.h"
#include "ntrace/profile/last_seen.h"

typedef struct {
    uint32_t frame;  /* at the line where it was most; NT_NO_FRAME if there is no such call */
    uint64_t length; /* for which the call has been on every stack */
    bool is_busy;    /* the thread was at work, rather than waiting */
} thread_stay;

/* Returns the innermost frame of that function, or NT_NO_FRAME. */
static uint32_t frame_in(const nt_frames *frames, nt_calls stack, uint32_t function)
{
    for (size_t at = 0; at < stack.depth; at++)
        if (frames->items[stack.frames[at]].function == function)
            return stack.frames[at];
    return NT_NO_FRAME;
}

/* Returns the first of the steps that have the function from then on. */
static size_t first_step_in(const nt_frames *frames, const nt_thread_state *seen, uint32_t function)
{
    size_t first = seen->trail_count;

    while (first && frame_in(frames, seen->trail[first - 1].stack, function) != NT_NO_FRAME)
        first--;
    return first;
}

static thread_stay measure(const nt_frames *frames, const nt_thread_state *seen, uint32_t function,
                           size_t first)
{
    uint64_t start = NT_MIN(nt_trail_at(seen, first).first, seen->time), previous = start;
    uint64_t most = 0, running = 0, all = 0;
    thread_stay stay = {NT_NO_FRAME, seen->time - start};
    nt_map times = {0};

    for (size_t i = first; i <= seen->trail_count; i++) {
        nt_stack_span step = nt_trail_at(seen, i);
        uint32_t frame = frame_in(frames, step.stack, function);
        uint64_t time = step.last - NT_MIN(previous, step.last) + 1;
        uint64_t *sum = nt_map_at(&times, frame);

        /* A sample that has no line should not outvote those that have one. */
        *sum = frames->items[frame].source.file ? *sum + time + 1 : 1;
        if (*sum > most) {
            most = *sum;
            stay.frame = frame;
        }
        all += time;
        running += step.running ? time : 0;
        previous = step.last;
    }
    nt_map_free(&times);
    stay.is_busy = seen->is_busy || running > all / 2;
    return stay;
}

/* Finds the application's innermost call that was on all the thread's stacks of the last `span`. */
static thread_stay stay_of(const nt_frames *frames, const nt_thread_state *seen, uint64_t span)
{
    nt_calls calls = nt_own_calls(frames, seen->stack);

    for (size_t at = 0; at < calls.depth; at++) {
        uint32_t function = frames->items[calls.frames[at]].function;
        size_t first;

        if (!nt_is_application(frames, calls.frames[at]))
            continue;
        first = first_step_in(frames, seen, function);
        if (!first || seen->trail[first - 1].last + span <= seen->time)
            return measure(frames, seen, function, first);
    }
    return (thread_stay){NT_NO_FRAME};
}

/* A thread that works on and on within one call. */

static void explain_busy_loop(nt_inquiry *inquiry, const nt_chain *chain)
{
    const nt_link *last = chain->count ? &chain->links[chain->count - 1] : NULL;
    nt_diagnosis *diagnosis;
    thread_stay stay;

    /* Outside a test, only a job that is idle counts as hung, and so this thread is no cause. */
    if (!chain->test || !last || !last->thread || last->thread->contended)
        return;
    stay = stay_of(inquiry->frames, last->thread, chain->test->duration / 2);
    if (!stay.is_busy || stay.length < chain->test->duration / 4)
        return;
    diagnosis = nt_add_hang(inquiry, last, 1, stay.frame, stay.length);
    diagnosis->text = nt_format("thread %s has been running %s for %s, without returning",
                                nt_say_thread(inquiry, last), nt_say_place(inquiry, stay.frame),
                                nt_show_duration(stay.length).text);
    nt_cite_chain(inquiry, diagnosis, chain);
}

const nt_diagnosis_kind nt_busy_loop = {"busy-loop", "busy loop", .explain = explain_busy_loop};

/* A thread that waits for something that the trace does not show, or keeps waking to look. */

enum {
    MOST_OTHERS = 4
};

/* Without their owners a ring of locks cannot be proved, but the other waiters hint at it. */
static void cite_other_lock_waits(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_link *own)
{
    const nt_waits *waits = &inquiry->waits;

    for (size_t i = 0; i < NT_MIN(waits->thread_count, MOST_OTHERS); i++) {
        const nt_link *link = &waits->threads[i];
        uint32_t frame = nt_link_frame(waits, link);

        if (link->group != own->group && link->group->rank <= NT_RANK_UNSEEN_LOCK)
            nt_strings_format(&diagnosis->evidence, "thread %s also waits, %s, %s",
                              nt_say_thread(inquiry, link), link->group->cause.phrase,
                              nt_say_place(inquiry, frame));
    }
}

static void explain_blocked(nt_inquiry *inquiry, const nt_chain *chain)
{
    size_t count = nt_certain_links(chain);
    const nt_link *last = count ? &chain->links[count - 1] : NULL;
    const char *cause;
    nt_diagnosis *diagnosis;
    uint64_t age;
    thread_stay stay;

    if (!last || !last->thread)
        return;
    age = nt_link_age(inquiry, last);
    stay = stay_of(inquiry->frames, last->thread, chain->test ? chain->test->duration / 2 : age);
    if (stay.frame == NT_NO_FRAME)
        stay = (thread_stay){nt_chain_frame(inquiry, chain, count), age};
    cause = last->group->cause.phrase;
    diagnosis = nt_add_hang(inquiry, last, 1, stay.frame, stay.length);
    diagnosis->text =
        nt_format("thread %s has been %s for %s, mostly waiting%s%s", nt_say_thread(inquiry, last),
                  nt_say_place(inquiry, stay.frame), nt_show_duration(stay.length).text,
                  cause ? ", now " : "", cause ? cause : "");
    nt_cite_chain(inquiry, diagnosis, chain);
    if (last->group->rank <= NT_RANK_UNSEEN_LOCK)
        cite_other_lock_waits(inquiry, diagnosis, last);
}

const nt_diagnosis_kind nt_blocked_thread = {"blocked", "blocked", .explain = explain_blocked,
                                             .may_be_victim = true};
