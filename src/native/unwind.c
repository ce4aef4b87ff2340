/*
 * Walks the copy of a stack. Each frame is left by the rule for its address, or failing that by
 * its frame pointer. Where the copy ends, the chain of frame pointers that the kernel followed
 * takes over.
 */
#include <string.h>

#include "code_rules.h"
#include "ntrace/base/text.h"
#include "sites.h"

/* On arm64 the bits above may hold a signature. */
#define ARM64_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

#define FARTHEST_ORIGINAL 2048 /* bytes; see leave_by_original() */

typedef struct {
    uint64_t registers[NT_CFA + 1];
    nt_code_site site;
    bool is_return;   /* its program counter is a return address */
    bool sp_is_vague; /* on arm64 a frame pointer does not tell where its frame ends */
} frame;

typedef struct {
    nt_address_space *space;
    const nt_thread_context *state;
    uint8_t sp, fp;
    unsigned wishes;
    bool ran_out;            /* of the copy, in the last step */
    bool took_frame_pointer; /* and not a rule, in the last step */
} walker;

static bool read_word(const walker *self, uint64_t address, uint64_t *word)
{
    nt_cursor copy = self->state->stack;

    nt_take(&copy, address - self->state->registers[self->sp]);
    if (nt_cursor_left(&copy) < sizeof(*word))
        return false;
    *word = nt_take_u64(&copy);
    return true;
}

/* An arm64 frame pointer points at the place where its predecessor was saved. */
static void settle_sp(const walker *self, const nt_rule *rule, frame *callee)
{
    const nt_rule_step *cfa = &rule->steps[0];

    for (const nt_rule_step *step = cfa; step < cfa + rule->count; step++) {
        if (step->target != self->fp || !step->loads || step->base == self->fp)
            continue;
        callee->registers[self->sp] = callee->registers[self->fp] - (uint64_t)step->offset -
                                      (step->base == NT_CFA ? (uint64_t)cfa->offset : 0);
    }
}

/*
 * A register that cannot be loaded keeps its value. Compilers go on describing one as saved after
 * an epilogue has popped it, when its place lies below the copy.
 */
static bool apply(walker *self, const nt_rule *rule, const frame *callee, frame *caller)
{
    const uint64_t *old = callee->registers;
    uint64_t *new = caller->registers;

    memcpy(new, old, sizeof(caller->registers));
    for (const nt_rule_step *step = rule->steps; step < rule->steps + rule->count; step++) {
        uint64_t value = (step->base == NT_CFA ? new : old)[step->base] + (uint64_t)step->offset;

        if (!step->loads) {
            new[step->target] = value;
        } else if (!read_word(self, value, &new[step->target]) && step->target >= NT_REGISTER_PC) {
            self->ran_out |= value > old[self->sp];
            return false;
        }
    }
    new[self->sp] = new[NT_CFA];
    caller->is_return = !rule->is_signal;
    return true;
}

static bool look_up(const walker *self, frame *at)
{
    if (self->state->machine == NT_MACHINE_ARM64)
        at->registers[NT_REGISTER_PC] &= ARM64_ADDRESS_BITS;
    return nt_site_at(self->space, self->state->machine, at->registers[NT_REGISTER_PC],
                      at->is_return, self->wishes, &at->site);
}

/*
 * A caller is in code, and further up the stack. Only an interrupted function may have no frame, or
 * be on another stack.
 */
static bool leave_by(walker *self, const nt_rule *rule, const frame *callee, frame *caller)
{
    return apply(self, rule, callee, caller) &&
           (rule->is_signal ||
            caller->registers[self->sp] >= callee->registers[self->sp] + callee->is_return) &&
           look_up(self, caller);
}

/*
 * OpenSSL's SHA-2 code keeps its caller's stack pointer just below its own, where the kernel does
 * not copy. The original lies a little further up: the first word that makes the rule work.
 */
