/*
 * The collector of outgoing calls. A call is tallied when it ends: under its request while that is
 * open, since only its end tells its route, and otherwise among all.
 */
#include "calls.h"

#include <string.h>

#include "../waits/waits.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/test_events.h"

enum {
    MOST_OPEN = 4096,
    MOST_SHAPES = 4096,
    MOST_TALLIES = 256 /* of one request; any more count only among all */
};

typedef struct {
    const char *route; /* NULL outside a request, and within one that is open */
    const char *test;  /* if xUnit's events name it */
    uint32_t shape, kind;
    uint32_t stack, chain; /* a kept one at its start; and that of its first await, if any */
} call_key;

typedef struct nt_call_tally {
    call_key key;
    nt_call_sums sums;
} tally;

typedef struct {
    call_key key;
    uint64_t id;
    uint64_t activity, own_activity; /* of its request; and one that its driver began, or 0 */
    uint64_t start, thread;
    uint32_t task;      /* of its first await, while that lasts */
    bool awaits_driver; /* an outer layer has told of it, and the driver may do so too */
    bool is_echo;       /* the driver did: this only waits for that end */
    bool is_untimed;
} open_call;

typedef struct {
    nt_call_tallies tallies;
    uint64_t open_count, busy_since;
} request_calls;

typedef struct {
    nt_pass *pass;
    nt_pool shapes;
    nt_buf shape;
    open_call *open; /* the oldest first */
    size_t open_count, open_capacity;
    nt_map requests; /* by the activity of an open one: its request_calls, or NULL before a call */
    nt_map route_counts; /* by the address of a route's text */
    nt_map just_began;   /* by thread: 1 from a call's start until the next await */
    nt_test_events test_events;
    nt_pool test_names;
    nt_map tests; /* by its activity: the number + 1 of its name */
    nt_pool keys; /* of `all`, in its order */
    nt_call_tallies all;
} collector;

static uint32_t number_of_shape(collector *calls)
{
    const char *shape = calls->shape.length ? calls->shape.data : "[a batch of commands]";

    if (calls->shapes.count >= MOST_SHAPES &&
        nt_pool_find(&calls->shapes, shape, strlen(shape)) == NT_NOT_INTERNED)
        shape = "[other shapes]";
    return nt_intern_text(&calls->shapes, shape);
}

/* A test's start begins an activity, which all that it does inherits. */
static void add_test(collector *calls, const nt_event *event, uint64_t time)
{
    nt_transition start = {NT_TRANSITION_TEST, time, event->thread,
                           nt_activity_digest(event->activity)};
    uint32_t number = nt_test_events_add(&calls->test_events, event, time);
    char *name;

    if (number == NT_NOT_INTERNED || !start.activity || strcmp(event->type->name, "TestStart") != 0)
        return;
    name = nt_test_of(nt_test_events_name(&calls->test_events, number));
    start.place = nt_intern_text(&calls->test_names, name);
    nt_transitions_add(&calls->pass->transitions, start);
    free(name);
}

static void add_call(collector *calls, const nt_event *event, uint64_t time)
{
    nt_call_note note = nt_read_call_note(event, &calls->shape);
    nt_transition transition = {NT_TRANSITION_CALL_END, time, event->thread,
                                nt_activity_digest(event->activity), note.id};

    if (!note.step)
        return;
    if (note.step == NT_CALL_FAILS)
        transition.kind = NT_TRANSITION_CALL_FAILURE;
    if (note.step == NT_CALL_BEGINS) {
        transition.kind = note.is_outer ? NT_TRANSITION_OUTER_CALL : NT_TRANSITION_CALL;
        transition.task = note.kind;
        transition.place = number_of_shape(calls);
        transition.stack = nt_stack_keep(&calls->pass->stacks, event, NT_RUNTIME_DEPTH);
    }
    /* An event of such a name gets an activity id of its own. */
    if (note.step == NT_CALL_BEGINS && nt_has_suffix(event->type->name, "Start")) {
        transition.own_activity = transition.activity;
        transition.activity = nt_activity_digest(event->related_activity);
    }
    nt_transitions_add(&calls->pass->transitions, transition);
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *calls = self;

    if (nt_was_not_recording(calls->pass->analysis, "calls"))
        return;
    if (event->type->kind == NT_EVENT_OTHER)
        add_test(calls, event, time);
    else
        add_call(calls, event, time);
}

