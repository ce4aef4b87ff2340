/* An await whose task never ended, or a method that awaits again and again. */
#include "inquiry.h"

/* xUnit says that it is running. */
static void add_unseen(nt_inquiry *inquiry, const nt_test *test)
{
    nt_diagnosis *diagnosis = nt_add_hang(inquiry, NULL, 0, NT_NO_FRAME, test->duration);

    diagnosis->test = test->name;
    diagnosis->text = nt_strdup(
        nt_has_holes(&inquiry->analysis->reading)
            ? "the test is on no stack, and events were dropped, so what it awaits is not known"
            : "the test is on no stack and in no await that was recorded; it may "
              "await a channel or a socket, or be in its set-up or clean-up");
}

/* An await that is young belongs to a loop, which is in the last method that has been there long.
 */
static size_t find_loop(const nt_inquiry *inquiry, const nt_chain *chain, size_t count)
{
    size_t at = 0;

    while (chain->test && at < count &&
           (!chain->links[at].await ||
            nt_link_age(inquiry, &chain->links[at]) >= chain->test->duration / 4))
        at++;
    return chain->test ? at : count;
}

static void explain(nt_inquiry *inquiry, const nt_chain *chain)
{
    size_t count = nt_certain_links(chain), loop = find_loop(inquiry, chain, count);
    uint32_t frame = nt_chain_frame(inquiry, chain, NT_MIN(loop + 1, count));
    const nt_link *last;
    nt_diagnosis *diagnosis;
    uint64_t age;

    /* Where events were dropped, an await that seems pending may have ended, and its test too. */
    if (!count || nt_has_holes(&inquiry->analysis->reading)) {
        if (chain->test && inquiry->analysis->tests.source == NT_TESTS_BY_EVENTS)
            add_unseen(inquiry, chain->test);
        return;
    }
    last = &chain->links[count - 1];
    age = nt_link_age(inquiry, last);
    diagnosis = nt_add_hang(inquiry, last, 1, frame, age);
    if (loop < count)
        diagnosis->text = nt_format("it has not returned, but its awaits do end; the latest, %s, "
                                    "began %s ago",
                                    nt_say_place(inquiry, frame), nt_show_duration(age).text);
    else
        diagnosis->text = nt_format("the task that is awaited %s has not ended in %s",
                                    nt_say_place(inquiry, frame), nt_show_duration(age).text);
    nt_cite_chain(inquiry, diagnosis, chain);
}

const nt_diagnosis_kind nt_endless_await = {"endless-await", "endless await", .explain = explain,
                                            .may_be_victim = true};
