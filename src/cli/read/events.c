#include "ntrace/export/events.h"

#include <uv.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "reading.h"

enum {
    NAMES_SHOWN = 12
};

typedef struct {
    nt_trace_input input;
    nt_strings providers, events;
    bool stacks;
} events_settings;

static const nt_option options[] = {
    {NT_OPT_LIST, "--provider", NULL, "NAME", offsetof(events_settings, providers),
     "Only the events of this provider; repeatable, or with commas"},
    {NT_OPT_LIST, "--event", NULL, "NAME|ID", offsetof(events_settings, events),
     "Only this event, such as GC/Start; repeatable, or with commas"},
    {NT_OPT_FLAG, "--stacks", NULL, NULL, offsetof(events_settings, stacks),
     "Add each event's stack, innermost first"},
    NT_PROCESS_OPTION,
    NT_WINDOW_OPTIONS,
    {NT_OPT_END},
};

static void warn_of_no_match(const char *what, const nt_strings *typed, const nt_strings *present)
{
    nt_guess guess = {.typed = typed->items[0]};
    nt_buf list = {0};

    for (size_t i = 0; i < present->count; i++) {
        nt_guess_offer(&guess, present->items[i]);
        if (i <= NAMES_SHOWN)
            nt_buf_printf(&list, "%s%s", i ? ", " : "",
                          i < NAMES_SHOWN ? present->items[i] : "...");
    }
    if (guess.best && !nt_same_word(guess.best, guess.typed))
        nt_warn("no event matched; did you mean --%s %s?", what, guess.best);
    else
        nt_warn("no event matched; the trace's %ss are %s", what, nt_buf_text(&list));
    nt_buf_free(&list);
}

static void warn_of_listing(const nt_event_listing *listing, const nt_event_filter *filter,
                            bool has_nothing)
{
    nt_warn_of_reading(&listing->reading);
    if (listing->out_of_order)
        nt_warn("%s events lie too far from their place in the file to be put in time order",
                nt_show_count(listing->out_of_order).text);
    if (!has_nothing)
        return;
    if (listing->providers.count && !listing->names.count)
        warn_of_no_match("provider", filter->providers, &listing->providers);
    else if (listing->names.count && filter->events->count)
        warn_of_no_match("event", filter->events, &listing->names);
    else
        nt_warn("there are no events%s", listing->names.count ? " in that range" : "");
}

static int list_each(const nt_trace_set *set, const nt_event_filter *filter, nt_error *error)
{
    uint64_t written = 0;
    nt_sink sink = {0};
    int result = 0;

    for (size_t i = 0; i < set->count && !result && !sink.failure; i++) {
        bool is_last = i + 1 == set->count;
        nt_query query = set->queries[i];
        nt_event_listing listing;

        /* In a pipeline, the next program's output would run into the bar. */
        if (uv_guess_handle(1) != UV_FILE)
            query.progress = (nt_progress){0};
        result = nt_list_events(&query, filter, &sink, &listing, error);
        written += listing.written;
        if (!result && (is_last || sink.failure))
            result = nt_sink_commit(&sink, error);
        if (!result && !sink.failure)
            warn_of_listing(&listing, filter, is_last && !written);
        nt_event_listing_free(&listing);
    }
    nt_sink_free(&sink);
    return result;
}

static int run(void *settings, const nt_words *words)
{
    events_settings *s = settings;
    nt_strings providers = nt_strings_split_each(&s->providers, ',');
    nt_strings events = nt_strings_split_each(&s->events, ',');
    nt_trace_set set;
    nt_error error;
    int result = nt_trace_set_open(&set, &s->input, &words->operands, NULL, &error);

    if (!result)
        result = list_each(&set, &(nt_event_filter){&providers, &events, s->stacks, set.count > 1},
                           &error);
    nt_trace_set_free(&set);
    nt_strings_free(&providers);
    nt_strings_free(&events);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

const nt_command nt_events_command = {
    .name = "events",
    .summary = "Print a trace's events as JSON Lines, in time order",
    .usage = "FILE|FOLDER... [--provider NAME] [--event NAME] [options]",
    .description =
        "Each line has time_s, provider, event, id, thread and the decoded payload. FILE "
        "may be gzipped, or - for stdin. Rotated files are one trace. The processes of a job come "
        "one after another, and each line then has pid too.",
    .examples = "# Every exception, and where it was thrown\n"
                "ntrace events app.nettrace --event Exception/Start --stacks\n"
                "# Which events are there?\n"
                "ntrace events app.nettrace | jq -r .event | sort | uniq -c",
    .options = options,
    .settings_size = sizeof(events_settings),
    .least_operands = 1,
    .most_operands = NT_ANY_NUMBER,
    .run = run,
};
