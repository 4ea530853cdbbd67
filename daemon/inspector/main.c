/* The process that reads one guest's memory.  See daemon/inspector/protocol.h. */
#include <poll.h>

#include "daemon/helper/inside.h"
#include "daemon/helper/template.h"
#include "daemon/inspector/confine.h"
#include "daemon/inspector/foreign.h"
#include "daemon/inspector/given.h"
#include "daemon/inspector/inspector.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

/* Mappings are dropped when looks stop for this long, and in any case once they are this old. */
#define IDLE_MS 1500 /* a batch of looks may take a second to come */
#define MAPPING_LIFE_NS (5 * OP_SECOND)
/* A guest can make its symbols dear to read.  Past a first allowance it gets a share of a CPU. */
#define ALLOWANCE_NS (20 * OP_SECOND)
#define CPU_SHARE 4 /* one part in */

struct process {
	struct opd_inspector inspector;
	struct opd_foreign foreign;
	int statm;
	uint64_t allowed_bytes, shared_bytes; /* the second, with its template */
	struct opd_retry trimming;
	/* The CPU time that has been used, and the moment by which the share will have paid for it.
	 */
	uint64_t used_ns, paid_ns;
};

static struct opd_host_files ask(struct op_buffer *out)
{
	struct opd_host_files files = { -1, -1 };

	if (opd_helper_tell(out)) {
		files.image = opd_helper_receive_fd();
		files.debug = opd_helper_receive_fd();
	}
	return files;
}

static struct op_error *answer(void *context, unsigned type, struct op_cursor *body)
{
	struct process *process = context;
	struct opd_look look;

	if (type == OPD_INSPECT_ALLOWANCE) {
		process->allowed_bytes = op_cursor_uleb(body);
		return NULL;
	}
	if (type == OPD_INSPECT_WAITS) {
		opd_inspector_answer_waits(&process->inspector);
		return NULL;
	}
	if (type != OPD_INSPECT_LOOK || op_cursor_left(body) < sizeof(look))
		return op_error_new("the daemon is of another version");
	memcpy(&look, op_cursor_bytes(body, sizeof(look)), sizeof(look));
	opd_inspector_answer(&process->inspector, &look, op_cursor_bytes(body, look.stack_bytes));
	return NULL;
}

static void keep_to_time(struct process *process)
{
	uint64_t now = op_now_ns(), used = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	process->paid_ns = OP_MAX(process->paid_ns, now) + (used - process->used_ns) * CPU_SHARE;
	process->used_ns = used;
	if (process->paid_ns - now <= ALLOWANCE_NS * CPU_SHARE)
		return;

	struct timespec rest = op_timespec(process->paid_ns - now - ALLOWANCE_NS * CPU_SHARE);

	ppoll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLRDHUP }, 1, &rest, NULL);
}

static uint64_t private_bytes(const struct process *process)
{
	char text[128] = "", *rest;

	if (pread(process->statm, text, sizeof(text) - 1, 0) <= 0)
		return 0;

	uint64_t resident = strtoull(strchrnul(text, ' '), &rest, 10);

	uint64_t bytes = (resident - strtoull(rest, NULL, 10)) * getpagesize();

	return bytes - OP_MIN(bytes, process->shared_bytes);
}

/* The programs that are running may need more, and are not to be read over and over. */
static void keep_to_memory(struct process *process)
{
	if (private_bytes(process) <= process->allowed_bytes) {
		process->trimming = (struct opd_retry){ .rest_ns = MAPPING_LIFE_NS };
	} else if (opd_retry_due(&process->trimming)) {
		opd_inspector_trim(&process->inspector);
		op_give_back_memory();
		opd_retry_later(&process->trimming);
	}
	opd_message_number(&process->inspector.guest.answers.out, OPD_INSPECT_MEMORY,
			   private_bytes(process));
}

/* Returns when the daemon has gone. */
static struct op_error *serve(struct process *process)
{
	op_auto(buffer) struct op_buffer input = { 0 };
	struct pollfd daemon = { .fd = STDIN_FILENO, .events = POLLIN };
	uint64_t released_ns = op_now_ns();

	while (opd_helper_tell(&process->inspector.guest.answers.out)) {
		int ready = poll(&daemon, 1, process->foreign.pages ? IDLE_MS : -1);

		if (!ready || op_now_ns() - released_ns > MAPPING_LIFE_NS) {
			opd_foreign_release(&process->foreign);
			keep_to_memory(process);
			keep_to_time(process);
			released_ns = op_now_ns();
		}
		if (ready <= 0)
			continue;
		if (!opd_message_read(daemon.fd, &input))
			break;
		op_try(opd_message_split(&input, answer, process));
	}
	return NULL;
}

