#include "daemon/guest/inspector/code.h"

#include "libop/xen/x86.h"

#define PUSH 0x50 /* plus a register's number */
#define PUSH_FP 0x55
#define RETURN 0xc3
#define CALL 0xe8
#define CALL_BYTES 5
#define GROUP_5 0xff /* its third member is the indirect call */
#define LONGEST_CALL 7
#define REX_B 1

/* What follows `syscall` in a PV kernel's hypercall stub: pop %r11; pop %rcx. */
#define STUB_TAIL "\x41\x5b\x59"
#define STUB_DEPTH 16

#define PROLOGUE_BYTES 64

bool opd_code_follows_call(const struct opd_code *code, uint64_t address, uint64_t *ret)
{
	uint8_t bytes[LONGEST_CALL];
	const uint8_t *end = bytes + sizeof(bytes);

	*ret = 0;
	if (!opd_paging_read(code->paging, address - sizeof(bytes), bytes, sizeof(bytes)))
		return false;
	if (end[-CALL_BYTES] == CALL) {
		struct op_cursor distance = op_cursor_over(end - sizeof(int32_t), sizeof(int32_t));

		*ret = address + (int32_t)op_cursor_u32(&distance);
		return true;
	}
	for (size_t length = 2; length <= sizeof(bytes); length++) {
		struct op_cursor cursor = op_cursor_over(end - length, length);
		struct op_x86_instruction instruction;

		if (op_x86_decode(&cursor, code->is_64bit, &instruction) &&
		    !op_cursor_left(&cursor) && instruction.opcode == GROUP_5 &&
		    (instruction.modrm >> 3 & 7) == 2)
			return true;
	}
	return false;
}

static bool sets_frame_pointer(const struct op_x86_instruction *instruction)
{
	return (instruction->rex & 7) == 0 &&
	       ((instruction->opcode == 0x89 && instruction->modrm == 0xe5) ||
		(instruction->opcode == 0x8b && instruction->modrm == 0xec));
}

/* A push, or arithmetic on the stack pointer. */
static bool moves_stack(const struct op_x86_instruction *instruction)
{
	return (instruction->opcode & ~7U) == PUSH ||
	       ((instruction->opcode == 0x81 || instruction->opcode == 0x83) &&
		(instruction->modrm & 0xc7) == 0xc4 && !(instruction->rex & REX_B));
}

/* Follows the function from its start for as long as it only sets up a frame. */
static struct opd_stance read_prologue(const struct opd_code *code, uint64_t function,
				       uint64_t address)
{
	uint8_t bytes[PROLOGUE_BYTES];
	struct op_cursor cursor = op_cursor_over(
		bytes, opd_paging_copy(code->paging, function, bytes, sizeof(bytes)));
	struct op_x86_instruction instruction;
	unsigned depth = 0;

	while (function + cursor.position != address) {
		if (!op_x86_decode(&cursor, code->is_64bit, &instruction))
			return (struct opd_stance){ 0 };
		if (depth && sets_frame_pointer(&instruction))
			return (struct opd_stance){ .framed = true };
		if (!depth && instruction.opcode == PUSH_FP && !(instruction.rex & REX_B))
			depth = opd_code_word(code);
		else if (moves_stack(&instruction))
			return (struct opd_stance){ 0 };
	}
	return (struct opd_stance){ .bare = true, .depth = depth };
}

struct opd_stance opd_code_stance(const struct opd_code *code, uint64_t function, uint64_t address)
{
	uint8_t next[sizeof(STUB_TAIL) - 1] = { 0 };

	opd_paging_copy(code->paging, address, next, sizeof(next));
	if (next[0] == RETURN)
		return (struct opd_stance){ .bare = true };
	if (code->is_64bit && !memcmp(next, STUB_TAIL, sizeof(next)) &&
	    opd_paging_number(code->paging, address - 2, 2) == 0x050f)
		return (struct opd_stance){ .bare = true, .depth = STUB_DEPTH };
	return function ? read_prologue(code, function, address) : (struct opd_stance){ 0 };
}
