/*
 * write-session SESSION_DIR [lib] [thread]: adds known samples to a session, through the daemon's
 * store.  Each line of standard input is one of these, and holds until it is replaced:
 *
 *   domain ID NAME MODE [BOOT]        at first, the local one
 *   event NAME COUNT [ASKED_AS]       after `domain`, the timer
 *   image ROLE NAME [BUILD_ID [FILE]] a user image also becomes the program, unless it is a .so
 *   process TGID
 *   caller                            the last sampled address is the caller of those that follow
 *   samples COUNT OFFSET [SYMBOL]     the symbol, which is kept, covers 16 bytes
 *   figure NAME VALUE, lose CAUSE COUNT, note WORD
 */
#include "daemon/store/store.h"
#include "libop/session/layout.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

#define MAX_WORDS 5

struct script {
	struct opd_store *store;
	struct opd_domain *domain;
	struct opd_frame frames[2];
	struct opd_sample sample;
	char *words[MAX_WORDS + 1];
};

static uint64_t number(const struct script *script, unsigned word)
{
	return strtoull(script->words[word], NULL, 0);
}

static unsigned index_of(const char *word, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (names[i] && !strcmp(word, names[i]))
			return i;
	}
	exit(op_exit_status(op_error_new("unknown word: %s", word)));
}

static void use_event(struct script *script, char *name, uint64_t count, char *asked_as)
{
	bool is_time = !strcmp(name, "TIMER");
	struct op_event_info event = { .name = name,
				       .count = count,
				       .asked_as = asked_as,
				       .is_time = is_time,
				       .cpu_type = is_time ? 4 : 41,
				       .description = is_time ? NULL : "a counter" };

	op_warn_error(opd_domain_event(script->domain, &event, &script->sample.event));
}

static void use_domain(struct script *script, struct opd_domain *domain)
{
	script->domain = domain;
	script->sample =
		(struct opd_sample){ .frames = script->frames, .depth = 1, .tgid = 1, .tid = 1 };
	use_event(script, "TIMER", 1000000, NULL);
}

static void run_domain(struct script *script)
{
	struct op_domain_identity guest = {
		.id = number(script, 1),
		.name = script->words[2],
		.uuid = script->words[2],
		.boot = script->words[4],
		.type = OP_DOMAIN_PVH,
		.mode = index_of(script->words[3], op_domain_mode_names, OP_DOMAIN_MODES),
	};

	use_domain(script, opd_store_guest(script->store, &guest));
}

static void run_event(struct script *script)
{
	use_event(script, script->words[1], number(script, 2), script->words[3]);
}

static void run_image(struct script *script)
{
	static const char *const roles[] = { "user", "kernel",	"module",	 "xen",
					     "anon", "unknown", "unknown-kernel" };
	struct op_image_info info = { .role = index_of(script->words[1], roles, OP_COUNT(roles)),
				      .name = script->words[2],
				      .build_id = script->words[3],
				      .file = script->words[4] };

	if (info.role >= OP_IMAGE_UNKNOWN_USER)
		script->frames[0].image =
			opd_domain_unknown(script->domain, op_image_role_is_kernel(info.role));
	else
		script->frames[0].image = opd_domain_image(script->domain, &info);
	if (info.role == OP_IMAGE_USER && !op_ends_with(info.name, ".so"))
		script->sample.app = script->frames[0].image;
}

static void run_process(struct script *script)
{
	script->sample.tgid = script->sample.tid = number(script, 1);
}

static void run_caller(struct script *script)
{
	script->frames[1] = script->frames[0];
	script->frames[1].offset++;
	script->frames[1].flags = OPD_FRAME_RETURN;
	script->sample.depth = 2;
}

static void run_samples(struct script *script)
{
	struct op_symbol symbol = { number(script, 2), 16, script->words[3] };

	if (symbol.name)
		opd_image_add_symbol(script->frames[0].image, &symbol);
	script->frames[0].offset = symbol.offset;
	script->sample.weight = number(script, 1);
	opd_domain_add(script->domain, &script->sample);
}

static void run_figure(struct script *script)
{
	static const char *const names[] = {
		[OP_FIGURE_SAMPLING_NS] = "sampling",
		[OP_FIGURE_CPU_NS] = "cpu",
		[OP_FIGURE_LOOKS] = "looks",
		[OP_FIGURE_SAME_CPU_LOOKS] = "same-cpu",
		[OP_FIGURE_STOLEN_NS] = "stolen",
		[OP_FIGURE_WAITING_NS] = "waiting",
		[OP_FIGURE_BUSIEST_VCPU] = "busiest",
		[OP_FIGURE_CAP_PERCENT] = "cap",
		[OP_FIGURE_BUSIEST_VCPU_NS] = "vcpu-time",
		[OP_FIGURE_SERVICE_NS] = "service",
		[OP_FIGURE_KILLS] = "kills",
	};

	opd_domain_set_figure(script->domain, index_of(script->words[1], names, OP_COUNT(names)),
			      number(script, 2));
}

static void run_lose(struct script *script)
{
	for (enum op_loss loss = 0; loss < OP_LOSSES; loss++) {
		if (!strcmp(script->words[1], op_loss_kinds[loss].key))
			opd_domain_lose(script->domain, loss, number(script, 2));
	}
}

static void run_note(struct script *script)
{
	opd_domain_note(script->domain, "%s", script->words[1]);
}

static void run_line(struct script *script, char *line)
{
	static const char *const names[] = { "domain",	"event",  "image", "process", "caller",
					     "samples", "figure", "lose",  "note" };
	static void (*const commands[])(struct script *) = { run_domain,  run_event,  run_image,
							     run_process, run_caller, run_samples,
							     run_figure,  run_lose,   run_note };
	char *rest;

	for (size_t i = 0; i < MAX_WORDS; i++)
		script->words[i] = strtok_r(i ? NULL : line, " ", &rest);
	if (script->words[0])
		commands[index_of(script->words[0], names, OP_COUNT(names))](script);
}

static struct op_error *run_script(const char *path, const struct op_setup *setup)
{
	op_auto(buffer) struct op_buffer text = { 0 };
	op_auto(fd) int dir = -1;
	struct script script = { 0 };

	op_try(op_session_dir_open(path, true, &dir));
	op_try(op_read_fd(STDIN_FILENO, "the script", OP_MAX_FILE_BYTES, &text));
	op_try(opd_store_create(dir, setup, (uid_t)-1, &script.store));
	use_domain(&script, opd_store_local(script.store));
	for (char *rest = text.data, *line; (line = op_next_line(&rest));)
		run_line(&script, line);

	struct op_error *err = opd_store_flush(script.store);

	opd_store_destroy(script.store);
	return err;
}

int main(int argc, char **argv)
{
	const struct op_strings words = { argv, argc, 0 };
	op_auto(setup) struct op_setup setup;

	op_setup_init(&setup);
	setup.callgraph = 1;
	setup.separate_lib = op_strings_contain(&words, "lib");
	setup.separate_thread = op_strings_contain(&words, "thread");
	return op_exit_status(run_script(argc > 1 ? argv[1] : ".", &setup));
}
