#include "ntrace/export/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "sections.h"

enum {
    MOST_LINES = 32, /* The recorder adds a few of its own. */
    MOST_SHOWN = 5,
    LONGEST_LINE = 600,
    WIDEST_CHAIN = 200,   /* bytes */
    MOST_ANNOTATIONS = 10 /* GitHub shows no more for one step. */
};

static void add_line(nt_buf *out, const char *lead, const char *text)
{
    nt_buf_puts(out, lead);
    nt_add_clipped(out, text, LONGEST_LINE, "...");
    nt_buf_putc(out, '\n');
}

/* A long chain is broken at its arrows, so that no clipping hides its end. The caller frees it. */
static nt_strings wrapped(const nt_strings *evidence)
{
    nt_strings lines = {0};

    for (size_t i = 0; i < evidence->count; i++) {
        const char *start = evidence->items[i], *last = start, *indent = "";

        for (const char *at = start; *at; last = at) {
            const char *arrow = strstr(at + 1, " → ");

            at = arrow ? arrow : at + strlen(at);
            if (at - start > WIDEST_CHAIN && last > start) {
                nt_strings_format(&lines, "%s%.*s", indent, (int)(last - start), start);
                start = last;
                indent = "           ";
            }
        }
        nt_strings_format(&lines, "%s%s", indent, start);
    }
    return lines;
}

/* Evidence that is too long loses its middle: a chain starts at the test, and ends at the cause. */
static size_t add_diagnosis(nt_buf *out, const nt_diagnosis *diagnosis, size_t room)
{
    nt_strings lines = wrapped(&diagnosis->evidence);
    const nt_strings *evidence = &lines;
    char *headline = nt_headline_of(diagnosis);
    char *cause = nt_format("%s: %s", diagnosis->title, diagnosis->text);
    size_t shown = NT_MIN(evidence->count, room - 2), gap = evidence->count - shown;

    add_line(out, "ntrace: ", headline);
    add_line(out, "  ", cause);
    for (size_t i = 0; i < shown; i++)
        add_line(out, "    ",
                 gap && i == shown / 2 ? "..." : evidence->items[i < shown / 2 ? i : i + gap]);
    free(headline);
    free(cause);
    nt_strings_free(&lines);
    return 2 + shown;
}

static void add_diagnoses(nt_buf *out, const nt_diagnoses *diagnoses, size_t room)
{
    size_t shown = NT_MIN(diagnoses->count, MOST_SHOWN);

    room -= shown < diagnoses->count;
    for (size_t i = 0; i < shown; i++)
        room -= add_diagnosis(out, &diagnoses->items[i], room / (shown - i));
    if (shown < diagnoses->count)
        nt_buf_printf(out, "ntrace: `ntrace report` shows %zu more diagnoses\n",
                      diagnoses->count - shown);
}

/* An ending that no diagnosis blames: a helper's, or one that the system does not explain. */
static char *describe_abrupt_end(const nt_job_member *member)
{
    const nt_analysis *trace = nt_last_trace(member);
    const nt_job_process *facts = &member->facts;

    if (trace && !trace->last_seen.seen_count && (facts->flags & NT_PROCESS_IS_TEST_HOST) &&
        facts->ending == NT_ENDING_SIGNAL)
        return nt_format("%s (pid %" PRIu32 ") was ended by signal %" PRIu32
                         ", and ntrace had not seen whether a test was running",
                         facts->name, facts->pid, facts->code);
    if (!trace || !trace->reading.tally.sealed || trace->reading.tally.rundown_begun ||
        trace->last_moments.tests_ended || facts->ending == NT_ENDING_EXITED)
        return NULL;
    return nt_format("%s (pid %" PRIu32 ") ended abruptly, which may have been meant; if it "
                     "crashed, its stderr has the stack",
                     facts->name, facts->pid);
}

/* What to say besides the diagnoses, in a few lines. The caller frees them. */
static nt_strings find_remarks(const nt_traced_job *job, const nt_diagnoses *diagnoses,
                               const char *standing)
{
    const nt_analysis *guilty = diagnoses->count ? diagnoses->items->analysis : NULL;
    nt_strings remarks = {0};
    size_t unread = 0;

    if (standing && (!diagnoses->count || strcmp(diagnoses->items->kind, "stalled") == 0))
        nt_strings_add(&remarks, standing);
    for (size_t i = 0; i < job->member_count && !diagnoses->count && remarks.count < MOST_SHOWN;
         i++) {
        const nt_job_member *member = &job->members[i];
        char *text =
            member->facts.ending ? describe_abrupt_end(member) : nt_describe_whereabouts(member);

        if (text)
            nt_strings_adopt(&remarks, text);
    }
    if (guilty && guilty->line_problems.count)
        nt_strings_format(&remarks, "some source lines are missing: %s",
                          guilty->line_problems.items[0]);
    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed && !unread++)
            nt_strings_format(&remarks, "a trace is left out: %s", job->traces[i].error.text);
    if (unread > 1)
        nt_strings_format(&remarks, "%zu traces are left out in all", unread);
    return remarks;
}

