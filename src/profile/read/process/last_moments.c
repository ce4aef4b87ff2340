/* The collector of nt_last_moments. */
#include <string.h>

#include "ntrace/base/units.h"

#include "../collector.h"

/* From a fatal throw to the end of the trace, with the time that the crash report takes. */
#define LONGEST_DEATH (30 * NT_SECOND)

enum {
    MOST_CALLS = 1000,
    KEPT_THROWS = 16,
    THROW_DEPTH = 32,
    LONGEST_MESSAGE = 300 /* UTF-16 units */
};

typedef struct {
    const nt_event_type *type; /* the first pass's decoder owns it */
    nt_buf payload;
    uint64_t timestamp, thread;
    uint64_t addresses[THROW_DEPTH];
    uint32_t depth;
} kept_throw;

typedef struct {
    nt_pass *pass;
    uint64_t rundown_thread;        /* 0 until a rundown begins */
    kept_throw throws[KEPT_THROWS]; /* a ring of the latest exceptions */
    size_t throw_count;
    uint64_t end;           /* by when the process had crashed */
    nt_crash_frame *report; /* its stack, until it is known whose the modules are */
    size_t report_count, report_capacity;
} collector;

/* Cuts "Shop.Cart.Add(Int32)" into its type and its name, and returns the name. */
static const char *split_method(char *text)
{
    char *dot = NULL;
    size_t depth = 0;

    text[strcspn(text, "(")] = '\0';
    for (char *at = text; *at; at++) {
        if (*at == '[' || *at == '<')
            depth++;
        else if ((*at == ']' || *at == '>') && depth)
            depth--;
        else if (*at == '.' && !depth && (!dot || dot + 1 != at)) /* ".ctor" keeps its own */
            dot = at;
    }
    if (!dot)
        return text;
    *dot = '\0';
    return dot + 1;
}

static uint32_t add_frame(nt_address_names *names, const nt_crash_frame *call)
{
    nt_frames *frames = names->frames;
    char *module = nt_program_stem(call->module), *text = nt_strdup(call->method);
    nt_method method = {.module = module, .type = "", .name = "?", .signature = ""};
    uint32_t frame;

    method.kind = call->is_managed && *text ? NT_CODE_MANAGED : NT_CODE_NATIVE;
    if (method.kind == NT_CODE_MANAGED) {
        method.signature = call->method;
        method.name = split_method(text);
        method.type = method.name == text ? "" : text;
    } else if (*text) {
        method.name = text;
    }
    frame =
        nt_frame_of_method(frames, &method, nt_methods_owner(names->methods, module, names->entry));
    if (call->line && *call->file)
        frame = nt_frame_with_lines(
            frames, frame,
            (nt_source_lines){call->file, call->line, call->line, call->is_approximate});
    free(module);
    free(text);
    return frame;
}

/* Older runtimes list each call of a recursion. Returns whether `frame` was counted as a repeat. */
static bool fold_repeat(nt_last_moments *moments, const nt_frames *frames, uint32_t frame,
                        uint32_t repeats)
{
    for (size_t at = 0; at < moments->call_count && nt_is_application(frames, frame); at++) {
        nt_crash_call *known = &moments->calls[at];

        if (known->frame == frame) {
            known->repeats = (uint32_t)NT_MIN(
                (uint64_t)NT_MAX(known->repeats, 1) + NT_MAX(repeats, 1), UINT32_MAX);
            return true;
        }
    }
    return false;
}

/* Whether the calls from here on only resumed the code that crashed. */
static bool has_resumed(const nt_last_moments *moments, const nt_frames *frames)
{
    for (size_t at = 0; at < moments->call_count; at++)
        if (nt_has_role(frames, moments->calls[at].frame, NT_ROLE_RESUMES))
            return true;
    return false;
}

static void add_call(nt_last_moments *moments, nt_address_names *names, nt_crash_frame call)
{
    const nt_frames *frames = names->frames;
    uint32_t frame = add_frame(names, &call);

    if (!fold_repeat(moments, frames, frame, call.repeats))
        NT_APPEND(moments->calls, moments->call_count, moments->call_capacity,
                  (nt_crash_call){frame, call.repeats});
    if (call.is_test && !moments->crashed_test && !has_resumed(moments, frames))
        moments->crashed_test = nt_test_of(nt_function_of(frames, frame)->brief);
}

