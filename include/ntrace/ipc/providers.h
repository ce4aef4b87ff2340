/* What to record: providers, in dotnet-trace's grammar, and its profiles. */
#ifndef NT_IPC_PROVIDERS_H
#define NT_IPC_PROVIDERS_H

#include "ntrace/base/error.h"
#include "ntrace/base/text.h"

enum {
    NT_LEVEL_ALWAYS = 0, /* to a runtime, every level */
    NT_LEVEL_INFORMATIONAL = 4,
    NT_LEVEL_VERBOSE = 5
};

#define NT_KEYWORD_ACTIVITY_IDS UINT64_C(0x80) /* of NT_TASK_PROVIDER */

/* Keywords of the runtime's provider, and of its rundown. */
#define NT_KEYWORD_GC UINT64_C(0x1)
#define NT_KEYWORD_LOADER UINT64_C(0x8)
#define NT_KEYWORD_JIT UINT64_C(0x10)
#define NT_KEYWORD_CONTENTION UINT64_C(0x4000)
#define NT_KEYWORD_EXCEPTION UINT64_C(0x8000)
#define NT_KEYWORD_THREADING UINT64_C(0x10000)
#define NT_KEYWORD_IL_MAPS UINT64_C(0x20000)
#define NT_KEYWORD_PRECOMPILED UINT64_C(0x2000000000)
#define NT_USUAL_RUNDOWN UINT64_C(0x80020139)

/* The argument that NT_DIAGNOSTIC_PROVIDER takes. */
#define NT_DIAGNOSTIC_KEY "FilterAndPayloadSpecs="
#define NT_DIAGNOSTIC_FILTER(lines) NT_DIAGNOSTIC_KEY "\"" lines "\""

typedef struct {
    const char *name;
    uint64_t keywords;
    uint32_t level;
    const char *arguments;    /* "key=value;key=value", or NULL */
    const uint32_t *only_ids; /* a wish, for runtimes that can filter; may be NULL */
    uint32_t only_id_count;
    bool by_name; /* the user typed it, and may have mistyped it */
} nt_provider;

/* Starts as {0}. */
typedef struct {
    nt_provider *items;
    size_t count;
    size_t capacity;
    uint64_t rundown_keywords; /* 0 for no rundown */
    bool takes_heaps;          /* as a `memory` condition fires */
    nt_strings warnings;
    nt_strings texts; /* what the items point into */
} nt_providers;

/* The values of --providers, --profile, --clrevents, --with, --clreventlevel and --calls-from. */
typedef struct {
    nt_strings providers, profiles, clr_events, additions;
    const char *clr_level;
    nt_strings activity_sources;
} nt_provider_choice;

/* Free `list` whatever the result. */
int nt_providers_choose(nt_providers *list, const nt_provider_choice *choice, nt_error *error);

/* Adds `Name[:keywords[:level[:key=value;...]]],...`, merging repeats. */
int nt_providers_parse(nt_providers *list, const char *text, nt_error *error);

/* Adds a provider, whose strings must outlive the list, or widens the one of that name. */
void nt_providers_require(nt_providers *list, const nt_provider *provider);

nt_provider *nt_providers_find(const nt_providers *list, const char *name); /* NULL if absent */
void nt_providers_free(nt_providers *list);

int nt_parse_level(const char *text, uint32_t *level, nt_error *error);

typedef struct {
    const char *name;
    const char *description;
    nt_provider providers[4]; /* those that it lacks have no name */
    uint64_t rundown_keywords;
    bool takes_heaps;
} nt_provider_profile;

/* What --profile takes, and what --with takes. Each table is closed by a NULL name. */
extern const nt_provider_profile nt_provider_profiles[];
extern const nt_provider_profile nt_provider_additions[];

/* Does what `--with NAME` does. */
int nt_providers_add_named(nt_providers *list, const char *name, nt_error *error);

/* Whether `list` turns on all that `profile` does. */
bool nt_providers_cover(const nt_providers *list, const nt_provider_profile *profile);

#endif
