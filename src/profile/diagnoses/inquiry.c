#include "inquiry.h"

#include <inttypes.h>
#include <string.h>

nt_diagnosis *nt_add_diagnosis(nt_inquiry *inquiry, const char *outcome, uint32_t frame)
{
    nt_diagnoses *all = inquiry->diagnoses;

    NT_GROW(all->items, all->count + 1, all->capacity);
    all->items[all->count] = (nt_diagnosis){
        .kind = inquiry->kind->name,
        .title = inquiry->kind->title,
        .analysis = nt_last_trace(inquiry->member),
        .pid = inquiry->member->facts.pid,
        .process = nt_strdup(inquiry->member->facts.name),
        .outcome = nt_strdup(outcome),
        .frame = frame,
    };
    return &all->items[all->count++];
}

/* How a chain has to do with a culprit, from the least telling on. */
typedef enum {
    UNRELATED,
    WAITS_FOR,
    STARTED,
    IS_PART
} relation;

static relation relate(const nt_inquiry *inquiry, const nt_chain *chain, const nt_link *culprit)
{
    relation here = IS_PART, best = UNRELATED;

    for (const nt_link *link = chain->links; link && link < chain->links + chain->count; link++) {
        if (link->kind != NT_BY_TASK)
            here = NT_MIN(here, link->kind == NT_BY_LOCK ? WAITS_FOR : STARTED);
        if (nt_same_link(link, culprit))
            best = NT_MAX(best, here);
        else if (here >= STARTED && nt_link_was_started_by(&inquiry->waits, culprit, link))
            best = NT_MAX(best, STARTED);
    }
    return best;
}

/* Returns the chain that has most to do with them, if no other has as much. */
static const nt_chain *find_guilty(nt_inquiry *inquiry, const nt_link *culprits, size_t count)
{
    const nt_chain *guilty = NULL;
    relation closest = UNRELATED;
    size_t rivals = 0;

    for (nt_chain *chain = inquiry->chains; chain && chain < inquiry->chains + inquiry->chain_count;
         chain++) {
        relation best = UNRELATED;

        for (size_t i = 0; i < count && best != IS_PART; i++) {
            relation found = relate(inquiry, chain, &culprits[i]);

            best = NT_MAX(best, found);
        }
        chain->is_explained |= best != UNRELATED;
        if (best == UNRELATED && !chain->is_hung)
            continue;
        if (!guilty || best > closest) {
            guilty = chain;
            closest = best;
            rivals = 0;
        } else {
            rivals += best == closest;
        }
    }
    /* Tests that are each part of the cause are all guilty, and the oldest stands for them. */
    return !rivals || closest == IS_PART ? guilty : NULL;
}

nt_diagnosis *nt_add_hang(nt_inquiry *inquiry, const nt_link *culprits, size_t count,
                          uint32_t frame, uint64_t length)
{
    const nt_chain *guilty = find_guilty(inquiry, culprits, count);
    const nt_test *test = guilty ? guilty->test : NULL;
    nt_label time = nt_show_duration(test ? test->duration : length);
    const char *verb = inquiry->hang_fired ? "hung" : "had been stuck";
    nt_diagnosis *diagnosis = nt_add_diagnosis(
        inquiry, nt_strings_format(&inquiry->texts, "%s for %s", verb, time.text), frame);

    diagnosis->is_hang = true;
    diagnosis->test = test ? test->name : NULL;
    NT_GROW(diagnosis->threads, count, diagnosis->thread_capacity);
    for (size_t i = 0; i < count; i++)
        if (culprits[i].thread)
            diagnosis->threads[diagnosis->thread_count++] =
                nt_thread_id(inquiry->analysis, culprits[i].thread);
    return diagnosis;
}

uint64_t nt_link_age(const nt_inquiry *inquiry, const nt_link *link)
{
    if (link->await)
        return inquiry->analysis->profile.window.to - link->await->since;
    return link->thread->time - NT_MIN(link->thread->since, link->thread->time);
}

uint32_t nt_chain_frame(const nt_inquiry *inquiry, const nt_chain *chain, size_t count)
{
    uint32_t frame = NT_NO_FRAME;

    while (count && frame == NT_NO_FRAME)
        frame = nt_link_frame(&inquiry->waits, &chain->links[--count]);
    return frame;
}

size_t nt_certain_links(const nt_chain *chain)
{
    size_t count = 0;

    while (count < chain->count && chain->links[count].kind != NT_BY_GUESS)
        count++;
    return count;
}

bool nt_is_console_host(const nt_job_member *member)
{
    return nt_same_word(member->facts.name, "conhost");
}

enum {
    CALLS_A_LINE = 4
};

/* A reader of the source knows nothing of state machines. */
static char *written_name(const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = nt_function_of(frames, frame);
    size_t extra = nt_is_state_machine(function) ? strlen(NT_STATE_MACHINE) : 0;

    return nt_strndup(function->brief, strlen(function->brief) - extra);
}

char *nt_describe_place(const nt_frames *frames, uint32_t frame)
{
    char *line = nt_frame_place(&frames->items[frame]), *name = written_name(frames, frame);
    char *text = line ? nt_format("at %s in %s", line, name) : nt_format("in %s", name);

    free(line);
    free(name);
    return text;
}

