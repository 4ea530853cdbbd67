/*
 * A three-page ELF program: its headers and what it exports, its code, and its symbol table.
 * start calls main, which calls work, which calls framed and then bare.  Only work is exported.
 */
#pragma once

#include <stdint.h>

#define STAGED_PROGRAM_PAGES 3
#define STAGED_BUILD_ID "0102030405060708"

/* The addresses of its functions.  Each but the first and the last sets up a frame. */
enum {
	STAGED_LOAD = 0x400000,
	STAGED_START = 0x401010,
	STAGED_MAIN = 0x401100,
	STAGED_WORK = 0x401200,
	STAGED_FRAMED = 0x401300,
	STAGED_BARE = 0x401400,
};

/* Offsets in a function. */
enum { STAGED_BODY = 8, STAGED_RETURN = 0x15, STAGED_SECOND_RETURN = 0x25, STAGED_LEAVE = 0x30 };

void stage_program(uint8_t *file);
/* Writes a call that ends at `code`, and whose target lies `distance` further. */
void stage_call(uint8_t *code, int32_t distance);