static void add_sums(nt_call_sums *sums, nt_call_sums more)
{
    sums->count += more.count;
    sums->failed += more.failed;
    sums->unfinished += more.unfinished;
    sums->untimed += more.untimed;
    sums->total += more.total;
    sums->longest = NT_MAX(sums->longest, more.longest);
}

static void add_to_all(collector *calls, tally added)
{
    nt_call_tallies *all = &calls->all;
    uint32_t index = nt_intern(&calls->keys, &added.key, sizeof(added.key));

    if (index == all->count)
        NT_APPEND(all->items, all->count, all->capacity, (tally){added.key});
    add_sums(&all->items[index].sums, added.sums);
}

static bool add_to_request(nt_call_tallies *list, tally added)
{
    size_t i = 0;

    while (i < list->count && memcmp(&list->items[i].key, &added.key, sizeof(added.key)) != 0)
        i++;
    if (i == MOST_TALLIES)
        return false;
    if (i == list->count)
        NT_APPEND(list->items, list->count, list->capacity, (tally){added.key});
    add_sums(&list->items[i].sums, added.sums);
    return true;
}

/* NULL unless that request is open. */
static request_calls *request_of(collector *calls, uint64_t activity)
{
    uint64_t *found = nt_map_find(&calls->requests, activity);

    if (found && !*found)
        *found = (uintptr_t)nt_alloc(1, sizeof(request_calls));
    return found ? (request_calls *)(uintptr_t)*found : NULL; /* NOLINT(*-no-int-to-ptr) */
}

static void end_call(collector *calls, open_call *open, uint64_t time, nt_call_sums sums)
{
    open_call call = *open;
    request_calls *request = call.is_echo ? NULL : request_of(calls, call.activity);

    calls->open_count--;
    memmove(open, open + 1, (size_t)(calls->open + calls->open_count - open) * sizeof(*open));
    if (request && request->open_count && !--request->open_count)
        request->tallies.busy += time - request->busy_since;
    if (call.is_echo || time < calls->pass->profile->window.from)
        return;
    sums.count = 1;
    sums.untimed |= call.is_untimed;
    sums.total = sums.longest = sums.untimed ? 0 : time - NT_MIN(time, call.start);
    if (!request || !add_to_request(&request->tallies, (tally){call.key, sums}))
        add_to_all(calls, (tally){call.key, sums});
}

/* A driver is called on the same thread, and with the same text, unless an interceptor steps in. */
static bool joins_outer(collector *calls, const open_call *call)
{
    for (size_t i = calls->open_count; i--;) {
        open_call *outer = &calls->open[i];

        if (outer->awaits_driver && outer->activity == call->activity &&
            (outer->thread == call->thread || outer->key.shape == call->key.shape)) {
            outer->awaits_driver = false;
            return true;
        }
    }
    return false;
}

static uint64_t activity_around(const collector *calls, uint64_t activity)
{
    for (size_t i = calls->open_count; activity && i--;)
        if (calls->open[i].own_activity == activity)
            return calls->open[i].activity;
    return activity;
}

static void begin_call(collector *calls, const nt_transition *transition)
{
    open_call call = {
        {NULL, NULL, transition->place, transition->task, transition->stack, NT_NO_CHAIN},
        transition->amount,
        activity_around(calls, transition->activity),
        transition->own_activity,
        transition->time,
        transition->thread,
        .awaits_driver = transition->kind == NT_TRANSITION_OUTER_CALL,
    };
    request_calls *request = request_of(calls, call.activity);
    uint32_t test = (uint32_t)nt_map_get(&calls->tests, call.activity);

    call.key.test = test ? nt_pool_text(&calls->test_names, test - 1) : NULL;
    if (calls->open_count == MOST_OPEN)
        end_call(calls, calls->open, call.start, (nt_call_sums){.untimed = 1});
    call.is_echo =
        !call.awaits_driver && call.key.kind == NT_CALL_DATABASE && joins_outer(calls, &call);
    if (request && !call.is_echo && !request->open_count++)
        request->busy_since = call.start;
    *nt_map_at(&calls->just_began, call.thread) = 1;
    NT_APPEND(calls->open, calls->open_count, calls->open_capacity, call);
}

