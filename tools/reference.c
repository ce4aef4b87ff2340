/* Prints the manual from the option tables: `reference man` or `reference markdown`. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/cli/shells.h"

/* What differs between the two formats. Each pair goes before and after a piece of text. */
typedef struct {
    const char *opening;
    const char *section[2], *command[2], *paragraph[2], *verbatim[2], *heading[2];
    const char *list, *term[2], *meaning[2];
    void (*add_text)(nt_buf *out, const char *text);
    void (*add_code)(nt_buf *out, const char *text);
    void (*add_term)(nt_buf *out, const char *text);
} style;

typedef struct {
    const style *style;
    nt_buf out;
    bool in_list;
} page;

static const char introduction[] =
    "ntrace collects EventPipe traces from .NET programs and reads them. However the run ends, "
    "the trace opens and has method names.\n"
    "Results go to stdout, and messages to stderr. `@FILE` reads arguments from a file, and "
    "`ntrace --version` prints the version. A value follows its option as the next word, or after "
    "`=` or `:`. A TIME is `500ms`, `30s`, `5m`, `1h30m`, `hh:mm:ss` or `dd:hh:mm:ss`. A SIZE is "
    "`64MB` or `2GB`.";

static const char *const exit_codes[][2] = {
    {"0", "Every trace is complete or recovered"},
    {"1", "No session could be started, or there is no such process or session"},
    {"2", "A trace is truncated, could not be written, or fails `--min-named`, `--strict` or "
          "`--fail-above`"},
    {"3", "Bad arguments, or an input that is not a trace"},
    {"124",
     "`--duration`, a stopping event, `hang`, `ready` or `parent-exit` cut the launched command "
     "short"},
    {"126, 127", "The command could not be run, or was not found"},
};

static const char *const variables[][2] = {
    {"NTRACE_STATE_DIR", "The folder in which sessions are registered (default: a private one "
                         "for each user)"},
    {"NTRACE_SESSION", "Set for a launched command, to the name of its session"},
    {"TMPDIR", "Where runtimes' sockets are looked for, and a private port is made"},
    {"NO_COLOR", "Turns colour off"},
    {"ANDROID_SDK_ROOT, ANDROID_HOME", "Where adb is looked for, before PATH"},
};

static void add_roff(nt_buf *out, const char *text, bool has_markup)
{
    bool is_bold = false;

    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            nt_buf_puts(out, "\\&");
        if (*at == '`' && has_markup) {
            is_bold = !is_bold;
            nt_buf_puts(out, is_bold ? "\\fB" : "\\fR");
        } else if (*at == '\\' || *at == '-') {
            nt_buf_puts(out, *at == '-' ? "\\-" : "\\e");
        } else if (*at == '\'' || *at == '~') {
            nt_buf_puts(out, *at == '~' ? "\\(ti" : "\\(aq");
        } else {
            nt_buf_putc(out, *at);
        }
    }
}

static void add_roff_text(nt_buf *out, const char *text)
{
    add_roff(out, text, true);
}

static void add_roff_code(nt_buf *out, const char *text)
{
    add_roff(out, text, false);
}

static void add_markdown_text(nt_buf *out, const char *text)
{
    for (bool is_code = false; *text; text++) {
        is_code ^= *text == '`';
        if (!is_code && strchr("|*_<[\\", *text))
            nt_buf_putc(out, '\\');
        nt_buf_putc(out, *text);
    }
}

static void add_markdown_term(nt_buf *out, const char *text)
{
    nt_buf_add_escaped(out, text, "|", '\\');
}

static const style man = {
    .opening = ".\\\" Written by scripts/generate, from the option tables.\n"
               ".TH NTRACE 1 \"\" \"ntrace " NT_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
               ".SH NAME\nntrace \\- collect and read .NET traces\n"
               ".SH SYNOPSIS\n\\fBntrace\\fR COMMAND [options]\n",
    .section = {".SH \"", "\"\n"},
    .command = {".SS \"ntrace ", "\"\n"},
    .paragraph = {".PP\n", "\n"},
    .verbatim = {".PP\n.RS 4\n.nf\n", "\n.fi\n.RE\n"},
    .heading = {".PP\n\\fI", "\\fR\n"},
    .list = "",
    .term = {".TP\n\\fB", "\\fR\n"},
    .meaning = {"", "\n"},
    .add_text = add_roff_text,
    .add_code = add_roff_code,
    .add_term = add_roff_code,
};

