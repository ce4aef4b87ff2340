#include "ntrace/profile/frames.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/text.h"

static uint32_t add_function(nt_frames *frames, nt_function function)
{
    uint32_t number = nt_intern_text(&frames->names, function.name);

    if (number < frames->function_count) {
        frames->functions[number].is_inlined |= function.is_inlined;
        return number;
    }
    function.name = nt_pool_text(&frames->names, number);
    function.brief = nt_pool_keep(&frames->texts, function.brief);
    function.module = nt_pool_keep(&frames->texts, function.module);
    function.test = function.test ? nt_pool_keep(&frames->texts, function.test) : NULL;
    NT_APPEND(frames->functions, frames->function_count, frames->function_capacity, function);
    return number;
}

/* What tells frames apart. Its file is the pool's copy. */
typedef struct {
    uint64_t function, line, last_line, is_approximate, file, is_inlined;
} location;

static uint32_t add_frame(nt_frames *frames, uint32_t function, nt_source_lines lines,
                          bool is_inlined)
{
    const char *file = lines.file ? nt_pool_keep(&frames->texts, lines.file) : NULL;
    location key = {function,        lines.line, lines.last_line, lines.is_approximate,
                    (uintptr_t)file, is_inlined};
    uint32_t number = nt_intern(&frames->locations, &key, sizeof(key));

    if (number == frames->count) {
        lines.file = file;
        NT_APPEND(frames->items, frames->count, frames->capacity,
                  (nt_frame){function, lines, is_inlined});
    }
    return number;
}

uint32_t nt_frame_add(nt_frames *frames, const nt_function *function)
{
    return add_frame(frames, add_function(frames, *function), (nt_source_lines){0}, false);
}

uint32_t nt_frame_copy(nt_frames *frames, const nt_frames *other, uint32_t frame)
{
    uint32_t function = add_function(frames, *nt_function_of(other, frame));

    return add_frame(frames, function, other->items[frame].source, other->items[frame].is_inlined);
}

uint32_t nt_frame_with_lines(nt_frames *frames, uint32_t frame, nt_source_lines lines)
{
    return add_frame(frames, frames->items[frame].function, lines, frames->items[frame].is_inlined);
}

uint32_t nt_frame_as_inlined(nt_frames *frames, uint32_t frame)
{
    nt_frame plain = frames->items[frame];

    frames->functions[plain.function].is_inlined = true;
    return add_frame(frames, plain.function, plain.source, frames->tells_inlined_apart);
}

uint32_t nt_frame_of_whole_line(const nt_frames *frames, uint32_t frame)
{
    const nt_source_lines *lines = &frames->items[frame].source;
    location key = {frames->items[frame].function, lines->line, lines->last_line, true,
                    (uintptr_t)lines->file};
    uint32_t number = nt_pool_find(&frames->locations, &key, sizeof(key));

    return number == NT_NOT_INTERNED ? frame : number;
}

char *nt_frame_place(const nt_frame *frame)
{
    const nt_source_lines *source = &frame->source;
    const char *name = source->file;
    nt_buf place = {0};

    if (!name)
        return NULL;
    for (const char *at = name; *at; at++)
        if (*at == '/' || *at == '\\') /* it may have been built on any system */
            name = at + 1;
    nt_buf_printf(&place, "%s:%s%" PRIu32, name, source->is_approximate ? "~" : "", source->line);
    if (source->last_line > source->line)
        nt_buf_printf(&place, "-%" PRIu32, source->last_line);
    return nt_buf_detach(&place);
}

char *nt_test_name(const nt_test_body *test)
{
    nt_buf name = {0};

    nt_buf_add_brief_type(&name, test->type);
    nt_buf_printf(&name, ".%s", test->name);
    return nt_buf_detach(&name);
}

void nt_frame_mark_test(nt_frames *frames, uint32_t frame, const nt_test_body *test)
{
    char *name = nt_test_name(test);

    frames->functions[frames->items[frame].function].test = nt_pool_keep(&frames->texts, name);
    free(name);
}

uint32_t nt_frame_placeholder(nt_frames *frames, const char *name)
{
    return nt_frame_add(frames, &(nt_function){name, name, "", NT_ORIGIN_NONE});
}