/*
 * Unless it has failed, Npgsql's end has only the activity of its request. If several calls of that
 * are open, the sum of their times is the same whichever has ended, so only calls that differ lose
 * theirs.
 */
static open_call *find_unnamed(collector *calls, uint64_t told)
{
    uint64_t activity = activity_around(calls, told);
    open_call *oldest = NULL, *end = calls->open + calls->open_count;
    bool differ = false;

    for (open_call *call = calls->open; call < end; call++) {
        if (told && !call->id && call->own_activity == told)
            return call;
        if (call->id || call->activity != activity)
            continue;
        oldest = oldest ? oldest : call;
        differ |= call->key.shape != oldest->key.shape || call->is_echo != oldest->is_echo;
    }
    for (open_call *call = calls->open; differ && call < end; call++)
        call->is_untimed |= !call->id && call->activity == activity;
    return oldest;
}

static void take_end(collector *calls, const nt_transition *transition)
{
    open_call *call = NULL;

    if (!transition->amount && calls->open_count)
        call = find_unnamed(calls, transition->activity);
    for (size_t i = calls->open_count; transition->amount && !call && i--;)
        call = calls->open[i].id == transition->amount ? &calls->open[i] : NULL;
    if (call)
        end_call(calls, call, transition->time,
                 (nt_call_sums){.failed = transition->kind == NT_TRANSITION_CALL_FAILURE});
}

/* A call that begins after an await has few callers on its stack. Its own await has them all. */
static void take_await(collector *calls, const nt_transition *transition)
{
    bool is_first = transition->kind == NT_TRANSITION_AWAIT &&
                    nt_map_get(&calls->just_began, transition->thread);

    if (!is_first && transition->kind != NT_TRANSITION_RESUME)
        return;
    if (is_first)
        nt_map_remove(&calls->just_began, transition->thread);
    for (size_t i = calls->open_count; i--;) {
        open_call *call = &calls->open[i];

        if (is_first && !call->is_echo && call->thread == transition->thread) {
            call->task = call->task ? call->task : transition->task;
            return;
        }
        if (!is_first && call->task == transition->task && call->key.chain == NT_NO_CHAIN)
            call->key.chain = nt_await_just_ended(calls->pass).chain;
    }
}

static nt_call_tallies end_request(collector *calls, uint64_t activity, const char *route,
                                   uint64_t time)
{
    request_calls *request =
        nt_map_get(&calls->requests, activity) ? request_of(calls, activity) : NULL;
    nt_call_tallies tallies = {0};

    nt_map_remove(&calls->requests, activity);
    if (!request)
        return tallies;
    tallies = request->tallies;
    tallies.busy += request->open_count ? time - request->busy_since : 0;
    for (size_t i = 0; i < tallies.count; i++) {
        tally under_route = tallies.items[i];

        under_route.key.route = route;
        add_to_all(calls, under_route);
    }
    for (size_t i = 0; i < calls->open_count; i++)
        if (calls->open[i].activity == activity)
            calls->open[i].key.route = route;
    free(request);
    return tallies;
}

static void forget_requests(collector *calls)
{
    size_t position = 0;
    nt_map requests = {0};

    for (nt_map_entry *entry; (entry = nt_map_next(&calls->requests, &position)) != NULL;)
        nt_map_at(&requests, entry->key);
    position = 0;
    for (nt_map_entry *entry; (entry = nt_map_next(&requests, &position)) != NULL;)
        free(end_request(calls, entry->key, NULL, 0).items);
    nt_map_free(&requests);
}

