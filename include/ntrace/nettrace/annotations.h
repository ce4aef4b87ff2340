/*
 * What a seal found out about a trace's methods in their assemblies and PDBs: the events
 * SourceLine, TestMethod and ModuleOwner, and a table to look them up in.
 */
#ifndef NT_NETTRACE_ANNOTATIONS_H
#define NT_NETTRACE_ANNOTATIONS_H

#include "ntrace/base/map.h"
#include "ntrace/base/text.h"
#include "ntrace/dotnet/tables.h"
#include "ntrace/metadata/pdb.h"
#include "ntrace/nettrace/own_events.h"

/* Some of a method's native code, and where it came from. */
typedef struct {
    uint64_t method_id, start;
    uint32_t size;
    nt_source_lines lines;
} nt_line_range;

/* {0} is empty. It owns the texts. Add every event, index once, and only then look up. */
typedef struct {
    nt_line_range *ranges; /* by address */
    size_t range_count, range_capacity;
    nt_test_body *tests; /* by address */
    size_t test_count, test_capacity;
    nt_map owners;       /* by the number of a module's name in `texts` */
    nt_strings problems; /* why some module has no lines: "/app/Shop.pdb is damaged" */
    nt_pool texts;
    nt_buf text;
} nt_annotations;

static inline bool nt_is_annotation(nt_event_kind kind)
{
    return kind == NT_EVENT_SOURCE_LINE || kind == NT_EVENT_TEST_METHOD ||
           kind == NT_EVENT_MODULE_OWNER;
}

void nt_annotations_add(nt_annotations *annotations, const nt_event *event); /* one of those */
void nt_annotations_index(nt_annotations *annotations);
void nt_annotations_free(nt_annotations *annotations);

/*
 * These return NULL if nothing is known. `address` must lie within the instruction in question,
 * so for a return address it is one less.
 */
const nt_line_range *nt_line_range_at(const nt_annotations *annotations, uint64_t method_id,
                                      uint64_t address);
const nt_test_body *nt_test_body_at(const nt_annotations *annotations, uint64_t method_id,
                                    uint64_t start);

const char *nt_file_of_code(const nt_annotations *annotations, uint64_t start, uint32_t size);
nt_origin nt_stored_owner(const nt_annotations *annotations, const char *module);

#endif