static void keep_throw(collector *reader, const nt_event *event)
{
    kept_throw *kept = &reader->throws[reader->throw_count++ % KEPT_THROWS];

    kept->type = event->type;
    kept->timestamp = event->timestamp;
    kept->thread = event->thread;
    nt_buf_resize(&kept->payload, 0);
    nt_buf_add(&kept->payload, event->payload, event->payload_size);
    kept->depth = NT_MIN(event->stack->depth, THROW_DEPTH);
    memcpy(kept->addresses, event->stack->frames, kept->depth * sizeof(*kept->addresses));
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *reader = self;
    nt_last_moments *moments = &reader->pass->analysis->last_moments;
    nt_event_kind kind = event->type->kind;

    (void)time;
    if (kind == NT_EVENT_RUNDOWN_BEGIN) {
        reader->rundown_thread = event->thread;
    } else if (kind == NT_EVENT_EXCEPTION && event->stack) {
        keep_throw(reader, event);
    } else if (kind == NT_EVENT_CRASH && !moments->crashed) {
        moments->crashed = true;
        moments->crash = nt_read_own_event(event, NULL).crash;
        moments->crashed_thread = event->thread;
    } else if (kind == NT_EVENT_CRASH_FRAME && moments->crashed &&
               reader->report_count < MOST_CALLS) {
        NT_APPEND(reader->report, reader->report_count, reader->report_capacity,
                  nt_read_own_event(event, NULL).crash_frame);
    }
}

/*
 * A stop is served by the runtime's own thread, and an exit by the thread that asked for it. The
 * former runs managed code too, but only as a session begins.
 */
static bool is_the_programs(const nt_analysis *analysis, uint64_t thread)
{
    for (size_t i = 0; i < analysis->last_seen.count; i++)
        if (analysis->profile.threads[i].id == thread && analysis->last_seen.threads[i].at_end &&
            analysis->last_seen.threads[i].stack.depth)
            return true;
    return thread && thread == analysis->profile.processes->pid;
}

static nt_exception exception_of(const kept_throw *kept)
{
    return nt_read_exception(&(nt_event){.type = kept->type,
                                         .payload = (const void *)kept->payload.data,
                                         .payload_size = (uint32_t)kept->payload.length});
}

/* Names its stack into `frames`, from the application's innermost call on. A rethrow has none. */
static nt_calls calls_of(nt_pass *pass, const kept_throw *kept, nt_event_frames frames)
{
    const nt_address_names *names = &pass->names;
    uint64_t tag = nt_stack_tag(&pass->stacks, &(nt_stack){kept->addresses, kept->depth});
    nt_calls calls = nt_name_event(&pass->stacks, (uint32_t)tag, kept->timestamp, frames);

    if (nt_find_wait(names->frames, calls, NT_ROLE_RETHROWS) != NT_NO_CALL)
        return (nt_calls){frames, 0};
    while (calls.depth && !nt_is_application(names->frames, calls.frames[0]))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return nt_own_calls(names->frames, calls);
}

/* The result, which the caller frees, is NULL unless the function is a test or written in one. */
static char *known_test_with(const nt_function *function, const nt_methods *methods)
{
    const nt_annotations *annotations = nt_methods_annotations(methods);

    for (size_t i = 0; i < annotations->test_count; i++) {
        char *name = nt_test_name(&annotations->tests[i]);

        if (nt_is_of_test(function->brief, name))
            return name;
        free(name);
    }
    return NULL;
}

static void replace_calls(nt_last_moments *moments, nt_calls calls, const nt_address_names *names)
{
    NT_GROW(moments->calls, calls.depth, moments->call_capacity);
    moments->call_count = calls.depth;
    for (size_t at = 0; at < calls.depth; at++) {
        moments->calls[at] = (nt_crash_call){calls.frames[at]};
        if (!moments->crashed_test && nt_is_application(names->frames, calls.frames[at]))
            moments->crashed_test =
                known_test_with(nt_function_of(names->frames, calls.frames[at]), names->methods);
    }
}

/* Returns false if the crash report shows that this was not the fatal throw. */
static bool take_throw(nt_last_moments *moments, nt_calls calls, const nt_address_names *names)
{
    const nt_frames *frames = names->frames;
    nt_crash_call *call = moments->calls, *end = call ? call + moments->call_count : NULL;

    while (call < end && !nt_is_application(frames, call->frame))
        call++;
    if (call == end) {
        replace_calls(moments, calls, names);
        return true;
    }
    if (nt_function_of(frames, calls.frames[0])->brief !=
        nt_function_of(frames, call->frame)->brief)
        return false;
    if (frames->items[calls.frames[0]].source.file)
        call->frame = calls.frames[0];
    return true;
}

