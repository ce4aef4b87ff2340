#include "last_moments.h"

#include <string.h>

enum {
    MOST_CALLS = 1000
};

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

static uint32_t add_frame(nt_frames *frames, const nt_crash_frame *call)
{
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
    frame = nt_frame_of_method(frames, &method);
    if (call->line && *call->file)
        frame = nt_frame_with_lines(frames, frame,
                                    (nt_source_lines){call->file, call->line, call->line});
    free(module);
    free(text);
    return frame;
}

/* "CartTests.Pays (lambda)" and "CartTests.Pays.Local" are both code of "CartTests.Pays". */
static char *test_with(const nt_function *function)
{
    size_t length = strcspn(function->brief, ".");

    if (function->brief[length])
        length += 1 + strcspn(function->brief + length + 1, ". ");
    return nt_strndup(function->brief, length);
}

static void add_call(nt_last_moments *moments, nt_frames *frames, const nt_event *event)
{
    nt_crash_frame call = nt_read_crash_frame(event);
    uint32_t frame = add_frame(frames, &call);

    NT_GROW(moments->calls, moments->call_count + 1, moments->call_capacity);
    moments->calls[moments->call_count++] = (nt_crash_call){frame, call.repeats};
    if (call.is_test && !moments->crashed_test)
        moments->crashed_test = test_with(nt_function_of(frames, frame));
    nt_crash_frame_free(&call);
}

void nt_last_moments_add(nt_last_moments_reader *reader, const nt_event *event)
{
    nt_last_moments *moments = &reader->analysis->last_moments;
    nt_event_kind kind = event->type->kind;

    if (kind == NT_EVENT_RUNDOWN_BEGIN) {
        reader->rundown_thread = event->thread;
    } else if (kind == NT_EVENT_CRASH && !moments->crashed) {
        moments->crashed = true;
        moments->crash = nt_read_crash(event);
        moments->crashed_thread = event->thread;
    } else if (kind == NT_EVENT_CRASH_FRAME && moments->crashed &&
               moments->call_count < MOST_CALLS) {
        add_call(moments, &reader->analysis->profile.frames, event);
    }
}

/* A stop is served by the runtime's own thread, and an exit by the thread that asked for it. */
static bool is_the_programs(const nt_analysis *analysis, uint64_t thread)
{
    for (size_t i = 0; i < analysis->last_seen.count; i++)
        if (analysis->profile.threads[i].id == thread && analysis->last_seen.threads[i].stack.depth)
            return true;
    return thread && thread == analysis->profile.processes->pid;
}

void nt_last_moments_close(nt_last_moments_reader *reader, const nt_methods *methods)
{
    nt_analysis *analysis = reader->analysis;
    nt_last_moments *moments = &analysis->last_moments;
    size_t count;
    const nt_method *all = nt_methods_all(methods, &count);

    if (analysis->profile.window.to < analysis->duration) {
        nt_last_moments_free(moments);
    } else {
        moments->exited = is_the_programs(analysis, reader->rundown_thread);
        for (size_t i = 0; i < count; i++)
            moments->tests_ended |= strcmp(all[i].name, "SendExecutionComplete") == 0 &&
                                    strstr(all[i].type, ".TestPlatform.");
    }
    for (size_t i = 0; i < count; i++)
        moments->is_service |= strcmp(all[i].name, "WaitForShutdownAsync") == 0 ||
                               strstr(all[i].type, "+<WaitForShutdownAsync>");
}

void nt_last_moments_free(nt_last_moments *moments)
{
    nt_crash_free(&moments->crash);
    free(moments->calls);
    free(moments->crashed_test);
    *moments = (nt_last_moments){0};
}
