#include <math.h>
#include <string.h>

#include "../term.h"
#include "ntrace/base/json.h"
#include "ntrace/base/units.h"
#include "ntrace/cli/command.h"
#include "ntrace/export/describe.h"
#include "ntrace/nettrace/name_coverage.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "reading.h"

typedef struct {
    bool json;
    bool strict;
    const char *min_named;
} verify_settings;

/* One file, and what was made of it. */
typedef struct {
    const char *path;
    nt_name_coverage coverage;
    const nt_tally *tally;
    nt_status status;
    double named;        /* 1 without frames */
    nt_strings notes;    /* what is amiss, why, and what to do */
    nt_strings failures; /* the reasons for exit code 2 */
} verdict;

static int parse_share(const char *text, double *share, nt_error *error)
{
    char *rest;

    *share = strtod(text, &rest);
    if (rest != text && rest[strspn(rest, " ")] == '%') {
        *share /= 100;
        rest = strchr(rest, '%') + 1;
    }
    if (rest == text || rest[strspn(rest, " \r")] || !(*share >= 0 && *share <= 1))
        return nt_fail(error, NT_E_USAGE,
                       "--min-named takes a share such as 0.99 or 99%%, not \"%s\"", text);
    return 0;
}

/* Rounded down, so that 100% means all and a share that fails never looks like one that passes. */
static double percent(double share)
{
    return floor(share * 1000 + 1e-9) / 10;
}

static uint64_t duration(const nt_tally *tally)
{
    return nt_trace_time(&tally->header, tally->last_timestamp);
}

static const char *how_it_is_cut(const nt_tally *tally)
{
    if (!tally->header.version)
        return "It ends within its header, so it holds no events";
    if (!tally->ended)
        return "It has no end: the process or the collector was killed, or a copy was cut short";
    if (nt_tally_rundown(tally) == NT_RUNDOWN_NONE)
        return "It was closed without its names, as happens on a full disk";
    return tally->rundown_lost ? "Part of the rundown did not fit in the runtime's buffer"
                               : "The rundown, which names the methods, stops part way";
}

static void explain_truncation(verdict *self)
{
    const char *damage = self->coverage.reading.damage;
    nt_buf note = {0};

    if (!self->tally->ended && nt_file_has_writer(self->path)) {
        nt_strings_add(&self->notes, "It is still being written. Stop the trace, or take a copy "
                                     "with `ntrace snapshot`.");
        return;
    }
    if (*damage)
        nt_buf_printf(&note, "It is damaged: %s", damage);
    else
        nt_buf_puts(&note, how_it_is_cut(self->tally));
    nt_buf_printf(&note, ". `ntrace repair` makes it open in any reader%s.",
                  nt_has_sidecars(self->path) ? ", with the names that are saved beside it" : "");
    nt_strings_adopt(&self->notes, nt_buf_detach(&note));
}

static const char *why_names_are_missing(const verdict *self)
{
    nt_rundown rundown = nt_tally_rundown(self->tally);

    if (self->tally->header.is_shared && self->tally->cpu_samples)
        return "The file has no symbols for the unnamed frames.";
    if (self->coverage.is_aot)
        return self->status == NT_TRUNCATED ? NULL
                                            : "Names are missing, since " NT_AOT_NEEDS_SYMBOLS ".";
    if (rundown == NT_RUNDOWN_FULL && !self->coverage.named_frames)
        return "Names are missing, since " NT_MAY_BE_AOT ".";
    if (rundown == NT_RUNDOWN_FULL)
        return "The rundown is whole, so the unnamed frames are native code, or code that was "
               "unloaded before the end. To name the latter, record with `" NT_VERBOSE_FLAGS "`.";
    if (nt_has_sidecars(self->path))
        return self->status == NT_TRUNCATED
                   ? NULL
                   : "Names are saved beside it: `ntrace repair` adds them.";
    if (self->tally->has_read_names)
        return "The names were read from the process, and " NT_UNREAD_NAMES ".";
    if (rundown == NT_RUNDOWN_PARTIAL)
        return "The missing names were in the lost part of the rundown. Record again with a larger "
               "--buffersize, and with recovery on, as it is by default.";
    if (self->status == NT_COMPLETE)
        return "Names come from the rundown, and it has none: that was turned off, or the trace "
               "was stopped before the runtime had started. Record again without `--rundown "
               "false`.";
    return "Names come from the rundown, which a runtime sends only at an orderly stop. Record "
           "again with `ntrace collect` and without --no-recovery, which saves names as it goes.";
}

