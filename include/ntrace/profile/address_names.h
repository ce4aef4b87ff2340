/* Turns the code addresses of one file into frames. */
#ifndef NT_PROFILE_ADDRESS_NAMES_H
#define NT_PROFILE_ADDRESS_NAMES_H

#include "ntrace/profile/frames.h"

/* Start with the first two. Add the file's names to `methods` and index them before any look-up. */
typedef struct {
    nt_frames *frames;   /* borrowed; the frames are added to it */
    nt_methods *methods; /* owned */
    nt_map by_body;      /* the frame + 1 of each body of code that has been looked up */
} nt_address_names;

/* An address that nothing names gives the frame NT_UNNAMED. */
uint32_t nt_frame_at(nt_address_names *names, uint64_t address, uint64_t timestamp);

/* Whether any address belonged to different methods at different times. */
bool nt_address_names_vary(const nt_address_names *names);

void nt_address_names_free(nt_address_names *names);

#endif
