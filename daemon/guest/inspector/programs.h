/* Names what a task of a Linux guest runs. */
#pragma once

#include "daemon/guest/inspector/answers.h"
#include "daemon/guest/linux/tasks.h"

/* The number of the task's program, or of its name if it is a kernel thread, or OPD_WIRE_NONE. */
uint32_t opd_program_of(struct opd_answers *answers, const struct opd_linux *kernel,
			const struct opd_task *task);

/* False if the task has no code at that address. */
bool opd_program_place(struct opd_answers *answers, const struct opd_linux *kernel,
		       const struct opd_task *task, uint64_t address, struct opd_place *ret);