const char *nt_say_place(nt_inquiry *inquiry, uint32_t frame)
{
    if (frame == NT_NO_FRAME)
        return "outside the application's code";
    return nt_strings_adopt(&inquiry->texts, nt_describe_place(inquiry->frames, frame));
}

const char *nt_say_line(nt_inquiry *inquiry, uint32_t frame)
{
    char *line = frame == NT_NO_FRAME ? NULL : nt_frame_place(&inquiry->frames->items[frame]);

    if (!line)
        return nt_say_place(inquiry, frame);
    return nt_strings_format(&inquiry->texts, "at %s", nt_strings_adopt(&inquiry->texts, line));
}

const char *nt_say_call(nt_inquiry *inquiry, uint32_t frame)
{
    const char *name = nt_strings_adopt(&inquiry->texts, written_name(inquiry->frames, frame));
    char *line = nt_frame_place(&inquiry->frames->items[frame]);

    return line ? nt_strings_format(&inquiry->texts, "%s (%s)", name,
                                    nt_strings_adopt(&inquiry->texts, line))
                : name;
}

const char *nt_say_thread(nt_inquiry *inquiry, const nt_link *thread)
{
    return nt_strings_format(&inquiry->texts, "%" PRIu64,
                             nt_thread_id(inquiry->analysis, thread->thread));
}

const char *nt_say_process(nt_inquiry *inquiry, const nt_job_process *process)
{
    return nt_strings_format(&inquiry->texts, "%s (pid %" PRIu32 ")", process->name, process->pid);
}

/*
 * Lists the call that the application made, its own innermost calls, and its outermost. An async
 * method's stub, and the first body of a loop that was compiled again, would only repeat a name.
 */
static void add_calls(nt_inquiry *inquiry, nt_buf *line, const nt_link *link)
{
    nt_calls calls = nt_link_calls(&inquiry->waits, link);
    const char *previous = "", *outermost = NULL;
    size_t count = 0;

    for (size_t at = 0; at < calls.depth; at++) {
        uint32_t frame = calls.frames[at];
        const char *name;

        if (!nt_is_application(inquiry->frames, frame))
            continue;
        name = nt_strings_adopt(&inquiry->texts, written_name(inquiry->frames, frame));
        if (strcmp(name, previous) == 0 ||
            (count && nt_has_role(inquiry->frames, frame, NT_ROLE_AWAITS_MAIN)))
            continue;
        if (!count && at && !link->thread->running)
            nt_buf_printf(line, "%s, from ", nt_say_call(inquiry, calls.frames[at - 1]));
        outermost = nt_say_call(inquiry, frame);
        if (++count < CALLS_A_LINE)
            nt_buf_printf(line, "%s%s", count > 1 ? ", from " : "", outermost);
        previous = name;
    }
    if (count >= CALLS_A_LINE)
        nt_buf_printf(line, ", %sfrom %s", count > CALLS_A_LINE ? "..., " : "", outermost);
    if (!count)
        nt_buf_puts(line, nt_say_call(inquiry, link->thread->stack.frames[link->group->anchor]));
}

void nt_cite_link(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_link *link)
{
    static const char *const leads[] = {
        [NT_BY_TASK] = "", [NT_BY_LOCK] = "the lock's owner, ", [NT_BY_GUESS] = "probably for: "};
    nt_buf line = {0};

    nt_buf_puts(&line, leads[link->kind]);
    if (link->await) {
        nt_buf_printf(&line, "await in %s", nt_say_call(inquiry, link->await->place->frame));
    } else {
        nt_buf_printf(&line, "thread %s: ", nt_say_thread(inquiry, link));
        add_calls(inquiry, &line, link);
    }
    nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}

static bool only_awaits_main(const nt_inquiry *inquiry, const nt_link *link)
{
    uint32_t frame = nt_link_frame(&inquiry->waits, link);

    return frame != NT_NO_FRAME && nt_has_role(inquiry->frames, frame, NT_ROLE_AWAITS_MAIN);
}

/* Of a series of awaits in the framework, the first says what the application asked for. */
void nt_cite_chain(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_chain *chain)
{
    bool was_framework = false;

    for (const nt_link *link = chain->links; link && link < chain->links + chain->count; link++) {
        bool is_framework = link->await && nt_link_frame(&inquiry->waits, link) == NT_NO_FRAME;

        if (link == chain->links && chain->count > 1 && only_awaits_main(inquiry, link))
            continue;
        if (!is_framework || !was_framework)
            nt_cite_link(inquiry, diagnosis, link);
        was_framework = is_framework;
    }
}

void nt_cite_process(nt_inquiry *inquiry, nt_diagnosis *diagnosis, const nt_job_process *process)
{
    nt_buf line = {0};

    nt_buf_printf(&line, "process %s", nt_say_process(inquiry, process));
    if (process->idle >= NT_SECOND)
        nt_buf_printf(&line, ", idle for %s", nt_show_duration(process->idle).text);
    if (*process->command)
        nt_buf_printf(&line, ": %s", process->command);
    nt_strings_adopt(&diagnosis->evidence, nt_buf_detach(&line));
}