static void end_all(collector *calls, uint64_t time, nt_call_sums sums)
{
    while (calls->open_count)
        end_call(calls, calls->open + calls->open_count - 1, time, sums);
}

static void take(void *self, const nt_transition *transition)
{
    collector *calls = self;

    switch (transition->kind) {
    case NT_TRANSITION_CALL:
    case NT_TRANSITION_OUTER_CALL:
        begin_call(calls, transition);
        break;
    case NT_TRANSITION_CALL_END:
    case NT_TRANSITION_CALL_FAILURE:
        take_end(calls, transition);
        break;
    case NT_TRANSITION_TEST:
        *nt_map_at(&calls->tests, transition->activity) = (uint64_t)transition->place + 1;
        break;
    case NT_TRANSITION_REQUEST:
        if (transition->activity)
            nt_map_at(&calls->requests, transition->activity);
        break;
    case NT_TRANSITION_HOLE: /* their ends may be among what is lost */
    case NT_TRANSITION_GAP:
        end_all(calls, transition->time, (nt_call_sums){.untimed = 1});
        forget_requests(calls);
        break;
    default:
        if (calls->open_count)
            take_await(calls, transition);
    }
}

static void end_unfinished(void *self)
{
    collector *calls = self;

    for (size_t i = 0; i < calls->open_count; i++)
        if (calls->open[i].task && calls->open[i].key.chain == NT_NO_CHAIN)
            calls->open[i].key.chain = nt_chain_awaiting(calls->pass, calls->open[i].task);
    end_all(calls, calls->pass->profile->window.to, (nt_call_sums){.unfinished = 1});
}

uint64_t nt_activity_around(const nt_pass *pass, uint64_t activity)
{
    return activity_around(nt_state_of(pass, &nt_calls_collector), activity);
}

nt_call_tallies nt_calls_of_request(const nt_pass *pass, uint64_t activity, const char *route,
                                    uint64_t time)
{
    collector *calls = nt_state_of(pass, &nt_calls_collector);

    ++*nt_map_at(&calls->route_counts, (uintptr_t)route);
    return end_request(calls, activity, route, time);
}

/*
 * The calls from HttpClient outwards, or none if it is not among them. Those within it may be of
 * the service's own message handlers, through which calls from all its lines pass.
 */
static nt_calls outside_handlers(const nt_frames *frames, nt_calls calls)
{
    for (; calls.depth; calls.frames++, calls.depth--) {
        const char *rest = nt_skip_prefix(nt_function_of(frames, *calls.frames)->name,
                                          "System.Net.Http!System.Net.Http.HttpClient");

        if (rest && (*rest == '.' || *rest == '+'))
            break;
    }
    return calls;
}

/* The compiler makes such a method for a call of `base` in an async one. It has no lines. */
static bool is_thunk(const nt_frames *frames, uint32_t frame)
{
    return strstr(nt_function_of(frames, frame)->name, "<>n__") != NULL;
}

/* Fills in whichever of its line and its test the group still lacks. */
static void locate(const nt_frames *frames, nt_calls calls, nt_call_group *group)
{
    for (size_t at = 0; at < calls.depth && group->place == NT_NO_FRAME; at++)
        if (nt_is_application(frames, calls.frames[at]) && !is_thunk(frames, calls.frames[at]))
            group->place = calls.frames[at];
    for (size_t at = calls.depth; at-- && !group->test && !group->route;)
        group->test = nt_function_of(frames, calls.frames[at])->test;
}

