#include "code_rules.h"

#include "instruction.h"
#include "ntrace/base/map.h"

enum {
    MOST_INSTRUCTIONS = 20000,
    MOST_WAITING = 64,
    FARTHEST_START = 2048, /* bytes before an address */
    METHOD_ALIGNMENT = 16
};

/* What `base` was at the start, plus `offset`, or the word there. NT_OTHER_VALUE if not known. */
typedef struct {
    nt_role base;
    bool is_loaded;
    int64_t offset;
} value;

/* One way through the code. */
typedef struct {
    uint64_t address;
    value values[NT_OTHER_VALUE + 1];
    struct {
        value place, content;
    } saved[NT_OTHER_VALUE]; /* where each was first stored on this way */
    bool has_turned;         /* at a branch or a call */
} path;

typedef struct {
    nt_machine machine;
    nt_code_reader *read;
    void *context;
    size_t budget;
    unsigned wishes;
    uint64_t goal;  /* 0 while an exit is sought */
    nt_map reached; /* the targets of jumps */
    path *waiting;
    size_t waiting_count;
} search;

static const value unknown = {NT_OTHER_VALUE};

static value plus(value start, int64_t offset)
{
    if (!offset)
        return start;
    return start.is_loaded ? unknown : (value){start.base, false, start.offset + offset};
}

static value load(const path *way, value place)
{
    if (place.base >= NT_PRESERVED || place.is_loaded)
        return unknown;
    for (size_t i = 0; i < NT_COUNT(way->saved); i++)
        if (way->saved[i].place.base == place.base && way->saved[i].place.offset == place.offset)
            return way->saved[i].content;
    return (value){place.base, true, place.offset};
}

static void apply(path *way, const nt_effect *effect)
{
    value operand = plus(way->values[effect->base], effect->offset);

    if (effect->kind == NT_SET) {
        way->values[effect->subject] = operand;
    } else if (effect->kind == NT_LOAD) {
        way->values[effect->subject] = load(way, operand);
    } else if (way->saved[effect->subject].place.base == NT_OTHER_VALUE && !operand.is_loaded) {
        way->saved[effect->subject].place = operand;
        way->saved[effect->subject].content = way->values[effect->subject];
    }
}

static bool add_step(nt_rule *rule, nt_machine machine, unsigned target, value from)
{
    const uint8_t numbers[] = {nt_stack_pointer(machine), nt_frame_pointer(machine),
                               NT_LINK_REGISTER};

    if (from.base >= NT_PRESERVED || from.offset != (int32_t)from.offset)
        return false;
    nt_rule_add(rule, target, numbers[from.base], from.offset, from.is_loaded);
    return true;
}

static uint8_t preserved_register(const search *self, size_t index)
{
    return self->wishes & NT_WITH_PRESERVED ? nt_preserved_register(self->machine, index) : 0;
}

static bool make_rule_from_exit(const search *self, const path *way, nt_rule *rule)
{
    nt_machine machine = self->machine;
    uint8_t number;

    *rule = (nt_rule){0};
    if (!add_step(rule, machine, NT_CFA, way->values[NT_SP]) ||
        !add_step(rule, machine, NT_REGISTER_PC, way->values[NT_RA]) ||
        !add_step(rule, machine, nt_frame_pointer(machine), way->values[NT_FP]))
        return false;
    for (size_t i = 0; (number = preserved_register(self, i)) != 0; i++)
        if (way->values[NT_PRESERVED + i].is_loaded)
            add_step(rule, machine, number, way->values[NT_PRESERVED + i]);
    return true;
}

/* On x64, where the way began with the return address on top of the stack. */
static bool make_rule_from_start(const search *self, const path *way, nt_rule *rule)
{
    const uint8_t sp = nt_stack_pointer(NT_MACHINE_X64), fp = nt_frame_pointer(NT_MACHINE_X64);
    value now = way->values[NT_SP], saved_fp = way->saved[NT_FP].place;
    uint8_t number;

    if (now.base != NT_SP || now.is_loaded || now.offset > 0 || now.offset < INT32_MIN / 2)
        return false;
    *rule = (nt_rule){0};
    nt_rule_add(rule, NT_CFA, sp, 8 - now.offset, false);
    nt_rule_add(rule, NT_REGISTER_PC, NT_CFA, -8, true);
    if (saved_fp.base == NT_SP)
        nt_rule_add(rule, fp, NT_CFA, saved_fp.offset - 8, true);
    for (size_t i = 0; (number = preserved_register(self, i)) != 0; i++)
        if (way->saved[NT_PRESERVED + i].place.base == NT_SP)
            nt_rule_add(rule, number, NT_CFA, way->saved[NT_PRESERVED + i].place.offset - 8, true);
    return true;
}