static char *as_text(const nt_diagnoses *diagnoses, const nt_strings *remarks, bool has_hung)
{
    nt_buf out = {0};

    add_diagnoses(&out, diagnoses, MOST_LINES - remarks->count);
    if (!diagnoses->count)
        nt_buf_puts(&out, has_hung ? "ntrace: the job hung, and the traces do not show why\n"
                                   : "ntrace: found no hang or crash\n");
    for (size_t i = 0; i < remarks->count; i++)
        add_line(&out, diagnoses->count ? "ntrace: " : "  ", remarks->items[i]);
    return nt_buf_detach(&out);
}

static char *as_markdown(const nt_diagnoses *diagnoses, const nt_strings *remarks, bool has_hung)
{
    nt_buf out = {0};
    nt_layout layout = {&out, &(nt_report_style){.markdown = true}};

    nt_buf_puts(&out, "## ntrace\n");
    if (!diagnoses->count)
        nt_buf_puts(&out, has_hung ? "\nThe job hung, and the traces do not show why.\n"
                                   : "\nFound no hang or crash.\n");
    nt_report_diagnoses(&layout, diagnoses);
    for (size_t i = 0; i < remarks->count; i++)
        nt_layout_prose(&layout, NT_PLAIN, "Note: %s.", remarks->items[i]);
    return nt_buf_detach(&out);
}

/* Control characters are made visible first, so that no line break is left to escape. */
static void add_escaped(nt_buf *out, const char *text, const char *special)
{
    nt_buf clipped = {0};

    nt_add_clipped(&clipped, text, 2 * (size_t)LONGEST_LINE, "...");
    for (const char *at = nt_buf_text(&clipped); *at; at++) {
        if (strchr(special, *at))
            nt_buf_printf(out, "%%%02X", (unsigned)*at);
        else
            nt_buf_putc(out, *at);
    }
    nt_buf_free(&clipped);
}

static char *with_slashes(const char *path)
{
    char *copy = nt_strdup(path);

    for (char *at = copy; (at = strchr(at, '\\'));)
        *at = '/';
    return copy;
}

/* A deterministic build calls the root of its repository "/_". */
static void add_file(nt_buf *out, const char *file, const char *workspace)
{
    char *path = with_slashes(file), *root = with_slashes(workspace ? workspace : "");
    const char *rest = *root ? nt_skip_prefix(path, root) : NULL;

    if (!rest || (*rest != '/' && !nt_has_suffix(root, "/")))
        rest = nt_skip_prefix(path, "/_/");
    add_escaped(out, rest ? rest + strspn(rest, "/") : path, "%:,");
    free(path);
    free(root);
}

static void add_annotation(nt_buf *out, const nt_diagnosis *diagnosis, const char *workspace)
{
    const nt_source_lines *source =
        diagnosis->frame == NT_NO_FRAME ? NULL : &diagnosis->frames.items[diagnosis->frame].source;
    char *headline = nt_headline_of(diagnosis);

    nt_buf_puts(out, "::error ");
    if (source && source->file) {
        nt_buf_puts(out, "file=");
        add_file(out, source->file, workspace);
        nt_buf_printf(out, ",line=%" PRIu32 ",", source->line);
    }
    nt_buf_puts(out, "title=");
    add_escaped(out, headline, "%:,");
    nt_buf_printf(out, "::%s: ", diagnosis->title);
    add_escaped(out, diagnosis->text, "%");
    nt_buf_putc(out, '\n');
    free(headline);
}

nt_verdict nt_verdict_read(const nt_strings *paths, const char *standing, const char *workspace)
{
    nt_traced_job job = nt_read_job(paths, NULL);
    nt_diagnoses diagnoses = nt_diagnose(&job);
    nt_strings remarks = find_remarks(&job, &diagnoses, standing);
    nt_verdict verdict = {as_text(&diagnoses, &remarks, standing),
                          as_markdown(&diagnoses, &remarks, standing)};
    nt_buf annotations = {0};

    for (size_t i = 0; i < NT_MIN(diagnoses.count, MOST_ANNOTATIONS); i++)
        add_annotation(&annotations, &diagnoses.items[i], workspace);
    verdict.annotations = nt_buf_detach(&annotations);
    verdict.diagnoses = nt_diagnoses_json(&diagnoses);
    nt_strings_free(&remarks);
    nt_diagnoses_free(&diagnoses);
    nt_traced_job_free(&job);
    return verdict;
}

void nt_verdict_free(nt_verdict *verdict)
{
    free(verdict->text);
    free(verdict->markdown);
    free(verdict->annotations);
    cJSON_Delete(verdict->diagnoses);
    *verdict = (nt_verdict){0};
}