static const style markdown = {
    .opening = "<!-- Written by scripts/generate, from the option tables. -->\n\n"
               "# Commands and options\n",
    .section = {"\n## ", "\n"},
    .command = {"\n### ntrace ", "\n"},
    .paragraph = {"\n", "\n"},
    .verbatim = {"\n```text\n", "\n```\n"},
    .heading = {"\n#### ", "\n"},
    .list = "\n| | Meaning |\n|---|---|\n",
    .term = {"| `", "` "},
    .meaning = {"| ", " |\n"},
    .add_text = add_markdown_text,
    .add_code = nt_buf_puts,
    .add_term = add_markdown_term,
};

static void add(page *p, const char *const around[2], void (*add_as)(nt_buf *, const char *),
                const char *text)
{
    nt_buf_puts(&p->out, around[0]);
    add_as(&p->out, text);
    nt_buf_puts(&p->out, around[1]);
    p->in_list = false;
}

static void add_section(page *p, const char *title)
{
    char *shown = nt_strdup(title);

    for (char *at = shown; *at && p->style == &man; at++)
        *at = (char)toupper((unsigned char)*at);
    add(p, p->style->section, p->style->add_text, shown);
    free(shown);
}

static void add_paragraphs(page *p, const char *text)
{
    nt_strings lines = {0};

    nt_strings_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        add(p, p->style->paragraph, p->style->add_text, lines.items[i]);
    nt_strings_free(&lines);
}

static void add_row(page *p, const char *term, const char *meaning)
{
    if (!p->in_list)
        nt_buf_puts(&p->out, p->style->list);
    add(p, p->style->term, p->style->add_term, term);
    add(p, p->style->meaning, p->style->add_text, meaning);
    p->in_list = true;
}

static void add_options(page *p, const nt_option *table)
{
    for (; table && table->kind != NT_OPT_END; table++) {
        nt_buf form = {0};

        if (table->kind == NT_OPT_HEADING) {
            add(p, p->style->heading, p->style->add_text, table->help);
            continue;
        }
        nt_buf_add_option_form(&form, table);
        add_row(p, form.data, table->help);
        nt_buf_free(&form);
    }
}

static void add_usage(page *p, const nt_command *command)
{
    nt_buf forms = {0};

    nt_buf_printf(&forms, "ntrace %s%s", command->name, *command->usage ? " " : "");
    for (const char *at = command->usage; *at; at++) {
        nt_buf_putc(&forms, *at);
        if (*at == '\n')
            nt_buf_printf(&forms, "ntrace %s ", command->name);
    }
    add(p, p->style->verbatim, p->style->add_code, forms.data);
    nt_buf_free(&forms);
}

static void add_command(page *p, const nt_command *command)
{
    char *summary = nt_format("%s.", command->summary);

    add(p, p->style->command, p->style->add_text, command->name);
    add_paragraphs(p, summary);
    add_usage(p, command);
    add_paragraphs(p, command->description ? command->description : "");
    add_options(p, command->options);
    if (command->examples) {
        add(p, p->style->heading, p->style->add_text, "Examples");
        add(p, p->style->verbatim, p->style->add_code, command->examples);
    }
    free(summary);
}

static void add_manual(page *p)
{
    nt_buf_puts(&p->out, p->style->opening);
    add_section(p, "Description");
    add_paragraphs(p, introduction);
    add_paragraphs(p, "Every command takes these options:");
    add_options(p, nt_common_options);
    add_section(p, "Commands");
    NT_EACH_COMMAND (command, nt_commands)
        add_command(p, command);
    add_section(p, "Exit status");
    for (size_t i = 0; i < NT_COUNT(exit_codes); i++)
        add_row(p, exit_codes[i][0], exit_codes[i][1]);
    add_paragraphs(p, "Once a launched command has started, ntrace exits with that command's code, "
                      "or 128+N after signal N. Trouble with tracing then fails a passing command "
                      "only under `--strict`.");
    add_section(p, "Environment");
    for (size_t i = 0; i < NT_COUNT(variables); i++)
        add_row(p, variables[i][0], variables[i][1]);
}

int main(int argc, char **argv)
{
    page p = {&man};
    bool failed;

    if (argc == 2 && strcmp(argv[1], "markdown") == 0) {
        p.style = &markdown;
    } else if (argc != 2 || strcmp(argv[1], "man") != 0) {
        fputs("usage: reference man|markdown\n", stderr);
        return NT_EXIT_USAGE;
    }
    add_manual(&p);
    failed = fputs(p.out.data, stdout) < 0 || fflush(stdout);
    nt_buf_free(&p.out);
    return failed;
}
