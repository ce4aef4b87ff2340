#include "ntrace/inspect/heap_survey.h"

#include <string.h>

#include "../waits/heap.h"
#include "ntrace/nettrace/trackers.h"
#include "paths.h"

enum {
    GC_DYNAMIC_EVENT = 39,
    COMMITTED_PARTS = 5
};

struct nt_heap_survey {
    nt_clr *clr;
    nt_graph graph;
    nt_pause_tracker pauses;
    nt_heap_facts facts;
};

nt_heap_survey *nt_heap_survey_new(uv_pid_t pid)
{
    nt_heap_survey *survey = nt_alloc(1, sizeof(*survey));
    nt_error ignored;

    survey->clr = pid ? nt_clr_open(pid, &ignored) : NULL;
    return survey;
}

void nt_heap_survey_free(nt_heap_survey *survey)
{
    nt_clr_close(survey->clr);
    nt_graph_free(&survey->graph);
    nt_map_free(&survey->pauses.began);
    free(survey);
}

bool nt_heap_survey_reads_memory(const nt_heap_survey *survey)
{
    return survey->clr;
}

uint64_t nt_heap_survey_count(nt_heap_survey *survey)
{
    nt_heap heap = nt_heap_walk(survey->clr, nt_find_gc(survey->clr));
    uint64_t count = heap.survivors;

    nt_heap_free(&heap);
    return count;
}

/* From .NET 8 on, the GC says around each collection how much memory it has, and for what. */
static uint64_t committed_in(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    char *name = nt_take_text(&payload);
    uint64_t bytes = 0;

    nt_take(&payload, 6); /* a length and a version */
    for (int i = 0; i < COMMITTED_PARTS && strcmp(name, "CommittedUsage") == 0; i++)
        bytes += nt_take_u64(&payload);
    free(name);
    return bytes;
}

void nt_heap_survey_add(nt_heap_survey *survey, const nt_event *event, uint64_t time)
{
    nt_heap_facts *facts = &survey->facts;
    uint64_t committed = event->type->id == GC_DYNAMIC_EVENT ? committed_in(event) : 0, start;

    facts->committed = NT_MAX(facts->committed, committed);
    if (nt_track_pause(&survey->pauses, event, time, &start))
        facts->pause += time - start;
    nt_graph_add(&survey->graph, event);
}

/* Most roots hold too little to be in a path, and the runtime also names types that have none. */
static void drop_unused_types(nt_heap_summary *heap)
{
    uint32_t *numbers = nt_alloc(heap->type_count, sizeof(*numbers)), kept = 0;

    for (size_t i = 0; i < heap->step_count; i++)
        numbers[heap->steps[i].type] = true;
    for (size_t i = 0; i < heap->type_count; i++) {
        if (numbers[i] || heap->types[i].count) {
            heap->types[kept] = heap->types[i];
            numbers[i] = kept++;
        } else {
            free(heap->types[i].name);
            free(heap->types[i].label);
        }
    }
    for (size_t i = 0; i < heap->step_count; i++)
        heap->steps[i].type = numbers[heap->steps[i].type];
    heap->type_count = kept;
    free(numbers);
}

bool nt_heap_survey_close(nt_heap_survey *survey, bool has_lost_events, nt_heap_summary *heap)
{
    nt_graph *graph = &survey->graph;
    nt_heap_names names = {survey->clr, graph, heap};

    if (!graph->count)
        return false;
    nt_graph_close(graph, has_lost_events);
    if (survey->clr)
        nt_clr_refresh(survey->clr);
    nt_name_heap(&names);
    nt_find_paths(graph, &names, heap);
    nt_heap_names_free(&names);
    drop_unused_types(heap);
    heap->facts = survey->facts;
    heap->facts.type_count = (uint32_t)heap->type_count;
    heap->facts.step_count = (uint32_t)heap->step_count;
    heap->facts.is_partial = graph->is_partial;
    heap->facts.is_unread = !survey->clr;
    return true;
}
