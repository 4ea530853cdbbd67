/* Lines of tab-separated fields, in which control bytes and backslashes are spelt \xHH. */
#pragma once

#include "libutil/buffer.h"

/*
 * Appends one line.  Each letter of `types` takes an argument: s a string (NULL is empty),
 * u a uint64_t in decimal, x a uint64_t in hex, i an unsigned int.
 */
void op_fields_write(struct op_buffer *buffer, const char *types, ...);

/* Cuts the next field out of *rest and decodes it, in place.  NULL when there is none. */
char *op_fields_next(char **rest);

/*
 * Reads fields from *rest, in place.  The letters are as above, and take pointers: s gives
 * a char * into the line.  False if a field is missing or malformed; more may follow.
 */
bool op_fields_read(char **rest, const char *types, ...);
