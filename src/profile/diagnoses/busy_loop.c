/* A thread that works on and on within one call. */
#include "stay.h"
#include "wording.h"

static void explain(nt_inquiry *inquiry, const nt_chain *chain)
{
    const nt_link *last = chain->count ? &chain->links[chain->count - 1] : NULL;
    nt_diagnosis *diagnosis;
    nt_stay stay;

    /* Outside a test, only a job that is idle counts as hung, and so this thread is no cause. */
    if (!chain->test || !last || !last->thread || last->thread->contended)
        return;
    stay = nt_stay_of(inquiry->frames, last->thread, chain->test->duration / 2);
    if (!stay.is_busy || stay.length < chain->test->duration / 4)
        return;
    diagnosis = nt_add_hang(inquiry, last, 1, stay.frame, stay.length);
    diagnosis->text = nt_format("thread %s has been running %s for %s, without returning",
                                nt_say_thread(inquiry, last), nt_say_place(inquiry, stay.frame),
                                nt_show_duration(stay.length).text);
    nt_cite_chain(inquiry, diagnosis, chain);
}

const nt_diagnosis_kind nt_busy_loop = {"busy-loop", "busy loop", .explain = explain};
