#include "sections.h"

#include <stdio.h>

size_t nt_text_limit(const nt_text_report *r, size_t available, size_t usual)
{
    return NT_MIN(available, r->layout.style->rows ? r->layout.style->rows : usual);
}

const char *nt_text_name(const nt_text_report *r, uint32_t function)
{
    const nt_function *named = &r->profile->frames.functions[function];

    return r->layout.style->verbose ? named->name : named->brief;
}

const char *nt_text_method(nt_text_report *r, uint32_t function)
{
    return nt_strings_format(&r->texts, "%s%s", nt_text_name(r, function),
                             nt_inlined_mark(&r->profile->frames.functions[function]));
}

const char *nt_text_place(nt_text_report *r, uint32_t frame)
{
    const nt_frame *where = &r->profile->frames.items[frame];
    const char *name = nt_text_name(r, where->function);
    char *line = nt_frame_place(where);

    return nt_strings_format(&r->texts, "%s%s%s%s", name, line ? " at " : "",
                             line ? nt_strings_adopt(&r->texts, line) : "",
                             nt_inlined_mark(nt_function_of(&r->profile->frames, frame)));
}

const char *nt_text_callee(nt_text_report *r, const nt_place *place)
{
    const nt_frames *frames = &r->profile->frames;
    const nt_function *callee;

    if (place->label == NT_NO_FRAME || 2 * place->labelled <= place->weight)
        return NULL;
    callee = nt_function_of(frames, place->label);
    return nt_strings_format(&r->texts, "%sin %s",
                             10 * place->labelled < 9 * place->weight ? "mostly " : "",
                             callee->origin == NT_ORIGIN_PACKAGE
                                 ? callee->module
                                 : nt_text_name(r, frames->items[place->label].function));
}

void nt_text_add_row(nt_text_report *r, nt_table_row row)
{
    NT_APPEND(r->rows, r->count, r->capacity, row);
}

void nt_text_end_table(nt_text_report *r, size_t figures, const char *const *columns)
{
    nt_layout_table(&r->layout, columns, figures, r->rows, r->count);
    r->count = 0;
}

void nt_text_report_free(nt_text_report *r)
{
    free(r->rows);
    nt_strings_free(&r->texts);
}

nt_label nt_show_percent(uint64_t part, uint64_t whole)
{
    double share = whole ? 100.0 * (double)part / (double)whole : 0;
    nt_label label = {"<0.1%"};

    if (!part || share >= 0.05)
        snprintf(label.text, sizeof(label.text), "%.1f%%", share);
    return label;
}
