#include "convert.h"

#include <string.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/export/convert.h"
#include "ntrace/os/file.h"
#include "reading.h"

typedef struct {
    const char *extension;
    const nt_exporter *exporter;
    bool imposes_extension; /* even on --output, as dotnet-trace does */
    bool binary;
    const char *reader;
} trace_format;

static const trace_format formats[] = {
    [NT_FORMAT_NETTRACE] = {".nettrace", NULL, true, true, NULL},
    [NT_FORMAT_SPEEDSCOPE] = {".speedscope.json", &nt_speedscope_exporter, true, false,
                              "open it at https://www.speedscope.app"},
    [NT_FORMAT_CHROMIUM] = {".chromium.json", &nt_chromium_exporter, true, false,
                            "open it at https://ui.perfetto.dev"},
    [NT_FORMAT_FOLDED] = {".folded", &nt_folded_exporter, false, false, NULL},
    [NT_FORMAT_PPROF] = {".pprof", &nt_pprof_exporter, false, true, "open it with `go tool pprof`"},
};

typedef struct {
    nt_trace_input input;
    int format;
    const char *output;
} convert_settings;

static const nt_option options[] = {
    {NT_OPT_CHOICE, "--format", NULL, NT_FORMAT_CHOICES, offsetof(convert_settings, format),
     "What to convert to; nettrace is a copy, unpacked"},
    {NT_OPT_TEXT, "--output", "-o", "FILE", offsetof(convert_settings, output),
     "Write this file, or into this folder; - is stdout. As in dotnet-trace, speedscope, chromium "
     "and nettrace replace its extension: big.json becomes big.speedscope.json"},
    NT_PROCESS_OPTION,
    NT_METRIC_OPTION,
    NT_WINDOW_OPTIONS,
    NT_MANAGED_ONLY_OPTION,
    {NT_OPT_END},
};

const char *nt_format_extension(int format)
{
    return formats[format].extension;
}

static char *with_extension(const char *path, const char *extension)
{
    char *stem = nt_strndup(path, strlen(path) - (nt_has_suffix(path, ".gz") ? 3 : 0)), *result;
    char *name = stem + (nt_path_name(stem) - stem), *dot = strrchr(name, '.');

    if (dot && dot > name)
        *dot = '\0';
    result = nt_format("%s%s", stem, extension);
    free(stem);
    return result;
}

/* The caller frees it. */
static char *output_path(const char *trace, const char *output, const trace_format *format)
{
    bool from_stdin = strcmp(trace, "-") == 0;
    char *name, *path;

    if (!output)
        return from_stdin ? nt_strdup("-") : with_extension(trace, format->extension);
    if (*nt_path_name(output) && !nt_path_is_folder(output)) {
        bool as_given = !format->imposes_extension || nt_has_suffix(output, format->extension) ||
                        strcmp(output, "-") == 0 || nt_path_is_special(output);

        return as_given ? nt_strdup(output) : with_extension(output, format->extension);
    }
    name = with_extension(from_stdin ? "stdin" : nt_path_name(trace), format->extension);
    path = nt_path_join(output, name);
    free(name);
    return path;
}

static int write_output(const nt_trace_set *set, const trace_format *format, nt_sink *sink,
                        nt_error *error)
{
    nt_analysis analysis = {0};
    int result = format->exporter
                     ? nt_export(format->exporter, set->queries, set->count, sink, &analysis, error)
                     : nt_copy_trace(set->queries, sink, &analysis.reading, error);

    nt_live_clear();
    if (!result)
        result = nt_sink_commit(sink, error);
    if (analysis.reading.tally.header.version)
        nt_warn_of_analysis(&analysis);
    if (!result)
        nt_say_if_estimate(&analysis);
    if (!result && sink->path)
        nt_say("wrote %s (%s)%s%s", sink->path, nt_show_size(sink->written).text,
               format->reader ? "; " : "", format->reader ? format->reader : "");
    nt_analysis_free(&analysis);
    return result;
}

