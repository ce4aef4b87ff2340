/* The types and methods in an assembly's metadata, and their names as a runtime spells them. */
#ifndef NT_METADATA_MEMBERS_H
#define NT_METADATA_MEMBERS_H

#include "ntrace/metadata/tables.h"

/* What a type in a signature begins with (ECMA-335, partition II, section 23.1.16). */
enum {
    NT_ELEMENT_BOOLEAN = 0x02,
    NT_ELEMENT_STRING = 0x0E,
    NT_ELEMENT_POINTER,
    NT_ELEMENT_BY_REFERENCE,
    NT_ELEMENT_VALUE,
    NT_ELEMENT_CLASS,
    NT_ELEMENT_TYPE_PARAMETER,
    NT_ELEMENT_ARRAY,
    NT_ELEMENT_GENERIC,
    NT_ELEMENT_FUNCTION = 0x1B,
    NT_ELEMENT_OBJECT,
    NT_ELEMENT_VECTOR,
    NT_ELEMENT_METHOD_PARAMETER,
    NT_ELEMENT_REQUIRED,
    NT_ELEMENT_OPTIONAL,
    NT_ELEMENT_HANDLE, /* only in what a runtime makes up */
    NT_ELEMENT_HANDLE_MODIFIER
};

/* "System.Int32", for an element that is a whole type by itself. Else NULL. */
const char *nt_element_type(unsigned element);
uint8_t nt_element_size(unsigned element); /* in a 64-bit process; 0 for a struct */

/* Replaces the content of `name` with "Namespace.Name", of a type that is defined or referred to.
 */
const char *nt_metadata_type_name(const nt_metadata *metadata, uint32_t type, nt_buf *name);

/* The type that this one is nested in, or 0. */
uint32_t nt_metadata_outer_type(const nt_metadata *metadata, uint32_t type);

/* Appends "Namespace.Outer+Inner". */
void nt_buf_add_type_path(nt_buf *out, const nt_metadata *metadata, uint32_t type);

/* The type that a method, or a reference to a member, belongs to. */
uint32_t nt_metadata_owner(const nt_metadata *metadata, uint32_t member);

/* The first method of a type that has this name, or 0. */
uint32_t nt_metadata_method(const nt_metadata *metadata, uint32_t type, const char *name);

/* The arguments of the assembly's attribute of that type, "Namespace.Name". Empty without one. */
nt_cursor nt_metadata_assembly_attribute(const nt_metadata *metadata, const char *type);

/* Each takes a part of a signature. */
uint32_t nt_take_type_token(nt_cursor *signature);
void nt_skip_type(nt_cursor *signature);

/* Appends the parameters in a method's signature: "(int32,class System.String)". */
void nt_buf_add_parameters(nt_buf *out, const nt_metadata *metadata, nt_cursor signature);

#endif
