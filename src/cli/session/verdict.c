/* Shows the verdict that the recorder has left in a session's entry. */
#include "session.h"

#include <string.h>

#include "../term.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

static void add_to_job_summary(const char *path, const char *markdown)
{
    uv_file file = nt_file_open(path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_APPEND);
    int result = file < 0 ? file : nt_file_write(file, markdown, strlen(markdown), NT_HERE);

    nt_file_close(file);
    if (result)
        nt_warn("cannot add the verdict to the job's summary in %s: %s", path, uv_strerror(result));
}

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
