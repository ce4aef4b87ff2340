#include <string.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/cli/command.h"
#include "ntrace/nettrace/name_coverage.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "reading.h"

typedef struct {
    const char *output;
} repair_settings;

static void print_outcome(const char *path, const nt_seal_result *result, bool copied)
{
    nt_buf line = {0};
    nt_name_coverage coverage;
    nt_error ignored;

    nt_buf_add_printable(&line, path);
    nt_buf_printf(&line, ": %s%s, %s event%s", result->changed ? "" : "already ",
                  nt_status_name(result->status), nt_show_count(result->tally.events).text,
                  result->tally.events == 1 ? "" : "s");
    if (!result->changed) {
        nt_buf_puts(&line, copied ? "; copied as it is" : "; left as it is");
    } else if (nt_measure_name_coverage(path, NULL, &coverage, &ignored) == 0 && coverage.frames) {
        uint64_t share = coverage.named_frames * 1000 / coverage.frames;

        nt_buf_printf(&line, ", %.1f%% of frames named%s", (double)share / 10,
                      share < 950 ? " (`ntrace verify` says why)" : "");
    }
    if (result->bytes_dropped)
        nt_buf_printf(&line, "; dropped %s that held no whole event",
                      nt_show_size(result->bytes_dropped).text);
    if (result->trailer) {
        nt_buf_printf(&line, "; moved the %s that followed it to ",
                      result->trailer_is_trace ? "trace" : "bytes");
        nt_buf_add_printable(&line, result->trailer);
    }
    nt_print("%s\n", line.data);
    nt_buf_free(&line);
}

static int check_source(const char *path, const char *output, nt_error *error)
{
    if (strcmp(path, "-") == 0 || nt_path_is_special(path))
        return output ? 0 : nt_fail(error, NT_E_USAGE, "%s is no file; give -o FILE", path);
    if (nt_file_has_writer(path))
        return nt_fail(error, NT_E_IO,
                       "%s is still being written; stop the trace first, or take a copy with "
                       "`ntrace snapshot`",
                       path);
    return 0;
}

/*
 * An empty file that is named alone is likely a failed download. One in a folder is closed like
 * any other, since a recorder that is killed just after creating its next file leaves that.
 */
static int check_named_file(const char *path, nt_error *error)
{
    uv_stat_t stat;

    if (nt_file_stat(path, &stat) == 0 && nt_is_regular(&stat) && !stat.st_size &&
        !nt_has_sidecars(path) && !nt_file_has_writer(path))
        return nt_fail(error, NT_E_NOT_TRACE, "%s: it is empty", path);
    return 0;
}

/* The lock keeps a second repair of the same file out. */
static int seal_alone(nt_seal_request request, nt_seal_result *result, nt_error *error)
{
    uv_file file = request.output ? -1 : nt_file_open(request.path, UV_FS_O_RDONLY);
    int failed;

    if (file >= 0)
        nt_file_lock(file, true);
    request.lock = &file;
    failed = nt_seal(&request, result, error);
    nt_file_close(file);
    return failed;
}

/* If another trace follows this one, it moves to `*sequel`, a new file named after `whole`. */
static int repair_first(const char *path, const char *output, const char *whole, char **sequel)
{
    nt_seal_request request = {path, .reason = "it was cut short, and repaired later",
                               .strict = true, .trailer_beside = whole};
    int exit_code = NT_EXIT_OK;
    nt_seal_result result = {0};
    nt_error error;

    if (output && !nt_same_file(path, output))
        request.output = output;
    if (check_source(path, request.output, &error) || seal_alone(request, &result, &error)) {
        exit_code = nt_complain(&error);
    } else if (result.status == NT_TRUNCATED) {
        exit_code = nt_complain_with(NT_EXIT_TRACE, "%s is too damaged to repair", path);
    } else {
        /* Sidecars that are not this trace's may be all that another has. */
        if (!request.output && result.used_sidecars)
            nt_remove_sidecars(path);
        print_outcome(output ? output : path, &result, request.output != NULL);
    }
    *sequel = result.trailer_is_trace ? result.trailer : NULL;
    if (!*sequel)
        free(result.trailer);
    return exit_code;
}

static int repair_file(const char *path, const char *output)
{
    char *sequel;
    int worst = repair_first(path, output, output ? output : path, &sequel);

    while (sequel) {
        char *current = sequel;
        int exit_code = repair_first(current, NULL, output ? output : path, &sequel);

        worst = NT_MAX(worst, exit_code);
        free(current);
    }
    return worst;
}

static int repair_in_place(void *context, const char *path)
{
    (void)context;
    return repair_file(path, NULL);
}

static int repair_operand(const char *path, const char *output)
{
    nt_trace_walk walk = {repair_in_place};
    nt_error error;
    int exit_code;

    if (!nt_path_is_folder(path))
        return check_named_file(path, &error) ? nt_complain(&error) : repair_file(path, output);
    exit_code = nt_walk_traces(path, &walk);
    if (!walk.found && !exit_code)
        nt_warn("%s holds no .nettrace file", path);
    return exit_code;
}

static int run(void *options, const nt_words *words)
{
    const repair_settings *settings = options;
    const nt_strings *paths = &words->operands;
    int worst = NT_EXIT_OK;

    if (settings->output && (paths->count > 1 || nt_path_is_folder(paths->items[0])))
        return nt_complain_with(NT_EXIT_USAGE,
                                "-o takes one file; without it, each is repaired in place");
    if (settings->output && strcmp(settings->output, "-") == 0)
        return nt_complain_with(NT_EXIT_USAGE, "repair cannot write to stdout; give -o a file");
    for (size_t i = 0; i < paths->count; i++) {
        int exit_code = repair_operand(paths->items[i], settings->output);

        worst = NT_MAX(worst, exit_code);
    }
    return worst;
}

static const nt_option options[] = {
    {NT_OPT_TEXT, "--output", "-o", "FILE", offsetof(repair_settings, output),
     "Write a repaired copy, and leave the original and its sidecars alone"},
    {NT_OPT_END},
};

const nt_command nt_repair_command = {
    .name = "repair",
    .summary = "Make a cut or damaged trace open, with the names that were saved",
    .usage = "FILE [-o OUT]\nFILE_OR_DIR...",
    .description = "Keeps every whole event, adds the method names that a killed recorder saved in "
                   "it, or in FILE.names and FILE.checkpoint, and closes the file so that any "
                   "reader opens it. It works on traces from other tools too.\n"
                   "A folder means every .nettrace file in and below it. A good file is left "
                   "alone, and one that is still being written is refused. It is safe to interrupt "
                   "and to repeat.",
    .examples = "# In a CI step that always runs, before the upload\nntrace repair traces/\n"
                "# Keep the original\nntrace repair crashed.nettrace -o fixed.nettrace",
    .options = options,
    .settings_size = sizeof(repair_settings),
    .least_operands = 1,
    .most_operands = NT_ANY_NUMBER,
    .takes_wildcards = true,
    .run = run,
};