static int convert(convert_settings *s, const nt_strings *operands, const char *path,
                   nt_error *error)
{
    const trace_format *format = &formats[s->format];
    nt_trace_set set;
    nt_sink sink = {0};
    int result;

    if (!format->exporter && nt_same_file(operands->items[0], path) && !s->output) {
        nt_say("%s is a nettrace file already; -o makes a copy", operands->items[0]);
        return 0;
    }
    if (format->binary && strcmp(path, "-") == 0 && uv_guess_handle(1) == UV_TTY)
        return nt_fail(error, NT_E_USAGE,
                       "this format is binary, and stdout is a terminal; use -o");
    result = nt_trace_set_open(&set, &s->input, operands, path, error) ||
             nt_sink_open(&sink, path, error) || write_output(&set, format, &sink, error);
    nt_sink_free(&sink);
    nt_trace_set_free(&set);
    return result;
}

/* The output of a folder or of several files is named as if they were one, all.nettrace, in it. */
static int convert_files(convert_settings *s, const nt_strings *operands)
{
    const char *first = operands->items[0];
    char *folder = nt_path_is_folder(first) ? nt_strdup(first) : nt_path_folder(first);
    char *all = nt_path_join(folder, "all.nettrace");
    char *path = output_path(operands->count > 1 || nt_path_is_folder(first) ? all : first,
                             s->output, &formats[s->format]);
    nt_error error;
    int result = convert(s, operands, path, &error);

    free(folder);
    free(all);
    free(path);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

int nt_convert_beside(const char *trace, int format, char **output, nt_error *error)
{
    char *path = output_path(trace, NULL, &formats[format]);
    nt_analysis analysis = {0};
    nt_sink sink;
    int result = nt_sink_open(&sink, path, error);

    sink.ignores_signals = true;
    if (!result && nt_same_file(trace, path))
        result = nt_fail(error, NT_E_USAGE, "the output would replace the trace %s", trace);
    if (!result)
        result = nt_export(formats[format].exporter, &(nt_query){.path = trace}, 1, &sink,
                           &analysis, error);
    if (!result)
        result = nt_sink_commit(&sink, error);
    nt_analysis_free(&analysis);
    nt_sink_free(&sink);
    if (result)
        free(path);
    else
        *output = path;
    return result;
}

static int run(void *settings, const nt_words *words)
{
    convert_settings *s = settings;
    const nt_query *query = &s->input.query;
    nt_error error;

    if (!s->format)
        nt_fail(&error, NT_E_USAGE, "the format is missing: add --format %s", NT_FORMAT_CHOICES);
    else if (s->format == NT_FORMAT_NETTRACE && (query->from || query->to || query->managed_only))
        nt_fail(&error, NT_E_USAGE,
                "--format nettrace copies the whole trace, so it takes no --from, --to or "
                "--managed-only");
    else if (s->format == NT_FORMAT_NETTRACE && nt_names_a_job(&s->input, &words->operands))
        nt_fail(&error, NT_E_USAGE, "--format nettrace copies one file");
    else if (s->format == NT_FORMAT_NETTRACE && s->input.metric)
        nt_fail(&error, NT_E_USAGE,
                "--format nettrace copies every event, so it takes no --metric");
    else if (s->format == NT_FORMAT_CHROMIUM && s->input.metric > NT_METRIC_CPU)
        nt_fail(&error, NT_E_USAGE,
                "--format chromium is a timeline of threads, so it takes only wall or cpu time; "
                "use speedscope, folded or pprof for --metric %s",
                nt_metrics[s->input.metric].name);
    else
        return convert_files(s, &words->operands);
    return nt_complain(&error);
}

const nt_command nt_convert_command = {
    .name = "convert",
    .summary = "Convert a trace's samples for speedscope, Perfetto, flamegraph.pl or pprof",
    .usage = "FILE|FOLDER... --format FORMAT [-o OUT] [options]",
    .description = "The output goes beside FILE, with its extension replaced by .speedscope.json, "
                   ".chromium.json, .folded or .pprof. FILE may be gzipped, or - for stdin. "
                   "Rotated files are one trace, and the processes of a job are merged.",
    .examples = "# Writes app.speedscope.json\nntrace convert app.nettrace --format speedscope\n"
                "# A flame graph of CPU time\n"
                "ntrace convert app.nettrace --format folded --metric cpu -o - | flamegraph.pl",
    .options = options,
    .settings_size = sizeof(convert_settings),
    .least_operands = 1,
    .most_operands = NT_ANY_NUMBER,
    .run = run,
};
