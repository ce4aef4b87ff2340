/* A thread that waits for something that the trace does not show, or keeps waking to look. */
#include "stay.h"
#include "wording.h"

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

static void explain(nt_inquiry *inquiry, const nt_chain *chain)
{
    size_t count = nt_certain_links(chain);
    const nt_link *last = count ? &chain->links[count - 1] : NULL;
    const char *cause;
    nt_diagnosis *diagnosis;
    uint64_t age;
    nt_stay stay;

    if (!last || !last->thread)
        return;
    age = nt_link_age(inquiry, last);
    stay = nt_stay_of(inquiry->frames, last->thread, chain->test ? chain->test->duration / 2 : age);
    if (stay.frame == NT_NO_FRAME)
        stay = (nt_stay){nt_chain_frame(inquiry, chain, count), age};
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

const nt_diagnosis_kind nt_blocked = {"blocked", "blocked", .explain = explain,
                                      .may_be_victim = true};
