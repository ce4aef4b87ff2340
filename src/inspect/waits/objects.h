/* Managed objects in another process, read by the names of their fields. */
#ifndef NT_INSPECT_OBJECTS_H
#define NT_INSPECT_OBJECTS_H

#include "../clr/clr.h"

typedef struct {
    uint64_t *items;
    size_t count, capacity;
} nt_addresses;

/* An object or a struct within one. Without a type, it is nothing. */
typedef struct {
    const nt_type *type;
    uint64_t fields; /* where they begin */
} nt_instance;

nt_instance nt_instance_at(nt_clr *clr, uint64_t object);

/* A field's number or reference. A struct stands for its first reference. `field` may be NULL. */
uint64_t nt_value_of(nt_clr *clr, nt_instance holder, const nt_clr_field *field);

/* Likewise at the end of a path of fields, "_timer._dueTime"; 0 if it breaks off. */
uint64_t nt_read_within(nt_clr *clr, nt_instance holder, const char *path);

static inline uint64_t nt_read_field(nt_clr *clr, uint64_t object, const char *path)
{
    return nt_read_within(clr, nt_instance_at(clr, object), path);
}

/* Whether the type, which may be NULL, or an ancestor is so named. "List" fits "List`1" too. */
bool nt_type_is(nt_clr *clr, const nt_type *type, const char *name);

static inline bool nt_object_is(nt_clr *clr, uint64_t object, const char *name)
{
    return nt_type_is(clr, nt_type_of(clr, object), name);
}

/* The label of its type; NULL if it is no object. */
const char *nt_object_label(nt_clr *clr, uint64_t object);

/* For arrays of references. */
uint32_t nt_array_length(nt_clr *clr, uint64_t array);
uint64_t nt_array_item(nt_clr *clr, uint64_t array, uint32_t index);

/* Fills an empty list with the objects in a thread's [ThreadStatic] fields. `record` may be 0. */
void nt_thread_statics(nt_clr *clr, uint64_t record, nt_addresses *found);

/* Appends a string's text, up to a length that suits a name. */
void nt_buf_add_managed_name(nt_buf *out, nt_clr *clr, uint64_t string);

/*
 * Visits what `root` refers to, and what those do, the nearest first, for a few steps and a few
 * thousand objects. It goes on through an object only if `visit` returns true.
 */
typedef bool nt_object_visitor(void *context, uint64_t object, const nt_type *type);
void nt_visit_nearby(nt_clr *clr, uint64_t root, nt_object_visitor *visit, void *context);

#endif
