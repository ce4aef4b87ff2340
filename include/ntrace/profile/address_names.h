/* Turns the code addresses of one file into frames. */
#ifndef NT_PROFILE_ADDRESS_NAMES_H
#define NT_PROFILE_ADDRESS_NAMES_H

#include "ntrace/profile/frames.h"

/* Start with the first three. Add the file's names to `methods` and index them before any look-up.
 */
typedef struct {
    nt_frames *frames;      /* borrowed; the frames are added to it */
    nt_methods *methods;    /* owned */
    bool omits_lines;       /* no frame is to have one */
    const char *entry;      /* borrowed: the module of the program itself, or NULL */
    nt_map by_body;         /* the frame + 1 of each body of code that has been looked up */
    nt_map by_inlined_call; /* likewise, by its address in the table + 1 if it has its line */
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

/*
 * If methods were inlined at the address, gives their frames, the innermost first, and then that of
 * the method which has them. Returns how many that makes, or 0.
 */
typedef uint32_t nt_inlined_frames[NT_DEEPEST_INLINING + 1];
size_t nt_inlined_frames_at(nt_address_names *names, uint64_t address, uint64_t timestamp,
                            bool was_interrupted, bool with_lines, nt_inlined_frames room);

/*
 * A CPU takes an interrupt once a slow instruction has ended. So a sample near the start of a
 * line may be due to the line before. Returns the sample's innermost frame, with that doubt.
 */
uint32_t nt_allow_for_skid(nt_address_names *names, uint32_t frame, uint64_t address,
                           uint64_t timestamp);

/* Whether nt_line_frame_at() can give any line. */
bool nt_address_names_have_lines(const nt_address_names *names);

/* Adds the reasons why the PDBs of some modules gave no lines, if lines matter. */
void nt_address_names_tell_problems(const nt_address_names *names, nt_strings *problems);

void nt_address_names_free(nt_address_names *names);

#endif
