#include "ntrace/profile/address_names.h"

static uint32_t add_body(nt_address_names *names, const nt_method *method)
{
    const nt_annotations *annotations = nt_methods_annotations(names->methods);
    const nt_test_body *test = nt_test_body_at(annotations, method->id, method->start);
    const char *file = nt_file_of_code(annotations, method->start, method->size);
    nt_origin told = nt_methods_owner(names->methods, method->module, names->entry);
    uint32_t frame;

    if (test && nt_methods_overlap(names->methods, method))
        test = NULL;
    if (test)
        told = NT_ORIGIN_APPLICATION;
    else if (file && told != NT_ORIGIN_PACKAGE && nt_is_generated_source(file))
        told = NT_ORIGIN_GENERATED;
    frame = nt_frame_of_method(names->frames, method, told);
    if (test)
        nt_frame_mark_test(names->frames, frame, test);
    return frame;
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
}