/* The kernel has left a ucontext_t on the stack; on arm64, after a siginfo_t. */
static void make_signal_rule(const search *self, nt_rule *rule)
{
    nt_machine machine = self->machine;
    bool is_x64 = machine != NT_MACHINE_ARM64;
    uint8_t sp = nt_stack_pointer(machine), number;

    *rule = (nt_rule){.is_signal = true};
    nt_rule_add(rule, NT_CFA, sp, is_x64 ? 160 : 560, true);
    nt_rule_add(rule, NT_REGISTER_PC, sp, is_x64 ? 168 : 568, true);
    nt_rule_add(rule, nt_frame_pointer(machine), sp, is_x64 ? 120 : 544, true);
    if (!is_x64)
        nt_rule_add(rule, NT_LINK_REGISTER, sp, 552, true);
    for (size_t i = 0; (number = preserved_register(self, i)) != 0; i++)
        nt_rule_add(rule, number, sp, !is_x64 ? 312 + 8 * number : i ? 8 * number - 24 : 128, true);
}

static void come_back_to(search *self, path way, uint64_t address)
{
    if (self->waiting_count == MOST_WAITING || nt_map_get(&self->reached, address))
        return;
    *nt_map_at(&self->reached, address) = 1;
    way.address = address;
    self->waiting[self->waiting_count++] = way;
}

static nt_instruction decode(const search *self, uint64_t address)
{
    nt_cursor code = self->read(self->context, address);

    return self->machine == NT_MACHINE_ARM64 ? nt_decode_arm64(code) : nt_decode_x64(code);
}

/* Whether the way leaves its function at this instruction. */
static bool is_exit(const path *way, nt_course course)
{
    /* A stub goes straight to its jump, and a tail call gives up its frame first. */
    if (course == NT_MAY_LEAVE)
        return !way->has_turned || way->values[NT_FP].is_loaded;
    return course == NT_LEAVES;
}

/* Goes straight on for as long as it can, and leaves the other ways for later. */
static bool follow(search *self, path way, nt_rule *rule)
{
    for (; self->budget; self->budget--) {
        nt_instruction next;

        if (way.address == self->goal)
            return make_rule_from_start(self, &way, rule);
        next = decode(self, way.address);
        for (size_t i = 0; i < next.effect_count; i++)
            if (next.effects[i].subject < NT_PRESERVED || self->wishes & NT_WITH_PRESERVED)
                apply(&way, &next.effects[i]);
        way.has_turned |= next.course == NT_BRANCHES || next.course == NT_CALLS;
        if (next.course == NT_BRANCHES || next.course == NT_JUMPS)
            come_back_to(self, way, way.address + (uint64_t)next.distance);
        if (is_exit(&way, next.course))
            return !self->goal && make_rule_from_exit(self, &way, rule);
        if (next.course != NT_GOES_ON && next.course != NT_CALLS && next.course != NT_BRANCHES)
            return false;
        way.address += next.length;
    }
    return false;
}

static bool explore(search *self, uint64_t address, nt_rule *rule)
{
    path start = {0};
    bool found = false;

    for (nt_role role = NT_SP; role <= NT_OTHER_VALUE; role++)
        start.values[role] = (value){role};
    for (size_t i = 0; i < NT_COUNT(start.saved); i++)
        start.saved[i].place = unknown;
    self->waiting_count = 0;
    come_back_to(self, start, address);
    while (self->waiting_count && !found)
        found = follow(self, self->waiting[--self->waiting_count], rule);
    nt_map_free(&self->reached);
    return found;
}

static bool lowers_stack(const nt_instruction *instruction)
{
    const nt_effect *last = &instruction->effects[NT_MAX(instruction->effect_count, 1) - 1];

    return instruction->course == NT_GOES_ON && last->kind == NT_SET && last->subject == NT_SP &&
           last->base == NT_SP && last->offset < 0;
}

/*
 * For code that never returns. The farthest start that leads here is the method's own, since the
 * methods before it end in a return or a trap. On arm64 such a method always has a frame pointer.
 */
static bool explore_from_start(search *self, uint64_t start, uint64_t address, nt_rule *rule)
{
    self->goal = address;
    self->budget = MOST_INSTRUCTIONS;
    if (start)
        return explore(self, start, rule);
    start = (address - NT_MIN(address, FARTHEST_START)) / METHOD_ALIGNMENT * METHOD_ALIGNMENT;
    for (; start <= address; start += METHOD_ALIGNMENT) {
        nt_instruction first = decode(self, start);

        if (lowers_stack(&first) && explore(self, start, rule))
            return true;
    }
    return false;
}

static bool suits(const search *self, const nt_rule *rule)
{
    return !(self->wishes & NT_WITHOUT_FP) ||
           rule->steps[0].base == nt_stack_pointer(self->machine);
}

bool nt_rule_from_code(nt_machine machine, uint64_t start, uint64_t address, unsigned wishes,
                       nt_code_reader *read, void *context, nt_rule *rule)
{
    path waiting[MOST_WAITING];
    search self = {machine, read, context, MOST_INSTRUCTIONS, wishes, .waiting = waiting};

    if (decode(&self, address).course == NT_ENDS_SIGNAL) {
        make_signal_rule(&self, rule);
        return true;
    }
    return (explore(&self, address, rule) && suits(&self, rule)) ||
           (machine != NT_MACHINE_ARM64 && explore_from_start(&self, start, address, rule));
}
