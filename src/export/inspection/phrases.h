/* The words for one node of an inspection. Each function appends to `out`. */
#ifndef NT_EXPORT_PHRASES_H
#define NT_EXPORT_PHRASES_H

#include "ntrace/export/inspection.h"

#define NT_ARROW " \xE2\x86\x92 "

/* "thread 14 (main)", "seq (pid 12)" or "Cart.Pay". */
void nt_add_node_name(nt_buf *out, const nt_inspection *inspection, const nt_node *node);

/*
 * What is waited for: "a lock (Account) that thread 15 holds". `next` is the one node that it leads
 * to, or NULL. Returns whether the phrase has named that.
 */
bool nt_add_wait(nt_buf *out, const nt_inspection *inspection, const nt_node *node,
                 const nt_node *next);

/* Whether the phrase for that kind of node tells its count. */
bool nt_phrase_has_count(nt_node_kind kind);

void nt_add_method(nt_buf *out, const nt_frames *frames, uint32_t frame); /* "Cart.Pay" */
void nt_add_call(nt_buf *out, const nt_frames *frames, uint32_t frame); /* "Cart.Pay (Cart.cs:9)" */

/* "at Cart.cs:9 in Cart.Pay" */
void nt_add_place(nt_buf *out, const nt_frames *frames, uint32_t frame);

enum {
    NT_OUTLINE_CALLS = 12
};

/* A stack without the framework's part. */
typedef struct {
    uint32_t calls[NT_OUTLINE_CALLS]; /* the user's, innermost first, or else the most telling */
    uint32_t count;
    uint32_t left_out; /* between the last two */
    uint32_t callee;   /* what the innermost has called, or NT_NO_FRAME */
    uint32_t wait;     /* the framework's waiting call further in, or NT_NO_FRAME */
} nt_outline;

nt_outline nt_outline_of(const nt_frames *frames, const nt_node *node);

/* Those from `innermost` outwards, the outermost first, with arrows between them. */
void nt_add_outline(nt_buf *out, const nt_frames *frames, const nt_outline *outline,
                    size_t innermost);

/* A line for each frame. */
void nt_add_whole_stack(nt_strings *lines, size_t indent, const nt_frames *frames,
                        const nt_node *node);

#endif
