/* What compilers and generators make of the names that people write. */
#ifndef NT_DOTNET_NAMES_H
#define NT_DOTNET_NAMES_H

#include "ntrace/base/buf.h"

#define NT_STATE_MACHINE " (MoveNext)" /* ends the brief name of an async method or an iterator */

/* Without its namespace and arguments: "A.B.List`1[C.D]+Node" gives "List+Node". */
void nt_buf_add_brief_type(nt_buf *out, const char *type);

/* Likewise with its arguments: "A.B.List`1+Node[C.D][]" gives "List.Node<D>[]". */
void nt_buf_add_type_label(nt_buf *out, const char *type);

/* As its author wrote it: "Shop.Cart+<Pay>d__4" and "MoveNext" give "Cart.Pay (MoveNext)". */
void nt_buf_add_brief_name(nt_buf *out, const char *full_type, const char *name);

/* Shortens a generated method's name by what differs between runs, as in "lambda_method79". */
void nt_drop_run_numbers(char *name);

/* Likewise for what differs between builds, as in "<Pay>d__4", and for a thread's id. */
void nt_drop_build_numbers(char *name);

#endif