/*
 * The fatal exception's event, if it got out, has the message and the line of the throw. A crash
 * report of .NET 8 may have the next line, and any has only the last place where it was rethrown.
 */
static void add_fatal_throw(collector *reader, nt_address_names *names)
{
    nt_last_moments *moments = &reader->pass->analysis->last_moments;
    const nt_trace_header *header = &reader->pass->analysis->reading.tally.header;
    bool is_linked = false; /* this throw or a later one of its type was on the crashed thread */
    nt_buf text = {0};

    for (size_t age = 1; age <= NT_MIN(reader->throw_count, KEPT_THROWS); age++) {
        const kept_throw *kept = &reader->throws[(reader->throw_count - age) % KEPT_THROWS];
        nt_exception thrown = exception_of(kept);
        nt_event_frames frames;
        nt_calls calls = calls_of(reader->pass, kept, frames);

        if (strcmp(nt_utf16_text(thrown.type, &text), moments->crash.exception_type) != 0)
            continue;
        is_linked |= kept->thread == moments->crashed_thread;
        if (!calls.depth)
            continue;
        if (is_linked && nt_trace_time(header, kept->timestamp) + LONGEST_DEATH >= reader->end &&
            take_throw(moments, calls, names)) {
            thrown.message.count = NT_MIN(thrown.message.count, LONGEST_MESSAGE);
            moments->message = nt_strdup(nt_utf16_text(thrown.message, &text));
        }
        break;
    }
    nt_buf_free(&text);
}

/* xUnit 3's handler of unhandled exceptions may never return, and so keep the process alive. */
static void add_if_unhandled(collector *reader, const nt_thread_state *seen)
{
    nt_analysis *analysis = reader->pass->analysis;
    nt_last_moments *moments = &reader->pass->analysis->last_moments;

    if (!seen->at_end || seen->running || seen->time - seen->since < NT_SECOND ||
        nt_find_wait(&analysis->profile.frames, seen->stack,
                     NT_ROLE_UNHANDLED | NT_ROLE_RETHROWS) == NT_NO_CALL)
        return;
    for (size_t age = 1; age <= NT_MIN(reader->throw_count, KEPT_THROWS); age++) {
        const kept_throw *kept = &reader->throws[(reader->throw_count - age) % KEPT_THROWS];
        nt_buf type = {0};

        if (kept->thread != nt_thread_id(analysis, seen))
            continue;
        nt_utf16_text(exception_of(kept).type, &type);
        moments->crashed = true;
        moments->crashed_thread = kept->thread;
        moments->crash = (nt_crash){nt_strdup(""), nt_buf_detach(&type),
                                    nt_strdup("a handler of unhandled exceptions has kept the "
                                              "process from ending")};
        reader->end = seen->since;
        return;
    }
}

static void close_moments(void *self, nt_batch *rows)
{
    collector *reader = self;
    nt_address_names *names = &reader->pass->names;
    nt_analysis *analysis = reader->pass->analysis;
    nt_last_moments *moments = &reader->pass->analysis->last_moments;
    size_t count;
    const nt_method *all = nt_methods_all(names->methods, &count);

    (void)rows;
    reader->end = analysis->duration;
    for (size_t i = 0; i < reader->report_count; i++)
        add_call(moments, names, reader->report[i]);
    for (size_t i = 0; i < analysis->last_seen.count && !moments->crashed; i++)
        add_if_unhandled(reader, &analysis->last_seen.threads[i]);
    if (moments->crashed)
        add_fatal_throw(reader, names);
    if (analysis->profile.window.to < analysis->duration) {
        nt_last_moments_free(moments);
    } else {
        moments->exited = is_the_programs(analysis, reader->rundown_thread);
        for (size_t i = 0; i < count; i++)
            moments->tests_ended |= nt_ends_test_run(all[i].type, all[i].name);
    }
}

static void free_moments(void *self)
{
    collector *reader = self;

    for (size_t i = 0; i < KEPT_THROWS; i++)
        nt_buf_free(&reader->throws[i].payload);
    while (reader->report_count)
        nt_crash_frame_free(&reader->report[--reader->report_count]);
    free(reader->report);
}

const nt_collector nt_last_moments_collector = {
    .size = sizeof(collector),
    .scope = NT_WHOLE_TRACE,
    .events = NT_KIND(RUNDOWN_BEGIN) | NT_KIND(EXCEPTION) | NT_KIND(CRASH) | NT_KIND(CRASH_FRAME),
    .add = add,
    .close = close_moments,
    .free = free_moments,
};