unsigned nt_roles_of_function(const nt_function *function)
{
    if (!nt_is_managed(function))
        return 0;
    if (function->origin <= NT_ORIGIN_FRAMEWORK)
        return nt_roles_of(function->module, function->brief);
    return function->origin == NT_ORIGIN_APPLICATION ? nt_own_roles_of(function->brief) : 0;
}

uint32_t nt_frame_of_method(nt_frames *frames, const nt_method *method, nt_origin told)
{
    const char *arguments = strchr(method->signature, '(');
    const char *module = *method->module ? method->module : "?";
    const char *parts[] = {module,       "!",
                           method->type, *method->type ? "." : "",
                           method->name, arguments ? arguments : ""};
    nt_function function = {.module = module, .origin = NT_ORIGIN_RUNTIME, .code = method->kind};
    nt_buf name = {0}, brief = {0};
    uint32_t number;

    for (size_t i = 0; i < NT_COUNT(parts); i++)
        nt_buf_puts(&name, parts[i]);
    function.name = function.brief = name.data;
    if (method->kind == NT_CODE_MANAGED) {
        function.origin = nt_origin_of(method->module, method->type, method->name, told);
        if (function.origin == NT_ORIGIN_PACKAGE)
            nt_buf_printf(&brief, "%s!", module);
        nt_buf_add_brief_name(&brief, method->type, method->name);
        function.brief = brief.data;
        if (function.origin == NT_ORIGIN_GENERATED || strstr(name.data, "pMT: ")) {
            nt_drop_run_numbers(name.data);
            nt_drop_run_numbers(brief.data);
        }
        function.roles = nt_roles_of_function(&function);
    }
    number = nt_frame_add(frames, &function);
    nt_buf_free(&name);
    nt_buf_free(&brief);
    return number;
}

bool nt_is_state_machine(const nt_function *function)
{
    return nt_has_suffix(function->brief, NT_STATE_MACHINE);
}

size_t nt_telling_call(const nt_frames *frames, nt_calls calls)
{
    nt_origin best = NT_ORIGIN_NONE;
    size_t place = 0;

    for (size_t i = 0; i < calls.depth && best != NT_ORIGIN_APPLICATION; i++) {
        nt_origin origin = nt_function_of(frames, calls.frames[i])->origin;

        if (origin > best || (origin == best && best == NT_ORIGIN_GENERATED)) {
            best = origin;
            place = i;
        }
    }
    return place;
}

size_t nt_find_wait(const nt_frames *frames, nt_calls calls, unsigned roles)
{
    size_t found = NT_NO_CALL;

    for (size_t at = 0; at < calls.depth &&
                        nt_function_of(frames, calls.frames[at])->origin <= NT_ORIGIN_FRAMEWORK;
         at++)
        if (nt_has_role(frames, calls.frames[at], roles))
            found = at;
    return found;
}

bool nt_is_idle(const nt_frames *frames, nt_calls calls)
{
    const nt_function *innermost = nt_function_of(frames, calls.frames[0]);
    const nt_function *own = nt_function_of(frames, calls.frames[nt_telling_call(frames, calls)]);

    if (own->origin < NT_ORIGIN_GENERATED || own->roles & NT_ROLE_AWAITS_MAIN)
        return true;
    /* An await of Task.Delay, or of another bare task, is itself the innermost call. */
    if (!frames->is_service || !(innermost->roles & NT_ROLE_SLEEPS ||
                                 (innermost == own && nt_is_state_machine(innermost))))
        return false;
    for (size_t at = 0; at < calls.depth; at++)
        if (nt_function_of(frames, calls.frames[at])->origin == NT_ORIGIN_PACKAGE ||
            nt_has_role(frames, calls.frames[at], NT_ROLE_POOL_WORK | NT_ROLE_WEB))
            return false;
    return true;
}

nt_calls nt_own_calls(const nt_frames *frames, nt_calls calls)
{
    size_t depth = NT_MIN(calls.depth, 1);

    while (depth < calls.depth && !nt_has_role(frames, calls.frames[depth], NT_ROLE_RESUMES))
        depth++;
    return (nt_calls){calls.frames, depth};
}

void nt_frames_free(nt_frames *frames)
{
    free(frames->items);
    free(frames->functions);
    nt_pool_free(&frames->locations);
    nt_pool_free(&frames->names);
    nt_pool_free(&frames->texts);
    *frames = (nt_frames){0};
}
