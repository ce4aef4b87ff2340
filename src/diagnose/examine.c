#include "ntrace/diagnose/examine.h"

#include "ntrace/base/units.h"
#include "ntrace/diagnose/findings.h"
#include "ntrace/inspect/steady.h"

/* A long patience is spent in many looks, so that a busy process cannot pass them all by chance. */
#define LONGEST_PAUSE (100 * NT_MILLISECOND)
#define SHORTEST_PAUSE (5 * NT_MILLISECOND)
#define LONGEST_EXAMINATION (2 * NT_SECOND)

/* A collection may move a candidate's objects between the first two. */
enum {
    LOOKS_FOR_ANY_CANDIDATE = 3
};

/* How long to wait before another look; 0 if none is called for. */
static uint64_t pause_after(const nt_inspection *inspection, unsigned looks)
{
    nt_findings findings = nt_findings_of(inspection);
    uint64_t pause = findings.is_lasting || looks < LOOKS_FOR_ANY_CANDIDATE ? findings.patience : 0;

    nt_findings_free(&findings);
    if (!pause && looks < LOOKS_FOR_ANY_CANDIDATE && nt_has_loose_end(inspection))
        return SHORTEST_PAUSE;
    return NT_MIN(pause, LONGEST_PAUSE);
}

int nt_examine(nt_inspector *inspector, nt_inspection *inspection, nt_error *error)
{
    uint64_t deadline = 0;

    for (unsigned looks = 1;; looks++) {
        nt_inspection earlier = *inspection;
        uint64_t pause;
        int result;

        *inspection = (nt_inspection){0};
        result = nt_inspect(inspector, false, inspection, error);
        if (result)
            nt_inspection_free(inspection);
        else if (earlier.count)
            nt_carry_steady(&earlier, inspection);
        nt_inspection_free(&earlier);
        if (looks == 1)
            deadline = uv_hrtime() + LONGEST_EXAMINATION;
        if (result || !(pause = pause_after(inspection, looks)) || uv_hrtime() > deadline)
            return result;
        uv_sleep((unsigned)((pause + NT_MILLISECOND - 1) / NT_MILLISECOND));
    }
}

void nt_inspection_present(nt_inspection *inspection, const char *name, const nt_secrets *secrets)
{
    nt_map masked = {0}; /* from a label's address to its mask's number, plus one */

    free(inspection->name);
    inspection->name = nt_strdup(name);
    for (size_t i = 0; i < inspection->count; i++) {
        nt_node *node = &inspection->nodes[i];
        uint64_t *number = nt_map_at(&masked, (uintptr_t)node->label);

        if (!*number) {
            char *label = nt_masked(secrets, node->label);

            *number = nt_intern_text(&inspection->labels, label) + UINT64_C(1);
            free(label);
        }
        node->label = nt_pool_text(&inspection->labels, (uint32_t)(*number - 1));
    }
    nt_map_free(&masked);
}
