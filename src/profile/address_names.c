#include "ntrace/profile/address_names.h"

#include "ntrace/base/text.h"

enum {
    LONGEST_SKID = 8 /* bytes: the few short instructions that end along with a slow one */
};

static nt_origin owner_of(const nt_address_names *names, const char *module, const char *file)
{
    nt_origin told = nt_methods_owner(names->methods, module, names->entry);

    return file && told != NT_ORIGIN_PACKAGE && nt_is_generated_source(file) ? NT_ORIGIN_GENERATED
                                                                             : told;
}

/* Each route's invoker is a function of its own, though all have the same name. */
static uint32_t add_invoker(nt_frames *frames, uint32_t plain, const nt_inlinee *target)
{
    nt_function function = *nt_function_of(frames, plain);
    nt_buf suffix = {0};
    char *name, *brief;
    uint32_t frame;

    nt_buf_add_brief_name(&suffix, target->type, target->name);
    function.name = name = nt_format("%s" NT_INVOKER_OF "%s", function.name, nt_buf_text(&suffix));
    function.brief = brief =
        nt_format("%s" NT_INVOKER_OF "%s", function.brief, nt_buf_text(&suffix));
    frame = nt_frame_add(frames, &function);
    nt_buf_free(&suffix);
    free(name);
    free(brief);
    return frame;
}

static uint32_t add_body(nt_address_names *names, const nt_method *method)
{
    const nt_annotations *annotations = nt_methods_annotations(names->methods);
    const nt_test_body *test = nt_test_body_at(annotations, method->id, method->start);
    const char *file = nt_file_of_code(annotations, method->start, method->size);
    const nt_inlinee *target = nt_invoked_by(nt_methods_inlining(names->methods), method->start);
    uint32_t frame;

    if (test && nt_methods_overlap(names->methods, method))
        test = NULL;
    frame =
        nt_frame_of_method(names->frames, method,
                           test ? NT_ORIGIN_APPLICATION : owner_of(names, method->module, file));
    if (test)
        nt_frame_mark_test(names->frames, frame, test);
    return target && !nt_methods_overlap(names->methods, method)
               ? add_invoker(names->frames, frame, target)
               : frame;
}

void nt_address_names_learn(nt_address_names *names, const char *program)
{
    size_t count;
    const nt_method *all = nt_methods_all(names->methods, &count);

    for (size_t i = 0; i < count && !names->frames->is_service; i++)
        names->frames->is_service = nt_awaits_shutdown(all[i].type, all[i].name);
    if (program && nt_origin_of(program, "", "", NT_ORIGIN_NONE) == NT_ORIGIN_APPLICATION)
        names->entry = program;
}

/* `method` may be NULL. */
static uint32_t frame_of(nt_address_names *names, const nt_method *method)
{
    uint64_t *known = nt_map_at(&names->by_body, (uintptr_t)method);

    if (!*known)
        *known = 1 + (method ? add_body(names, method)
                             : nt_frame_placeholder(names->frames, NT_UNNAMED));
    return (uint32_t)(*known - 1);
}

uint32_t nt_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp)
{
    return frame_of(names, nt_methods_find(names->methods, address, timestamp));
}

uint32_t nt_line_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp,
                          bool was_interrupted)
{
    const nt_method *method = nt_methods_find(names->methods, address, timestamp);
    const nt_annotations *annotations = nt_methods_annotations(names->methods);
    const nt_line_range *range =
        method ? nt_line_range_at(annotations, method->id, address - !was_interrupted) : NULL;
    uint32_t frame = frame_of(names, method);

    return range && !names->omits_lines ? nt_frame_with_lines(names->frames, frame, range->lines)
                                        : frame;
}

static uint32_t add_inlined_call(nt_address_names *names, const nt_inlined_code *call,
                                 uint32_t frame, bool with_line)
{
    const nt_inlinee *inlinee = nt_inlinee_of(nt_methods_inlining(names->methods), call->inlinee);
    nt_source_lines lines = {call->file, call->line, call->last_line, call->is_approximate};

    if (call->depth) {
        nt_method method = {.module = inlinee->module,
                            .type = inlinee->type,
                            .name = inlinee->name,
                            .signature = inlinee->signature};

        frame =
            nt_frame_of_method(names->frames, &method, owner_of(names, method.module, call->file));
    }
    if (with_line && call->line && call->last_line >= call->line && *call->file)
        frame = nt_frame_with_lines(names->frames, frame, lines);
    return call->depth ? nt_frame_as_inlined(names->frames, frame) : frame;
}

/* Code that has shared its address with other code gets none, since they would get mixed up. */
size_t nt_inlined_frames_at(nt_address_names *names, uint64_t address, uint64_t timestamp,
                            bool was_interrupted, bool with_lines, nt_inlined_frames room)
{
    const nt_inlining *inlining = nt_methods_inlining(names->methods);
    const nt_method *method =
        inlining->count ? nt_methods_find(names->methods, address, timestamp) : NULL;
    const nt_inlined_code *calls;
    size_t depth =
        method ? nt_inlined_at(inlining, method->id, address - !was_interrupted, &calls) : 0;

    if (!depth || nt_methods_overlap(names->methods, method))
        return 0;
    with_lines &= !names->omits_lines;
    for (size_t i = 0; i < depth; i++) {
        uint64_t *known = nt_map_at(&names->by_inlined_call, (uintptr_t)&calls[i] + with_lines);

        if (!*known)
            *known = 1 + add_inlined_call(names, &calls[i], frame_of(names, method), with_lines);
        room[depth - 1 - i] = (uint32_t)(*known - 1);
    }
    if (with_lines && !calls->line)
        room[depth - 1] = nt_line_frame_at(names, address, timestamp, was_interrupted);
    return depth;
}

/* The innermost frame of the instruction that ends at the address. */
static nt_frame frame_before(nt_address_names *names, uint64_t address, uint64_t timestamp)
{
    nt_inlined_frames room;

    if (!nt_inlined_frames_at(names, address, timestamp, false, true, room))
        room[0] = nt_line_frame_at(names, address, timestamp, false);
    return names->frames->items[room[0]];
}

uint32_t nt_allow_for_skid(nt_address_names *names, uint32_t frame, uint64_t address,
                           uint64_t timestamp)
{
    nt_frame own = names->frames->items[frame];
    nt_source_lines lines = own.source;

    for (uint64_t back = 0; lines.line && back < LONGEST_SKID; back += LONGEST_SKID - 1) {
        nt_frame before = frame_before(names, address - back, timestamp);

        if (before.function == own.function && before.source.file == lines.file) {
            lines.line = NT_MIN(lines.line, before.source.line);
            lines.last_line = NT_MAX(lines.last_line, before.source.last_line);
        } else {
            lines.is_approximate |= !back && before.source.line;
        }
    }
    return lines.line ? nt_frame_with_lines(names->frames, frame, lines) : frame;
}

bool nt_address_names_have_lines(const nt_address_names *names)
{
    return !names->omits_lines && nt_methods_annotations(names->methods)->range_count;
}

void nt_address_names_tell_problems(const nt_address_names *names, nt_strings *problems)
{
    const nt_strings *all = &nt_methods_annotations(names->methods)->problems;

    for (size_t i = 0; i < all->count && !names->omits_lines; i++)
        nt_strings_add(problems, all->items[i]);
}

void nt_address_names_free(nt_address_names *names)
{
    nt_methods_free(names->methods);
    nt_map_free(&names->by_body);
    nt_map_free(&names->by_inlined_call);
}
