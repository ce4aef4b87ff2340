/* Turns the code addresses of one file into frames. */
#ifndef NT_PROFILE_ADDRESS_NAMES_H
#define NT_PROFILE_ADDRESS_NAMES_H

#include "ntrace/profile/frames.h"

/* Start with the first three. Add the file's names to `methods` and index them before any look-up.
 */
typedef struct {
    nt_frames *frames;   /* borrowed; the frames are added to it */
    nt_methods *methods; /* owned */
    bool omits_lines;    /* no frame is to have one */
    const char *entry;   /* borrowed: the module of the program itself, or NULL */
    nt_map by_body;      /* the frame + 1 of each body of code that has been looked up */
} nt_address_names;

/* Before any look-up: notes what the methods tell of the program. It borrows that one's name. */
void nt_address_names_learn(nt_address_names *names, const char *program);

/* The frame has no line. An address that nothing names gives NT_UNNAMED. */
uint32_t nt_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp);

/*
 * Likewise, with the line if the trace has it. Most addresses are those to which a call returns,
 * and stand for that call. Only where a running thread `was_interrupted` is it the address itself.
 */
uint32_t nt_line_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp,
                          bool was_interrupted);

/* Whether nt_line_frame_at() can give any line. */
bool nt_address_names_have_lines(const nt_address_names *names);

/* Adds the reasons why the PDBs of some modules gave no lines, if lines matter. */
void nt_address_names_tell_problems(const nt_address_names *names, nt_strings *problems);

void nt_address_names_free(nt_address_names *names);

#endif