static nt_call_group name_tally(collector *calls, const tally *one)
{
    nt_pass *pass = calls->pass;
    const nt_frames *frames = &pass->profile->frames;
    const call_key *key = &one->key;
    nt_call_group group = {nt_pool_text(&pass->analysis->calls.shapes, key->shape),
                           (nt_call_kind)key->kind,
                           key->route,
                           key->test,
                           .place = NT_NO_FRAME,
                           .sums = one->sums};
    nt_event_frames room;
    nt_calls stack = nt_own_calls(frames, nt_name_kept(&pass->stacks, key->stack, room));
    nt_calls chain = key->chain == NT_NO_CHAIN ? (nt_calls){0} : nt_name_chain(pass, key->chain);

    if (key->route)
        group.requests = nt_map_get(&calls->route_counts, (uintptr_t)key->route);
    if (group.kind == NT_CALL_HTTP) {
        locate(frames, outside_handlers(frames, stack), &group);
        locate(frames, outside_handlers(frames, chain), &group);
    }
    locate(frames, stack, &group);
    locate(frames, chain, &group);
    return group;
}

static int compare_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int by_shape(const nt_call_group *first, const nt_call_group *second)
{
    int order = compare_texts(first->route, second->route);

    order = order ? order : strcmp(first->shape, second->shape);
    return order ? order : compare_texts(first->test, second->test);
}

/* Those without a line come last. */
static int by_place(const void *a, const void *b)
{
    const nt_call_group *first = a, *second = b;
    int order = by_shape(first, second);

    return order ? order : NT_COMPARE(first->place, second->place);
}

static int by_time(const void *a, const void *b)
{
    const nt_call_group *first = a, *second = b;
    int order = NT_COMPARE(second->sums.total, first->sums.total);

    return order ? order : by_place(a, b);
}

static nt_call_groups name_all(collector *calls, const nt_call_tallies *tallies)
{
    nt_call_group *groups;
    size_t count = 0;

    /* Another tool's trace may have Npgsql's events too, but with values in their SQL. */
    if (!nt_was_recording(calls->pass->analysis, "calls"))
        return (nt_call_groups){0};
    groups = nt_alloc(tallies->count + 1, sizeof(*groups));
    for (size_t i = 0; i < tallies->count; i++)
        groups[i] = name_tally(calls, &tallies->items[i]);
    NT_SORT(groups, tallies->count, by_place);
    for (size_t i = 0; i < tallies->count; i++) {
        nt_call_group *last =
            count && !by_shape(&groups[count - 1], &groups[i]) ? &groups[count - 1] : NULL;
        bool is_only_line = last && (count == 1 || by_shape(last - 1, last));

        if (last && last->place == groups[i].place) {
            add_sums(&last->sums, groups[i].sums);
        } else if (is_only_line && groups[i].place == NT_NO_FRAME) {
            add_sums(&last->sums, groups[i].sums);
            last->inferred += groups[i].sums.count;
        } else {
            groups[count++] = groups[i];
        }
    }
    NT_SORT(groups, count, by_time);
    return (nt_call_groups){groups, count};
}

nt_call_groups nt_name_calls(const nt_pass *pass, const nt_call_tallies *tallies)
{
    return name_all(nt_state_of(pass, &nt_calls_collector), tallies);
}

static void close_calls(void *self, nt_batch *rows)
{
    collector *calls = self;
    nt_pass *pass = calls->pass;

    (void)rows;
    forget_requests(calls);
    pass->analysis->calls.shapes = calls->shapes;
    pass->analysis->calls.tests = calls->test_names;
    calls->shapes = calls->test_names = (nt_pool){0};
    pass->analysis->calls.groups = name_all(calls, &calls->all);
}

static void free_calls(void *self)
{
    collector *calls = self;

    forget_requests(calls);
    nt_map_free(&calls->requests);
    nt_map_free(&calls->route_counts);
    nt_map_free(&calls->just_began);
    nt_pool_free(&calls->shapes);
    nt_pool_free(&calls->keys);
    nt_pool_free(&calls->test_names);
    nt_map_free(&calls->tests);
    nt_test_events_free(&calls->test_events);
    nt_buf_free(&calls->shape);
    free(calls->open);
    free(calls->all.items);
}

const nt_collector nt_calls_collector = {
    .size = sizeof(collector),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(DIAGNOSTIC) | NT_KIND(COMMAND) | NT_KIND(OTHER),
    .add = add,
    .take = take,
    .end = end_unfinished,
    .close = close_calls,
    .free = free_calls,
};
