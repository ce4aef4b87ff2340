#include "ntrace/profile/frames.h"

#include <string.h>

#include "ntrace/base/text.h"

#define CORE_MODULE "System.Private.CoreLib"

static nt_frame_kind kind_of(const char *module)
{
    static const char *const families[] = {
        "System",          "Microsoft.AspNetCore",  "Microsoft.CSharp", "Microsoft.Extensions",
        "Microsoft.Win32", "Microsoft.VisualBasic", "FSharp.Core",      "mscorlib",
    };

    if (nt_skip_prefix(module, CORE_MODULE))
        return NT_FRAME_CORE;
    for (size_t i = 0; i < NT_COUNT(families); i++) {
        const char *rest = nt_skip_prefix(module, families[i]);

        if (rest && (!*rest || *rest == '.'))
            return NT_FRAME_FRAMEWORK;
    }
    return NT_FRAME_OWN;
}

/* Without its namespace and type arguments: "A.B.List`1[C.D]+Node" gives "List+Node". */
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

/* The "Outer" of a name that a compiler made, such as "<Outer>b__0_1" or "<<Outer>g__Local|0>d". */
static void add_written_name(nt_buf *out, const char *made)
{
    const char *outer = made + strspn(made, "<"), *local = strstr(made, ">g__");

    nt_buf_add(out, outer, strcspn(outer, ">"));
    if (local)
        nt_buf_printf(out, ".%.*s", (int)strcspn(local + 4, "|>"), local + 4);
    else if (strstr(made, ">b__"))
        nt_buf_puts(out, " (lambda)");
}

/* Under the name that it was written with: "Cart+<Pay>d__4.MoveNext" is "Cart.Pay (MoveNext)". */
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

static bool is_poll(const nt_method *method)
{
    return strcmp(method->type, "System.Threading.Thread") == 0 && strstr(method->name, "PollGC");
}

static uint32_t add_frame(nt_frames *frames, nt_frame frame)
{
    uint32_t number = nt_intern_text(&frames->names, frame.name), brief;

    if (number < frames->count)
        return number;
    brief = nt_intern_text(&frames->briefs, frame.brief);
    frame.name = nt_pool_text(&frames->names, number);
    frame.brief = nt_pool_text(&frames->briefs, brief);
    NT_GROW(frames->items, frames->count + 1, frames->capacity);
    frames->items[frames->count++] = frame;
    return number;
}

uint32_t nt_frame_placeholder(nt_frames *frames, const char *name)
{
    return add_frame(frames, (nt_frame){name, name, "", NT_FRAME_PLACEHOLDER});
}

static uint32_t add_method(nt_frames *frames, const nt_method *method)
{
    const char *arguments = strchr(method->signature, '(');
    const char *module = *method->module ? method->module : "?";
    /* A precompiled method that only its entry point names has no module, but has a namespace. */
    nt_frame_kind kind = kind_of(*method->module ? module : method->type);
    const char *parts[] = {module,       "!",
                           method->type, *method->type ? "." : "",
                           method->name, arguments ? arguments : ""};
    nt_buf name = {0}, brief = {0};
    uint32_t number;

    for (size_t i = 0; i < NT_COUNT(parts); i++)
        nt_buf_puts(&name, parts[i]);
    add_brief(&brief, method);
    number = add_frame(frames, (nt_frame){name.data, brief.data, module, kind, is_poll(method)});
    nt_buf_free(&name);
    nt_buf_free(&brief);
    return number;
}

uint32_t nt_frame_at(nt_frames *frames, uint64_t address, uint64_t timestamp)
{
    const nt_method *method = nt_methods_find(frames->methods, address, timestamp);
    uint64_t *known = nt_map_at(&frames->by_body, (uintptr_t)method);

    if (!*known)
        *known =
            1 + (method ? add_method(frames, method) : nt_frame_placeholder(frames, NT_UNNAMED));
    return (uint32_t)(*known - 1);
}

bool nt_frames_vary(const nt_frames *frames)
{
    size_t count;
    const nt_method *all = nt_methods_all(frames->methods, &count);

    for (size_t i = 0; i < count; i++)
        if (nt_methods_vary(frames->methods, all[i].start))
            return true;
    return false;
}

size_t nt_telling_call(const nt_frames *frames, nt_calls calls)
{
    size_t best = 0;

    for (size_t i = 1; i < calls.depth; i++)
        if (frames->items[calls.frames[i]].kind > frames->items[calls.frames[best]].kind)
            best = i;
    return best;
}

void nt_frames_free(nt_frames *frames)
{
    free(frames->items);
    nt_methods_free(frames->methods);
    nt_pool_free(&frames->names);
    nt_pool_free(&frames->briefs);
    nt_map_free(&frames->by_body);
    *frames = (nt_frames){0};
}