static void explain(verdict *self, double least_named)
{
    const nt_tally *tally = self->tally;
    const char *why = why_names_are_missing(self);

    if (self->status == NT_TRUNCATED)
        explain_truncation(self);
    if (self->status == NT_RECOVERED)
        nt_strings_format(&self->notes, "ntrace closed it, not the runtime%s%s.",
                          *self->coverage.seal_reason ? ": " : "", self->coverage.seal_reason);
    if (tally->trailing_bytes)
        nt_strings_adopt(&self->notes, nt_describe_trailer(&self->coverage.reading));
    if (tally->lost)
        nt_strings_add(&self->notes, "Events were lost when the runtime's buffer was full. Record "
                                     "again with a larger --buffersize, or with fewer events.");
    if (self->named < NT_MAX(least_named, 0.95) && why)
        nt_strings_add(&self->notes, why);
    if (self->status == NT_COMPLETE && self->coverage.deduced_frames > self->coverage.frames / 20)
        nt_strings_add(&self->notes, "Without a rundown, PerfView and dotnet-trace cannot name its "
                                     "precompiled methods, as ntrace does. Record with one.");
}

static void judge(verdict *self, bool strict, double least_named)
{
    const nt_name_coverage *coverage = &self->coverage;

    self->tally = &coverage->reading.tally;
    self->status = nt_tally_status(self->tally, false);
    self->named = coverage->frames ? (double)coverage->named_frames / (double)coverage->frames : 1;
    explain(self, least_named);
    if (self->status == NT_TRUNCATED)
        nt_strings_add(&self->failures, "it is truncated");
    if (self->named < least_named)
        nt_strings_format(&self->failures,
                          "%.1f%% of frames are named, and --min-named "
                          "is %g%%",
                          percent(self->named), least_named * 100);
    if (self->tally->has_sequel)
        nt_strings_add(&self->failures, "it holds another trace, which was not checked");
    else if (strict && self->tally->trailing_bytes)
        nt_strings_add(&self->failures, "bytes follow its end, and --strict allows none");
    if (strict && self->status == NT_RECOVERED)
        nt_strings_add(&self->failures, "it is recovered, and --strict wants it complete");
    if (strict && self->tally->lost)
        nt_strings_add(&self->failures, "events were lost, and --strict allows none");
}

static void add_lines(nt_buf *out, const char *label, const nt_strings *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        nt_buf_printf(out, "  %-9s", label);
        nt_buf_add_printable(out, lines->items[i]);
        nt_buf_putc(out, '\n');
    }
}

static void print_text(const verdict *self)
{
    static const char *const colours[] = {"\033[32m", "\033[33m", "\033[31m"};
    const nt_tally *tally = self->tally;
    bool colour = nt_term_has_colour(1);
    nt_buf out = {0};

    nt_buf_add_printable(&out, self->path);
    nt_buf_printf(&out, ": %s%s%s\n  trace    %s", colour ? colours[self->status] : "",
                  nt_status_name(self->status), colour ? "\033[0m" : "",
                  nt_show_size(self->coverage.reading.stored_bytes).text);
    if (tally->processes > 1)
        nt_buf_printf(&out, ", %s of %s processes", nt_show_duration(duration(tally)).text,
                      nt_show_count(tally->processes).text);
    else if (tally->header.version)
        nt_buf_printf(&out, ", %s of %u-bit process %u", nt_show_duration(duration(tally)).text,
                      (unsigned)tally->header.pointer_size * 8, (unsigned)tally->header.pid);
    nt_buf_printf(&out, "\n  events   %s, %s lost\n  samples  %s",
                  nt_show_count(tally->events).text,
                  tally->lost ? nt_show_count(tally->lost).text : "none",
                  tally->samples ? nt_show_count(tally->samples).text : "none");
    if (tally->cpu_samples)
        nt_buf_printf(&out, " of threads, %s of the CPU", nt_show_count(tally->cpu_samples).text);
    if (self->coverage.frames)
        nt_buf_printf(&out, ", %.1f%% of frames named", percent(self->named));
    nt_buf_printf(&out, "\n  rundown  %s\n", nt_rundown_name(nt_tally_rundown(tally)));
    add_lines(&out, "note", &self->notes);
    add_lines(&out, "FAILED", &self->failures);
    nt_print("%s", out.data);
    nt_buf_free(&out);
}

