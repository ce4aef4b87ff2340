/* Any bytes as a heap snapshot: the size of a pointer, and then events of an id and a length each.
 */
#include <string.h>

#include "fuzz.h"
#include "ntrace/export/heap.h"
#include "ntrace/inspect/heap_survey.h"

static void check(const nt_heap_summary *heap)
{
    uint64_t by_type = 0, by_step = 0;
    nt_buf text = {0};

    for (size_t i = 0; i < heap->type_count; i++) {
        by_type += heap->types[i].bytes;
        REQUIRE(heap->facts.is_partial || heap->types[i].retained >= heap->types[i].bytes);
    }
    for (size_t i = 0; i < heap->step_count; i++)
        by_step += heap->steps[i].bytes;
    REQUIRE(by_type == by_step);
    nt_heap_text(&text, heap, "App", 1, &(nt_report_style){.width = 80});
    REQUIRE(!strchr(text.data, '\033'));
    cJSON_Delete(nt_heap_json(heap));
    nt_buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_cursor input = nt_cursor_over(data, size);
    nt_event_type type = {.provider = NT_RUNTIME_PROVIDER,
                          .pointer_size = nt_take_u8(&input) % 2 ? 4 : 8};
    nt_heap_survey *survey = nt_heap_survey_new(0);
    nt_heap_summary heap = {0};

    while (nt_cursor_left(&input)) {
        nt_cursor payload;

        type.id = nt_take_u8(&input);
        payload = nt_take_cursor(&input, nt_take_u16(&input));
        nt_heap_survey_add(survey,
                           &(nt_event){&type, .payload = payload.at,
                                       .payload_size = (uint32_t)nt_cursor_left(&payload)},
                           0);
    }
    if (nt_heap_survey_close(survey, false, &heap))
        check(&heap);
    nt_heap_summary_free(&heap);
    nt_heap_survey_free(survey);
    return 0;
}
