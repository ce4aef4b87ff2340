#include "inquiry.h"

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
