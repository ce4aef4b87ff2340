/* Diagnoses as a report and a verdict show them. */
#include "sections.h"

#include <inttypes.h>

#include "ntrace/base/json.h"

enum {
    USUAL_COUNT = 5
};

char *nt_headline_of(const nt_diagnosis *diagnosis)
{
    return nt_format("%s (pid %" PRIu32 ") %s%s%s%s", diagnosis->process, diagnosis->pid,
                     diagnosis->outcome, diagnosis->test ? " in " : "", diagnosis->phase,
                     diagnosis->test ? diagnosis->test : "");
}

static void add_diagnosis(nt_layout *l, const nt_diagnosis *diagnosis)
{
    bool markdown = l->style->markdown;
    char *headline = nt_headline_of(diagnosis);

    if (!markdown)
        nt_buf_putc(l->out, '\n');
    nt_layout_alarm(l, headline);
    nt_layout_prose(l, NT_PLAIN, "%s%s: %s", markdown ? "" : "  ", diagnosis->title,
                    diagnosis->text);
    if (diagnosis->evidence.count)
        nt_layout_begin_block(l);
    for (size_t i = 0; i < diagnosis->evidence.count; i++) {
        if (markdown)
            nt_layout_block_line(l, 0, NT_PLAIN, diagnosis->evidence.items[i], NULL);
        else
            nt_layout_prose(l, NT_FAINT, "    %s", diagnosis->evidence.items[i]);
    }
    free(headline);
}

void nt_report_diagnoses(nt_layout *l, const nt_diagnoses *diagnoses)
{
    size_t shown = NT_MIN(diagnoses->count, l->style->rows ? l->style->rows : USUAL_COUNT);

    for (size_t i = 0; i < shown; i++)
        add_diagnosis(l, &diagnoses->items[i]);
    if (shown < diagnoses->count)
        nt_layout_prose(l, NT_FAINT, "There are more diagnoses%s.",
                        nt_show_cut(shown, diagnoses->count).text);
}

void nt_diagnoses_text(nt_buf *out, const nt_diagnoses *diagnoses, const nt_report_style *style)
{
    nt_report_diagnoses(&(nt_layout){out, style}, diagnoses);
}

cJSON *nt_source_json(const nt_frames *frames, uint32_t frame)
{
    const nt_source_lines *source = frame == NT_NO_FRAME ? NULL : &frames->items[frame].source;
    cJSON *json;

    if (!source || !source->file)
        return cJSON_CreateNull();
    json = cJSON_CreateObject();
    nt_json_set_text(json, "file", source->file);
    nt_json_set_count(json, "line", source->line);
    nt_json_set_count(json, "last_line", source->last_line);
    cJSON_AddBoolToObject(json, "approximate", source->is_approximate);
    return json;
}

static cJSON *diagnosis_json(const nt_diagnosis *diagnosis)
{
    bool has_frame = diagnosis->frame != NT_NO_FRAME;
    const nt_frames *frames = &diagnosis->frames;
    cJSON *json = cJSON_CreateObject(), *threads;

    nt_json_set_text(json, "kind", diagnosis->kind);
    nt_json_adopt_text(json, "headline", nt_headline_of(diagnosis));
    nt_json_set_text(json, "text", diagnosis->text);
    nt_json_set_count(json, "pid", diagnosis->pid);
    nt_json_set_text(json, "process", diagnosis->process);
    nt_json_set_text(json, "test", diagnosis->test);
    nt_json_set_text(json, "method",
                     has_frame ? nt_function_of(frames, diagnosis->frame)->name : NULL);
    nt_json_set(json, "source", nt_source_json(frames, diagnosis->frame));
    threads = cJSON_AddArrayToObject(json, "threads");
    for (size_t i = 0; i < diagnosis->thread_count; i++)
        cJSON_AddItemToArray(threads, cJSON_CreateNumber((double)diagnosis->threads[i]));
    nt_json_set_strings(json, "evidence", &diagnosis->evidence);
    return json;
}

cJSON *nt_diagnoses_json(const nt_diagnoses *diagnoses)
{
    cJSON *array = cJSON_CreateArray();

    for (size_t i = 0; i < diagnoses->count; i++)
        cJSON_AddItemToArray(array, diagnosis_json(&diagnoses->items[i]));
    return array;
}