static void add_json(cJSON *object, const verdict *self)
{
    const nt_tally *tally = self->tally;

    nt_json_set_text(object, "status", nt_status_name(self->status));
    nt_json_set_count(object, "bytes", self->coverage.reading.stored_bytes);
    nt_json_set_count(object, "events", tally->events);
    nt_json_set_count(object, "events_lost", tally->lost);
    nt_json_set_count(object, "samples", tally->samples);
    nt_json_set_count(object, "cpu_samples", tally->cpu_samples);
    cJSON_AddItemToObject(object, "named_frames",
                          self->coverage.frames ? cJSON_CreateNumber(self->named)
                                                : cJSON_CreateNull());
    nt_json_set_count(object, "pointer_size", tally->header.pointer_size);
    nt_json_set_count(object, "pid", tally->header.pid);
    nt_json_set_count(object, "processes", NT_MAX(tally->processes, 1));
    nt_json_set_seconds(object, "duration_s", duration(tally));
    nt_json_set_text(object, "rundown", nt_rundown_name(nt_tally_rundown(tally)));
    nt_json_set_strings(object, "notes", &self->notes);
    nt_json_set_strings(object, "failures", &self->failures);
}

/* What holds for every file of one run. */
typedef struct {
    bool strict;
    double least_named;
    cJSON *list; /* NULL for text */
} verifier;

/* NULL for text. */
static cJSON *add_entry(const verifier *v, const char *path)
{
    cJSON *json;

    if (!v->list)
        return NULL;
    json = nt_json_add_object(v->list);
    nt_json_set_text(json, "path", path);
    return json;
}

static int refuse(const verifier *v, const char *path, const nt_error *error)
{
    cJSON *json = add_entry(v, path);

    if (json) {
        cJSON_AddNullToObject(json, "status");
        nt_json_set_text(json, "error", error->text);
    }
    return nt_complain(error);
}

/* Returns the file's exit code. */
static int verify_file(void *context, const char *path)
{
    const verifier *v = context;
    verdict self = {path};
    uint64_t next_draw;
    nt_progress bar = nt_progress_bar(&next_draw);
    nt_error error;
    int result = nt_measure_name_coverage(path, &bar, &self.coverage, &error);

    nt_live_clear();
    if (result)
        return refuse(v, path, &error);
    judge(&self, v->strict, v->least_named);
    if (v->list)
        add_json(add_entry(v, path), &self);
    else
        print_text(&self);
    result = self.failures.count ? NT_EXIT_TRACE : NT_EXIT_OK;
    nt_strings_free(&self.notes);
    nt_strings_free(&self.failures);
    return result;
}

/* A folder without traces fails, or a gate would pass a job that recorded nothing. */
static int verify_operand(verifier *v, const char *path)
{
    nt_trace_walk walk = {verify_file, v};
    nt_error error;
    int exit_code;

    if (strcmp(path, "-") == 0 || !nt_path_is_folder(path))
        return verify_file(v, path);
    exit_code = nt_walk_traces(path, &walk);
    if (walk.found || exit_code)
        return exit_code;
    nt_fail(&error, NT_E_NOT_TRACE, "%s holds no .nettrace file", path);
    return refuse(v, path, &error);
}

static int run(void *options, const nt_words *words)
{
    const verify_settings *settings = options;
    verifier v = {settings->strict};
    int worst = NT_EXIT_OK;
    nt_error error;

    if (parse_share(settings->min_named ? settings->min_named : "0.5", &v.least_named, &error))
        return nt_complain(&error);
    v.list = settings->json ? cJSON_CreateArray() : NULL;
    for (size_t i = 0; i < words->operands.count; i++) {
        int exit_code = verify_operand(&v, words->operands.items[i]);

        worst = NT_MAX(worst, exit_code);
    }
    if (v.list)
        nt_print_json(v.list);
    cJSON_Delete(v.list);
    return worst;
}

static const nt_option options[] = {
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(verify_settings, json),
     "Print an array with one object for each file"},
    {NT_OPT_FLAG, "--strict", NULL, NULL, offsetof(verify_settings, strict),
     "Also fail a trace that is recovered or lost events"},
    {NT_OPT_TEXT, "--min-named", NULL, "SHARE", offsetof(verify_settings, min_named),
     "Fail a trace with fewer of its frames named, as 0.99 or 99% (default 0.5)"},
    {NT_OPT_END},
};

const nt_command nt_verify_command = {
    .name = "verify",
    .summary = "Check that traces are whole and have method names",
    .usage = "FILE_OR_DIR... [--json] [--strict] [--min-named SHARE]",
    .description = "Reads each trace, which may be gzipped or `-` for stdin, and gives its status "
                   "(complete, recovered or truncated), its counts, and the share of its stack "
                   "frames that have names. If something is missing it says why, and what to do.\n"
                   "A folder means every .nettrace file in and below it. Exits with 2 if a trace "
                   "fails, and 3 if a file is not a trace or a folder holds none.",
    .examples = "# Is it worth downloading?\nntrace verify app.nettrace\n"
                "# A gate for CI\nntrace verify --min-named 99% traces/",
    .options = options,
    .settings_size = sizeof(verify_settings),
    .least_operands = 1,
    .most_operands = NT_ANY_NUMBER,
    .takes_wildcards = true,
    .run = run,
};
