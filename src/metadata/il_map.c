#include "ntrace/metadata/il_map.h"

/* From here on, an IL offset stands for an epilog, a prolog or nothing. */
#define FIRST_MARKER (UINT32_MAX - 2)

static int by_il(const void *left, const void *right)
{
    return NT_COMPARE(((const nt_il_entry *)left)->il, ((const nt_il_entry *)right)->il);
}

static int by_start(const void *left, const void *right)
{
    const nt_il_run *a = left, *b = right;

    return a->start != b->start ? NT_COMPARE(a->start, b->start)
                                : NT_COMPARE(a->first_il, b->first_il);
}

/* Gives each entry a run, with all but its end. */
static void span_il(nt_il_entry *entries, size_t count, nt_il_run *runs)
{
    NT_SORT(entries, count, by_il);
    for (size_t first = 0, next = 0; first < count; first = next) {
        uint32_t il = entries[first].il, last;

        while (next < count && entries[next].il == il)
            next++;
        last = (next < count ? entries[next].il : FIRST_MARKER) - 1;
        for (size_t i = first; i < next; i++)
            runs[i] = (nt_il_run){entries[i].native, 0, il, last};
    }
}

/* Gives each run its end. Those that share a start become one, since the code may be of any. */
static size_t span_code(nt_il_run *runs, size_t count, uint32_t size)
{
    size_t kept = 0;

    NT_SORT(runs, count, by_start);
    if (count && runs[count - 1].start > size)
        return 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        nt_il_run run = runs[first];

        for (; next < count && runs[next].start == run.start; next++)
            if (runs[next].first_il < FIRST_MARKER)
                run.last_il = runs[next].last_il;
        run.end = next < count ? runs[next].start : size;
        if (run.first_il < FIRST_MARKER && run.start < run.end)
            runs[kept++] = run;
    }
    return kept;
}

size_t nt_il_runs(nt_il_entry *entries, size_t count, uint32_t size, nt_il_run **runs)
{
    *runs = nt_alloc(count, sizeof(**runs));
    span_il(entries, count, *runs);
    return span_code(*runs, count, size);
}

bool nt_il_runs_lack_statements(nt_pdb *pdb, uint32_t token, const nt_il_run *runs, size_t count)
{
    bool has_first_statement = false;

    for (size_t i = 0; i < count; i++) {
        if (nt_pdb_next_statement(pdb, token, runs[i].first_il) <= runs[i].last_il)
            return true;
        has_first_statement |= !runs[i].first_il;
    }
    return !has_first_statement;
}
