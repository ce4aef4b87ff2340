/*
 * Commands and their options, as tables. One row gives an option's parsing, its --help line, its
 * place in the man page and its completion.
 */
#ifndef NT_CLI_COMMAND_H
#define NT_CLI_COMMAND_H

#include "ntrace/base/error.h"
#include "ntrace/base/text.h"

/* A flag that also takes dotnet-trace's `--flag false` and `--flag:false`. */
typedef enum {
    NT_UNSET,
    NT_YES,
    NT_NO
} nt_switch;

/* Each kind, and the type of the field that receives it. A field is zero unless given. */
typedef enum {
    NT_OPT_END,       /* closes a table */
    NT_OPT_HEADING,   /* no option: `help` titles the rows that follow */
    NT_OPT_FLAG,      /* bool */
    NT_OPT_SWITCH,    /* nt_switch */
    NT_OPT_TEXT,      /* const char *, borrowed from the arguments */
    NT_OPT_OPTIONAL,  /* const char *; "" when given without a value */
    NT_OPT_LIST,      /* nt_strings; repeatable */
    NT_OPT_CHOICE,    /* int: from 1, the place of the word in `value`, which is "one|two" */
    NT_OPT_NUMBER,    /* uint64_t, above 0 and within 32 bits */
    NT_OPT_MEGABYTES, /* such a number, which may also be written as a size */
    NT_OPT_DURATION,  /* uint64_t nanoseconds */
    NT_OPT_SIZE       /* uint64_t bytes */
} nt_option_kind;

typedef struct {
    nt_option_kind kind;
    const char *name;  /* "--output" */
    const char *alias; /* "-o", or NULL */
    const char *value; /* "FILE": what the help calls its value; NULL for a flag */
    size_t offset;     /* of its field in the command's settings */
    const char *help;  /* no closing full stop */
} nt_option;

typedef struct nt_command nt_command;
typedef const nt_command *const *nt_command_list; /* closed by NULL */

/* The words of a command line that are not options. */
typedef struct {
    const nt_strings *all; /* everything after the command's name, response files expanded */
    nt_strings operands;
    nt_strings tail;          /* what follows `--`, for a command with `takes_tail` */
    nt_strings preset;        /* what a preset stood for; the settings may point into it */
    nt_command_list commands; /* every command, for those that describe the others */
} nt_words;

/* NULL if there is none. */
static inline const char *nt_first_operand(const nt_words *words)
{
    return words->operands.count ? words->operands.items[0] : NULL;
}

struct nt_command {
    const char *name;
    const char *summary;      /* one line; NULL hides the command */
    const char *usage;        /* one form a line, each without "ntrace NAME " */
    const char *description;  /* paragraphs, one a line; may be NULL */
    const char *examples;     /* for each: a "# comment" line, then command lines */
    const nt_option *options; /* may be NULL */
    size_t settings_size;
    const void *defaults; /* the settings before parsing; NULL for all zero */
    size_t least_operands, most_operands;
    bool takes_tail;
    bool is_never_guessed; /* whoever meant something else would do harm by running it */
    bool takes_wildcards;  /* its operands are paths, for nt_path_expand() */
    int (*run)(void *settings, const nt_words *words); /* returns the exit code */
    void (*refused)(void *settings); /* optional: parsing failed, with these settings so far */
    /*
     * Optional: the options, parted by spaces, that the preset in these settings stands for; NULL
     * without one. Its lists add to the command line's, and its other options yield to it.
     */
    const char *(*preset)(const void *settings);
};

#define NT_ANY_NUMBER SIZE_MAX

/* Every command, in the order of the help, closed by NULL. */
extern const nt_command *const nt_commands[];

/* clang-format off */
#define NT_COMMANDS(X) \
    X(collect) \
    X(stop) \
    X(wait) \
    X(env) \
    X(sessions) \
    X(mark) \
    X(snapshot) \
    X(ps) \
    X(stack) \
    X(heap) \
    X(list_profiles) \
    X(verify) \
    X(repair) \
    X(convert) \
    X(report) \
    X(diff) \
    X(events) \
    X(completion) \
    X(help) \
    X(candidates) \
    X(recorder) \
    X(guard) \
    X(resumer) \
    X(hook) \
    X(terminal) \
    X(tunnel)
/* clang-format on */

#define NT_DECLARE_COMMAND(name) extern const nt_command nt_##name##_command;
NT_COMMANDS(NT_DECLARE_COMMAND)
#undef NT_DECLARE_COMMAND

/* The options that every command takes: --help and --quiet. */
typedef struct {
    bool help;
    bool quiet;
} nt_common_settings;

extern const nt_option nt_common_options[];

/* Runs the command that `arguments` name, and returns the exit code. */
int nt_dispatch(const nt_strings *arguments);

/* The command of that name; NULL, with a suggestion in `error`, if there is none. */
const nt_command *nt_find_command(nt_command_list commands, const char *name, nt_error *error);

/* Copies `arguments`, replacing each `@FILE` before `--` with the words in that file. */
int nt_expand_response_files(const nt_strings *arguments, nt_strings *expanded, nt_error *error);

/*
 * Parses words->all into `settings`, `common` and `words`. It reads on past a fault and reports
 * the first. Call nt_release_options() afterwards, whatever the result.
 */
int nt_parse_options(const nt_command *command, void *settings, nt_common_settings *common,
                     nt_words *words, nt_error *error);
void nt_release_options(const nt_command *command, void *settings, nt_words *words);

/* Appends "-o, --output FILE". */
void nt_buf_add_option_form(nt_buf *out, const nt_option *option);

/* Prints the help of one command, or with NULL the overview. */
void nt_print_help(nt_command_list commands, const nt_command *command);

#endif
