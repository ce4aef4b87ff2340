/* Sessions and their traces, in words. */
#include <string.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "session.h"

/* Past this many, only the traces that need attention are listed. */
enum {
    MOST_LISTED = 8
};

char *nt_status_text(const cJSON *status)
{
    uint64_t processes = nt_json_count(status, "processes");
    nt_buf text = {0};

    nt_buf_printf(&text, "%s, %s, %s events",
                  nt_show_duration(nt_json_count(status, "elapsed_ms") * NT_MILLISECOND).text,
                  nt_show_size(nt_json_count(status, "bytes")).text,
                  nt_show_count(nt_json_count(status, "events")).text);
    if (processes > 1)
        nt_buf_printf(&text, ", %s processes", nt_show_count(processes).text);
    return nt_buf_detach(&text);
}

/* Within the current folder, a path is shown from there. */
static const char *shortened(const char *path)
{
    char *here = nt_path_absolute("");
    size_t length = strncmp(path, here, strlen(here)) == 0 && path[strlen(here)] ? strlen(here) : 0;

    free(here);
    return path + length;
}

static bool has_status(const cJSON *trace, const char *status)
{
    return strcmp(nt_json_text(trace, "status"), status) == 0;
}

static void say_trace(const cJSON *trace, bool is_listed)
{
    const char *path = shortened(nt_json_text(trace, "path")),
               *reason = nt_json_text(trace, "reason");
    uint64_t lost = nt_json_count(trace, "events_lost");

    if (is_listed || !has_status(trace, "complete"))
        nt_say("%s: %s, %s, %s events", path, nt_json_text(trace, "status"),
               nt_show_size(nt_json_count(trace, "bytes")).text,
               nt_show_count(nt_json_count(trace, "events")).text);
    if (is_listed && nt_json_member(trace, "converted"))
        nt_say("%s: converted from it", shortened(nt_json_text(trace, "converted")));
    if (nt_json_member(trace, "error"))
        nt_complain_with(NT_EXIT_TRACE, "%s", nt_json_text(trace, "error"));
    if (has_status(trace, "recovered") && *reason)
        nt_say("ntrace closed that file itself, because %s", reason);
    if (has_status(trace, "truncated"))
        nt_warn("%s is cut short, because %s; `ntrace repair` makes it open", path, reason);
    if (has_status(trace, "lost") && !nt_json_member(trace, "error"))
        nt_warn("%s is lost: %s", path, reason);
    if (lost)
        nt_warn("%s lost %s events; raise --buffersize, or record less", path,
                nt_show_count(lost).text);
}

/* One whose process ended badly comes first, then a process's newest file, then the largest. */
static bool is_more_telling(const cJSON *later, const cJSON *earlier)
{
    if (has_status(later, "complete") != has_status(earlier, "complete"))
        return has_status(earlier, "complete");
    return nt_json_count(later, "pid") == nt_json_count(earlier, "pid") ||
           nt_json_count(later, "bytes") > nt_json_count(earlier, "bytes");
}

/* Double quotes suit every shell, but leave some characters their meaning. */
static void suggest_report(const char *path)
{
    const char *quote = strpbrk(path, "$`\"!") ? "'" : strpbrk(path, " '&;|<>()*?") ? "\"" : "";
    nt_buf word = {0};

    for (const char *at = path; *at; at++)
        if (*at == '\'' && *quote == '\'')
            nt_buf_puts(&word, "'\\''");
        else
            nt_buf_putc(&word, *at);
    nt_say("next: ntrace report %s%s%s", quote, nt_buf_text(&word), quote);
    nt_buf_free(&word);
}

void nt_say_summary(const cJSON *summary)
{
    const cJSON *traces = nt_json_member(summary, "traces"), *trace, *next = NULL;
    const cJSON *snapshots = nt_json_member(summary, "snapshots");
    uint64_t deleted = nt_json_count(summary, "traces_deleted"), bytes = 0;
    int count = cJSON_GetArraySize(traces), complete = 0;

    cJSON_ArrayForEach (trace, traces) {
        say_trace(trace, count <= MOST_LISTED);
        complete += has_status(trace, "complete");
        bytes += nt_json_count(trace, "bytes");
        if (!has_status(trace, "lost") && !nt_json_is_true(trace, "moved") &&
            (!next || is_more_telling(trace, next)))
            next = trace;
    }
    if (count > MOST_LISTED)
        nt_say("%d traces, %d of them complete, %s in all", count, complete,
               nt_show_size(bytes).text);
    cJSON_ArrayForEach (trace, snapshots) {
        if (cJSON_GetArraySize(snapshots) <= MOST_LISTED || !trace->next)
            nt_say("%s: a snapshot, for the condition %s", shortened(nt_json_text(trace, "path")),
                   nt_json_text(trace, "condition"));
        if (nt_file_exists(nt_json_text(trace, "path")))
            next = trace;
    }
    cJSON_ArrayForEach (trace, nt_json_member(summary, "dumps"))
        nt_say("%s: a dump, which may hold secrets", shortened(nt_json_text(trace, "path")));
    if (deleted)
        nt_say("the command succeeded, so --keep-on failure deleted %s trace%s",
               nt_show_count(deleted).text, deleted == 1 ? "" : "s");
    if (next)
        suggest_report(shortened(nt_json_text(next, "path")));
}

void nt_say_warnings(const cJSON *summary)
{
    const cJSON *warning;

    cJSON_ArrayForEach (warning, nt_json_member(summary, "warnings"))
        nt_warn("%s", cJSON_GetStringValue(warning));
}

static void add_to_job_summary(const char *path, const char *markdown)
{
    uv_file file = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_APPEND);
    int result = file < 0 ? file : nt_file_write(file, markdown, strlen(markdown), NT_HERE);

    nt_file_close(file);
    if (result)
        nt_warn("cannot add the verdict to the job's summary in %s: %s", path, uv_strerror(result));
}

/* The recorder has left it in the session's entry. */
void nt_say_verdict(const cJSON *entry)
{
    const cJSON *findings = nt_json_member(entry, "findings");
    const char *markdown = nt_json_text(findings, "markdown");
    char *on_github = nt_getenv("GITHUB_ACTIONS"), *job_summary = nt_getenv("GITHUB_STEP_SUMMARY");

    nt_say_as_is(nt_json_text(findings, "text"));
    if (on_github)
        nt_say_as_is(nt_json_text(findings, "annotations"));
    if (on_github && job_summary && *markdown)
        add_to_job_summary(job_summary, markdown);
    free(on_github);
    free(job_summary);
}