static struct op_error *confine(void)
{
	op_try(opd_confine());
	close(STDERR_FILENO); /* the daemon's log is not for a guest to write in */
	return NULL;
}

/* A failure to read the image, which may be NULL, is no reason to stop. */
static struct op_error *inspect(unsigned domain_id, unsigned callers, const char *image,
				bool is_copy)
{
	xenforeignmemory_handle *handle =
		domain_id == OPD_NO_DOMAIN ? NULL : xenforeignmemory_open(NULL, 0);

	if (domain_id != OPD_NO_DOMAIN && (!handle || xenforeignmemory_restrict(handle, domain_id)))
		return op_error_errno("cannot get access to the memory of domain %u alone",
				      domain_id);

	struct process process = {
		.inspector = { .guest = { .answers.ask = ask, .memory = &process.foreign.memory },
			       .callers = callers,
			       .no_memory = !handle },
		.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
		.allowed_bytes = UINT64_MAX,
	};
	struct opd_guest *guest = &process.inspector.guest;
	op_auto(given) struct opd_given *given = NULL;
	op_auto(fd) int fd = -1;
	op_auto(error) struct op_error *unusable =
		image ? op_open_regular(AT_FDCWD, image, NULL, &fd) : NULL;

	process.shared_bytes = is_copy ? private_bytes(&process) : 0;
	op_try(confine());
	opd_foreign_init(&process.foreign, handle, domain_id);
	opd_wire_hello(&guest->answers.out);
	if (fd >= 0) {
		opd_answers_await_turn(&guest->answers);
		unusable = opd_given_read(image, fd, &given);
	}
	guest->given = given;
	if (unusable)
		opd_given_judge(guest, image, op_take(unusable));

	struct op_error *err = serve(&process);

	opd_inspector_deinit(&process.inspector);
	opd_foreign_release(&process.foreign);
	return err;
}

static void list_image(const struct opd_given *given, struct op_buffer *out)
{
	size_t begun = opd_message_begin(out, OPD_INSPECT_IMAGE);

	op_buffer_string(out, given->build_id, 2 * OP_MAX_BUILD_ID);
	op_buffer_string(out, given->variant, sizeof(given->variant));
	op_buffer_uleb(out, given->map.base);
	opd_message_end(out, begun);
	op_vector_each(function, &given->map.functions) {
		if (function->offset < given->map.base ||
		    op_after(function->name, OPD_PADDING_PREFIX))
			continue;
		begun = opd_message_begin(out, OPD_INSPECT_SYMBOL);
		op_buffer_uleb(out, function->offset - given->map.base);
		op_buffer_uleb(out, function->size);
		op_buffer_string(out, function->name, OP_MAX_NAME);
		opd_message_end(out, begun);
	}
}

static struct op_error *examine(const char *image, bool list)
{
	op_auto(buffer) struct op_buffer out = { 0 };
	op_auto(given) struct opd_given *given = NULL;
	op_auto(fd) int fd = -1;

	op_try(op_open_regular(AT_FDCWD, image, NULL, &fd));
	op_try(confine());
	op_try(list ? opd_given_read(image, fd, &given) : opd_given_usable(fd));
	if (list)
		list_image(given, &out);
	opd_message_number(&out, OPD_INSPECT_DONE, 0);
	opd_helper_tell(&out);
	return NULL;
}

int main(int argc, char **argv)
{
	uint64_t domain_id, callers;

	op_give_back_memory();

	bool is_copy = opd_template_serve(&argc, &argv);

	/* A leak checker cannot work once this process is confined. */
	if (argc == 3 && (!strcmp(argv[1], "--check") || !strcmp(argv[1], "--list")))
		_exit(opd_helper_exit(examine(argv[2], !strcmp(argv[1], "--list"))));
	if (argc < 3 || argc > 4 || !op_parse_u64(argv[1], 10, &domain_id) ||
	    !op_parse_u64(argv[2], 10, &callers) || domain_id > OP_MAX_DOMAIN_ID ||
	    callers >= OP_MAX_DEPTH)
		return op_exit_status(op_error_new("only oprofiled runs this program"));
	_exit(opd_helper_exit(inspect(domain_id, callers, argv[3], is_copy)));
}
