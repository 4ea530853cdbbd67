#include "libutil/vector.h"

void *op_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = OP_MAX(needed, *capacity ? *capacity * 2 : 8);
	return op_realloc(items, *capacity, item_size);
}

void op_cleanup_vector(void *vector)
{
	void *items;

	memcpy(&items, vector, sizeof(items));
	free(items);
}

void op_strings_add(struct op_strings *list, const char *text)
{
	char *copy = op_strdup(text);

	op_vector_push(list, copy);
}

bool op_strings_contain(const struct op_strings *list, const char *text)
{
	op_vector_each(item, list) {
		if (!strcmp(*item, text))
			return true;
	}
	return false;
}

void op_strings_deinit(struct op_strings *list)
{
	op_vector_each(item, list)
		free(*item);
	op_vector_deinit(list);
}
