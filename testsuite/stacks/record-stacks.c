/*
 * record-stacks SESSION_DIR DEPTH: adds known stacks to a session, through the daemon's store.
 * A line of standard input has these fields, with tabs between them:
 *
 *   EVENT  DOMAIN_ID  DOMAIN_NAME  PROGRAM  TGID  SAMPLES  FRAME...
 *
 * Frames come outermost first.  Each is a letter and a function's name: u in the program, l in a
 * library, k in the kernel and x in Xen; "-" is a cut.  Samples without a frame are lost.
 */
#include "daemon/store/store.h"
#include "libop/session/layout.h"
#include "libutil/fields.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

#define FUNCTION_BYTES 16

static struct opd_image *image_named(struct opd_domain *domain, enum op_image_role role,
				     const char *name)
{
	return opd_domain_image(domain, &(struct op_image_info){ .role = role, .name = name });
}

static struct opd_frame frame_of(struct opd_domain *domain, const char *program, const char *text)
{
	struct opd_image *image =
		*text == 'k' ?
			image_named(domain, OP_IMAGE_KERNEL, "vmlinux") :
		*text == 'x' ?
			image_named(domain, OP_IMAGE_XEN, "xen") :
			image_named(domain, OP_IMAGE_USER, *text == 'l' ? "/lib/libc.so" : program);
	uint32_t place = 0;

	/* A function lies at the same offset in every run, within the 32 bits of an arc. */
	for (const char *c = text; *c; c++)
		place = place * 1000003 + *c;

	struct op_symbol symbol = { place % (1 << 27) * FUNCTION_BYTES, FUNCTION_BYTES, text + 1 };

	if (*symbol.name)
		opd_image_add_symbol(image, &symbol);
	/* A call is its function's last instruction, so the return address lies beyond it. */
	return (struct opd_frame){ image, symbol.offset + FUNCTION_BYTES, OPD_FRAME_RETURN };
}

static void add_stack(struct opd_domain *domain, struct opd_sample sample, const char *program,
		      char *rest)
{
	struct opd_frame frames[OP_MAX_DEPTH], *leaf = frames + OP_MAX_DEPTH;
	uint32_t cut = 0;

	for (const char *text; leaf > frames && (text = op_fields_next(&rest));) {
		if (*text != '-') {
			*--leaf = frame_of(domain, program, text);
			leaf->flags |= cut;
		}
		cut = *text == '-' ? OPD_FRAME_CUT : 0;
	}
	sample.frames = leaf;
	sample.depth = frames + OP_MAX_DEPTH - leaf;
	if (!sample.depth) {
		opd_domain_lose(domain, OP_LOSS_OVERFLOW, sample.weight);
		return;
	}
	leaf->flags &= ~OPD_FRAME_RETURN;
	leaf->offset -= FUNCTION_BYTES;
	sample.app = image_named(domain, OP_IMAGE_USER, program);
	opd_domain_add(domain, &sample);
	opd_image_put(sample.app);
	for (unsigned i = 0; i < sample.depth; i++)
		opd_image_put(leaf[i].image);
}

static struct op_error *add_line(struct opd_store *store, char *line)
{
	struct op_domain_identity guest = { .type = OP_DOMAIN_PVH, .mode = OP_MODE_PASSIVE };
	struct op_event_info event = {
		.count = 1000000, .cpu_type = 4, .kernel = true, .user = true
	};
	struct opd_sample sample = { .cpu = 0 };
	char *program;

	if (!op_fields_read(&line, "sissiu", &event.name, &guest.id, &guest.name, &program,
			    &sample.tgid, &sample.weight))
		return op_error_new("a line lacks a field");
	sample.tid = sample.tgid;
	event.is_time = !strcmp(event.name, "TIMER");

	struct opd_domain *domain = guest.id ? opd_store_guest(store, &guest) :
					       opd_store_local(store);

	op_try(opd_domain_event(domain, &event, &sample.event));
	add_stack(domain, sample, program, line);
	return NULL;
}

static struct op_error *record(const char *path, const struct op_setup *setup)
{
	op_auto(buffer) struct op_buffer input = { 0 };
	op_auto(fd) int session = -1;
	struct op_error *err = NULL;
	struct opd_store *store;

	op_try(op_read_fd(STDIN_FILENO, "standard input", OP_MAX_FILE_BYTES, &input));
	op_try(op_session_dir_open(path, true, &session));
	op_try(opd_store_create(session, setup, (uid_t)-1, &store));
	opd_store_set_sampling(store, true);
	for (char *rest = input.data, *line; !err && (line = op_next_line(&rest));)
		err = add_line(store, line);
	opd_store_set_sampling(store, false);
	err = err ?: opd_store_flush(store);
	opd_store_destroy(store);
	return err;
}

int main(int argc, char **argv)
{
	op_auto(setup) struct op_setup setup;

	op_setup_init(&setup);
	if (argc != 3)
		return op_exit_status(op_error_new("usage: record-stacks SESSION_DIR DEPTH"));
	setup.callgraph = strtoul(argv[2], NULL, 10);
	setup.separate_lib = setup.separate_thread = true;
	return op_exit_status(record(argv[1], &setup));
}