static bool leave_by_original(walker *self, const nt_rule *rule, const frame *callee, frame *caller)
{
    const nt_native_function *function = callee->site.function;
    nt_rule trial = {.count = rule->count};
    nt_rule_step *first = &trial.steps[0];

    memcpy(trial.steps, rule->steps, rule->count * sizeof(nt_rule_step));
    if (!function || !first->loads || first->base != self->sp || first->offset >= 0)
        return false;
    for (first->offset = 0; first->offset < FARTHEST_ORIGINAL; first->offset += 8)
        if (leave_by(self, &trial, callee, caller) && caller->site.function &&
            caller->site.function->module == function->module)
            return true;
    return false;
}

static bool leave(walker *self, frame *callee, frame *caller)
{
    const nt_rule *rule = callee->site.rule;
    const nt_rule by_frame_pointer = {.count = 3,
                                      .steps = {{16, NT_CFA, self->fp},
                                                {8, NT_REGISTER_PC, self->fp, true},
                                                {0, self->fp, self->fp, true}}};

    self->ran_out = self->took_frame_pointer = caller->sp_is_vague = false;
    if (rule && callee->sp_is_vague)
        settle_sp(self, rule, callee);
    if (rule &&
        (leave_by(self, rule, callee, caller) || leave_by_original(self, rule, callee, caller)))
        return true;
    if (self->state->machine == NT_MACHINE_X64_WINDOWS)
        return false;
    self->took_frame_pointer = true;
    caller->sp_is_vague = self->state->machine == NT_MACHINE_ARM64;
    return leave_by(self, &by_frame_pointer, callee, caller);
}

static void add_frame(nt_code_stack *stack, const frame *at)
{
    stack->frames[stack->depth++] =
        (nt_code_frame){at->registers[NT_REGISTER_PC], at->site.function};
}

/* Adds what the kernel found beyond `last`, and returns whether its chain came this way. */
static bool follow_chain(walker *self, const frame *last, nt_code_stack *stack)
{
    const nt_thread_context *state = self->state;
    uint64_t link = state->registers[self->fp];
    frame at = {.is_return = true};
    size_t next = 1;

    while (link != last->registers[self->fp])
        if (++next > state->chain_depth || !read_word(self, link, &link))
            return false;
    for (; next < state->chain_depth && stack->depth < NT_DEEPEST_STACK; next++) {
        at.registers[NT_REGISTER_PC] = state->chain[next];
        if (!look_up(self, &at))
            break;
        add_frame(stack, &at);
    }
    return next > 1;
}

bool nt_is_in_c_library(const nt_native_function *function)
{
    static const char *const names[] = {"libc.so", "libc-2", "libpthread", "ld-musl"};

    for (size_t i = 0; function && i < NT_COUNT(names); i++)
        if (nt_skip_prefix(function->module, names[i]))
            return true;
    return false;
}

/* Threads begin in the C library. Frame pointers lead no further, and musl marks no root. */
static void unwind_in_known_code(nt_address_space *space, const nt_thread_context *state,
                                 nt_code_stack *stack)
{
    walker self = {space, state, nt_stack_pointer(state->machine),
                   nt_frame_pointer(state->machine)};
    frame frames[2] = {0}, *at = &frames[0];

    stack->depth = 0;
    stack->is_cut = true;
    if (!state->registers[NT_REGISTER_PC])
        return;
    nt_sites_begin_stack(space);
    memcpy(at->registers, state->registers, sizeof(state->registers));
    look_up(&self, at);
    for (;; at = &frames[stack->depth % 2]) {
        add_frame(stack, at);
        stack->is_cut = !(at->site.rule && at->site.rule->is_root);
        if (!stack->is_cut || stack->depth == NT_DEEPEST_STACK)
            return;
        if (!leave(&self, at, &frames[stack->depth % 2]))
            break;
    }
    if ((self.ran_out && follow_chain(&self, at, stack)) || (at->is_return && !at->site.rule))
        stack->is_cut = !nt_is_in_c_library(stack->frames[stack->depth - 1].function);
}

