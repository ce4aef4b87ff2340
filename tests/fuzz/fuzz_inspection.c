/* Any bytes as a stored inspection. What is read gives the same JSON when it is stored again. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/diagnose/trim.h"
#include "ntrace/export/inspection.h"

static nt_buf show(const nt_inspection *inspection)
{
    nt_findings findings = nt_findings_of(inspection);
    nt_strings lines = {0};
    nt_buf json = {0};

    nt_describe_inspection(&(nt_inspection_view){inspection, &findings}, &lines);
    nt_describe_inspection(&(nt_inspection_view){inspection, &findings, true}, &lines);
    if (findings.count)
        free(nt_held_up_by(inspection, findings.items));
    nt_inspection_json(&json, inspection, &findings);
    REQUIRE(!strchr(json.data, '\033') && !strstr(json.data, "##"));
    nt_strings_free(&lines);
    nt_findings_free(&findings);
    return json;
}

/* Reading cuts long texts, which may leave half a character, so it settles only the second time. */
static void check_round_trip(const nt_inspection *inspection)
{
    nt_buf texts[3] = {show(inspection)};

    for (size_t i = 1; i < NT_COUNT(texts); i++) {
        nt_inspection again = {0};

        REQUIRE(nt_inspection_parse(texts[i - 1].data, texts[i - 1].length, &again));
        REQUIRE(again.count == inspection->count);
        texts[i] = show(&again);
        nt_inspection_free(&again);
    }
    REQUIRE(strcmp(texts[1].data, texts[2].data) == 0);
    for (size_t i = 0; i < NT_COUNT(texts); i++)
        nt_buf_free(&texts[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_inspection inspection = {0};
    nt_buf trimmed;

    if (!nt_inspection_parse((const char *)data, size, &inspection))
        return 0;
    check_round_trip(&inspection);
    nt_inspection_trim(&inspection, inspection.count / 2);
    trimmed = show(&inspection);
    nt_buf_free(&trimmed);
    nt_inspection_free(&inspection);
    return 0;
}
