#include "ntrace/profile/frames.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/text.h"

/* Appends a type without its namespace and arguments: "A.B.List`1[C.D]+Node" gives "List+Node". */
static void add_brief_type(nt_buf *out, const char *type)
{
    size_t depth = 0;

    for (const char *at = type; *at; at++) {
        if (*at == '[')
            depth++;
        else if (*at == ']' && depth)
            depth--;
        else if (*at == '`')
            at += strspn(at + 1, "0123456789");
        else if (*at == '.' && !depth)
            nt_buf_resize(out, 0);
        else if (!depth)
            nt_buf_putc(out, *at);
    }
}

/* Appends the "Outer" of a compiler's name, such as "<Outer>b__0_1" or "<<Outer>g__Local|0>d". */
static void add_written_name(nt_buf *out, const char *made)
{
    const char *outer = made + strspn(made, "<"), *local = strstr(made, ">g__");

    /* "<>n__0" lets a lambda or an async method call its base class, and is in no method. */
    if (*outer == '>')
        nt_buf_puts(out, made);
    nt_buf_add(out, outer, strcspn(outer, ">"));
    if (local)
        nt_buf_printf(out, ".%.*s", (int)strcspn(local + 4, "|>"), local + 4);
    else if (strstr(made, ">b__"))
        nt_buf_puts(out, " (lambda)");
}

/* Appends the name as its author wrote it: "Cart+<Pay>d__4.MoveNext" is "Cart.Pay (MoveNext)". */
static void add_brief(nt_buf *out, const nt_method *method)
{
    nt_buf type = {0};
    const char *made_type, *machine = NULL;

    add_brief_type(&type, method->type);
    made_type = strstr(nt_buf_text(&type), "+<");
    if (made_type && strcmp(method->name, "MoveNext") == 0 && strstr(made_type, ">d"))
        machine = strrchr(made_type, '+') + 1;
    if (machine || (method->name[0] == '<' && strstr(method->name, "__") && type.length)) {
        nt_buf_add(out, type.data, made_type ? (size_t)(made_type - type.data) : type.length);
        nt_buf_putc(out, '.');
        add_written_name(out, machine ? machine : method->name);
        nt_buf_puts(out, machine ? NT_STATE_MACHINE : "");
    } else {
        nt_buf_puts(out, nt_buf_text(&type));
        nt_buf_puts(out, type.length ? "." : "");
        nt_buf_puts(out, method->name);
    }
    nt_buf_free(&type);
}

static uint32_t add_function(nt_frames *frames, nt_function function)
{
    uint32_t number = nt_intern_text(&frames->names, function.name);

    if (number < frames->function_count)
        return number;
    function.name = nt_pool_text(&frames->names, number);
    function.brief = nt_pool_keep(&frames->texts, function.brief);
    function.module = nt_pool_keep(&frames->texts, function.module);
    function.test = function.test ? nt_pool_keep(&frames->texts, function.test) : NULL;
    NT_GROW(frames->functions, frames->function_count + 1, frames->function_capacity);
    frames->functions[frames->function_count++] = function;
    return number;
}

static uint32_t add_frame(nt_frames *frames, uint32_t function, nt_source_lines lines)
{
    const char *file = lines.file ? nt_pool_keep(&frames->texts, lines.file) : NULL;
    uint64_t location[] = {function, lines.line, lines.last_line, lines.is_approximate,
                           (uintptr_t)file};
    uint32_t number = nt_intern(&frames->locations, location, sizeof(location));

    if (number == frames->count) {
        NT_GROW(frames->items, frames->count + 1, frames->capacity);
        lines.file = file;
        frames->items[frames->count++] = (nt_frame){function, lines};
    }
    return number;
}

uint32_t nt_frame_add(nt_frames *frames, const nt_function *function)
{
    return add_frame(frames, add_function(frames, *function), (nt_source_lines){0});
}

uint32_t nt_frame_copy(nt_frames *frames, const nt_frames *other, uint32_t frame)
{
    uint32_t function = add_function(frames, *nt_function_of(other, frame));

    return add_frame(frames, function, other->items[frame].source);
}

uint32_t nt_frame_with_lines(nt_frames *frames, uint32_t frame, nt_source_lines lines)
{
    return add_frame(frames, frames->items[frame].function, lines);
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

    add_brief_type(&name, test->type);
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

uint32_t nt_frame_of_method(nt_frames *frames, const nt_method *method)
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
        add_brief(&brief, method);
        function.brief = brief.data;
        /* A precompiled method that only its entry point names has no module, but a namespace. */
        function.origin = nt_origin_by_name(*method->module ? module : method->type);
        if (nt_is_test_runner(module, method->type))
            function.origin = NT_ORIGIN_FRAMEWORK;
        if (function.origin != NT_ORIGIN_APPLICATION)
            function.roles = nt_roles_of(function.brief);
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

bool nt_is_entry_point(const nt_function *function)
{
    return nt_has_suffix(function->brief, ".Main") || strstr(function->brief, ".<Main>");
}

size_t nt_telling_call(const nt_frames *frames, nt_calls calls)
{
    nt_origin best = NT_ORIGIN_NONE;
    size_t place = 0;

    for (size_t i = 0; i < calls.depth && best != NT_ORIGIN_APPLICATION; i++) {
        nt_origin origin = nt_function_of(frames, calls.frames[i])->origin;

        if (origin > best) {
            best = origin;
            place = i;
        }
    }
    return place;
}

size_t nt_find_wait(const nt_frames *frames, nt_calls calls, unsigned roles)
{
    size_t found = NT_NO_CALL;

    for (size_t at = 0; at < calls.depth && !nt_is_application(frames, calls.frames[at]); at++)
        if (nt_has_role(frames, calls.frames[at], roles))
            found = at;
    return found;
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