void nt_unwind(nt_address_space *space, const nt_thread_context *state, nt_code_stack *stack)
{
    do
        unwind_in_known_code(space, state, stack);
    while (stack->is_cut && nt_sites_learn_missed(space));
}

/* The same walk with each frame's registers, for a thread whose frame pointer may not be known. */

#define MOST_GUESSES 64

static void add_full_frame(const walker *self, const frame *at, nt_full_stack *stack)
{
    nt_stack_frame *added = &stack->frames[stack->depth++];
    uint8_t number;

    *added = (nt_stack_frame){{at->registers[NT_REGISTER_PC], at->site.function},
                              at->registers[self->sp]};
    added->registers[self->fp] = at->registers[self->fp];
    for (size_t i = 0; (number = nt_preserved_register(self->state->machine, i)) != 0; i++)
        added->registers[number] = at->registers[number];
}

/* Unless the frame's size varies, its code tells what the frame pointer would have. */
static bool leave_without_fp(walker *self, const frame *callee, frame *caller)
{
    nt_code_site site;

    self->took_frame_pointer = caller->sp_is_vague = false;
    return nt_site_at(self->space, self->state->machine, callee->registers[NT_REGISTER_PC],
                      callee->is_return, self->wishes | NT_WITHOUT_FP, &site) &&
           site.rule && leave_by(self, site.rule, callee, caller);
}

static bool leave_fully(walker *self, frame *callee, frame *caller)
{
    uint8_t number;

    if (!leave(self, callee, caller) &&
        (callee->registers[self->fp] || !leave_without_fp(self, callee, caller)))
        return false;
    for (size_t i = 0;
         self->took_frame_pointer && (number = nt_preserved_register(self->state->machine, i)) != 0;
         i++)
        caller->registers[number] = 0;
    return true;
}

/* Adds the callers of `at`, and leaves it at the last of them. */
static void add_callers(walker *self, frame *at, nt_full_stack *stack)
{
    frame caller;

    while (!(at->site.rule && at->site.rule->is_root) && stack->depth < NT_DEEPEST_FULL_STACK &&
           leave_fully(self, at, &caller)) {
        stack->frames[stack->depth - 1].sp = at->registers[self->sp]; /* it may have been vague */
        *at = caller;
        add_full_frame(self, at, stack);
    }
    if (at->site.rule)
        stack->is_cut = !at->site.rule->is_root;
    else
        stack->is_cut = !at->is_return || !nt_is_in_c_library(at->site.function);
}

/* Tries each place in the copy as the frame pointer of `last`, until one leads to the root. */
static void guess_frame_pointer(walker *self, const frame *last, nt_full_stack *stack)
{
    uint64_t end = self->state->registers[self->sp] + nt_cursor_left(&self->state->stack);
    size_t depth = stack->depth, guesses = 0;

    for (uint64_t fp = last->registers[self->sp]; fp < end && guesses < MOST_GUESSES; fp += 8) {
        frame at = *last;

        at.registers[self->fp] = fp;
        add_callers(self, &at, stack);
        if (!stack->is_cut || stack->depth == NT_DEEPEST_FULL_STACK)
            return;
        guesses += stack->depth > depth;
        stack->depth = depth;
    }
}

void nt_unwind_fully(nt_address_space *space, const nt_thread_context *state, nt_full_stack *stack)
{
    walker self = {space, state, nt_stack_pointer(state->machine), nt_frame_pointer(state->machine),
                   NT_WITH_PRESERVED};
    frame at = {0};

    stack->depth = 0;
    stack->is_cut = true;
    if (!state->registers[NT_REGISTER_PC])
        return;
    nt_sites_begin_stack(space);
    memcpy(at.registers, state->registers, sizeof(state->registers));
    look_up(&self, &at);
    add_full_frame(&self, &at, stack);
    add_callers(&self, &at, stack);
    if (stack->is_cut && !at.registers[self.fp] && stack->depth < NT_DEEPEST_FULL_STACK &&
        state->machine != NT_MACHINE_X64_WINDOWS)
        guess_frame_pointer(&self, &at, stack);
}
