/* optop on a terminal: where the user is, and the keys that take them elsewhere. */
#include <curses.h>
#include <limits.h>
#include <locale.h>

#include "libop/xen/guests.h"
#include "libutil/text.h"
#include "pp/top/draw.h"
#include "pp/top/top.h"

#define FIRST_LINE 2
#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)
#define UNSORTED SIZE_MAX

/* One step on the way from the domains to what is shown. */
struct place {
	enum top_list list;
	struct top_scope scope;
	struct top_scope chosen; /* the marked row's, so that the mark follows it; or zeros */
	size_t row, first_row;
	size_t sorted_by;
	bool reversed;
	const char *filter; /* or NULL */
};

struct screen {
	struct top *top;
	OP_VECTOR(struct place) path;
	struct op_keymap names; /* holds the path's strings */
	struct top_view view;
	int page; /* how many rows fit */
	bool threads, paused, helping, quitting, steered;
	int asking; /* the key whose answer is being typed, or 0 */
	struct op_buffer answer;
	const char *complaint; /* until the next key */
};

static const char *const help[] = {
	"Up Down PgUp PgDn Home End   choose a row; also k and j",
	"Enter Right    open it: a domain's processes, their functions, and callers",
	"Esc Left       go back; also Backspace",
	"f  w           the functions, or the waits, of all that is open",
	"H              threads by name, in place of processes",
	"<  >  R  P     sort by another column; in reverse; as at first",
	"/  =           show only rows with some text (also L and o); all again",
	"d  Space  p    set the delay (also s); refresh now; pause",
	"q              quit",
	"",
	"Percentages are of one CPU.  wait% is time that a guest waited for a CPU.",
	"A passive guest is polled: the truth is within the margin 19 times in 20.",
};

static struct place *here(struct screen *screen)
{
	return &screen->path.items[screen->path.count - 1];
}

static const char *keep(struct screen *screen, const char *text)
{
	return text ? op_keymap_insert(&screen->names, text, strlen(text))->key : NULL;
}

static struct top_scope keep_scope(struct screen *screen, const struct top_scope *scope)
{
	return (struct top_scope){ keep(screen, scope->domain), keep(screen, scope->process),
				   keep(screen, scope->thread), keep(screen, scope->function),
				   keep(screen, scope->image) };
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool same_scope(const struct top_scope *a, const struct top_scope *b)
{
	return same_text(a->domain, b->domain) && same_text(a->process, b->process) &&
	       same_text(a->thread, b->thread) && same_text(a->function, b->function) &&
	       same_text(a->image, b->image);
}

static void enter(struct screen *screen, enum top_list list, const struct top_scope *scope)
{
	struct place place = { list, keep_scope(screen, scope), .sorted_by = UNSORTED };

	if (list != TOP_CALLERS)
		place.scope.function = place.scope.image = NULL;
	if (!screen->path.count || here(screen)->list != list ||
	    !same_scope(&here(screen)->scope, &place.scope))
		op_vector_push(&screen->path, place);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	struct screen *screen = context;
	const struct place *place = here(screen);
	const struct top_row *one = a, *other = b;
	size_t by = place->sorted_by;
	int order = by == UNSORTED ? 0 :
		    screen->view.table.columns[by].numeric ?
				     OP_COMPARE(strtod(other->cells[by], NULL),
						strtod(one->cells[by], NULL)) :
				     strcmp(one->cells[by], other->cells[by]);

	order = order ?: OP_COMPARE(one->cells[0], other->cells[0]);
	return place->reversed ? -order : order;
}

static bool has_text(const struct top_view *view, const struct top_row *row, const char *text)
{
	for (size_t i = 0; i < view->column_count; i++) {
		if (!view->table.columns[i].numeric && strcasestr(row->cells[i], text))
			return true;
	}
	return false;
}

static void make_view(struct screen *screen)
{
	struct top_view *view = &screen->view;
	struct place *place = here(screen);
	size_t kept = 0;

	top_view_deinit(view);
	/* Enough for the next page down, where rows keep their order. */
	if (place->sorted_by == UNSORTED && !place->reversed && !place->filter)
		view->most_rows = place->row + OP_MAX(LINES, 1);
	top_view_make(&screen->top->moment, place->list, &place->scope, screen->threads, view);
	op_vector_each(row, &view->rows) {
		if (!place->filter || has_text(view, row, place->filter))
			view->rows.items[kept++] = *row;
	}
	view->rows.count = kept;
	if (view->column_count && place->sorted_by >= view->column_count)
		place->sorted_by = UNSORTED;
	if (kept)
		qsort_r(view->rows.items, kept, sizeof(*view->rows.items), compare_rows, screen);
	for (size_t i = kept; place->chosen.domain && i--;) {
		if (same_scope(&view->rows.items[i].scope, &place->chosen))
			place->row = i;
	}
	place->row = OP_MIN(place->row, kept - !!kept);
}

static void draw_path(struct screen *screen)
{
	const struct place *place = here(screen);
	const struct top_scope *scope = &place->scope;
	const char *const parts[] = { scope->domain, scope->process, scope->thread,
				      scope->function };
	op_auto(buffer) struct op_buffer text = { 0 };

	for (size_t i = 0; i < OP_COUNT(parts); i++) {
		if (parts[i])
			op_buffer_printf(&text, "%s%s", text.size ? " > " : " of ",
					 *parts[i] ? parts[i] : "[unknown]");
	}
	if (place->filter)
		op_buffer_printf(&text, ", only with \"%s\"", place->filter);
	top_draw_line(1, A_BOLD, "%s%s%s", screen->paused ? "PAUSED: " : "",
		      top_list_names[place->list], op_buffer_text(&text));
}

/* Below an open domain's processes.  Returns how many lines they take. */
static int draw_waits(struct screen *screen, int lines)
{
	op_auto(top_view) struct top_view waits = { 0 };

	if (here(screen)->list == TOP_PROCESSES)
		top_view_make(&screen->top->moment, TOP_WAITS, &here(screen)->scope, false, &waits);

	int height = OP_MIN((int)OP_MIN(waits.rows.count, INT16_MAX) + 1, lines * 2 / 5);

	if (height < 2)
		return 0;
	top_draw_view(&waits, &(struct top_pane){ FIRST_LINE + lines - height, height, 0, SIZE_MAX,
						  UNSORTED, true });
	return height + 1;
}

static void draw_rows(struct screen *screen)
{
	struct place *place = here(screen);
	int lines = LINES - FIRST_LINE - 1;

	lines -= draw_waits(screen, lines);
	screen->page = OP_MAX(lines - 1, 1);
	place->first_row = OP_MIN(place->first_row, place->row);
	place->first_row += place->row - OP_MIN(place->row, place->first_row + screen->page - 1);
	if (screen->view.rows.count)
		top_draw_view(&screen->view,
			      &(struct top_pane){ FIRST_LINE, lines, place->first_row, place->row,
						  place->sorted_by, place->scope.domain });
	else if (screen->top->moment.seconds > 0)
		top_draw_line(FIRST_LINE, A_NORMAL, "%s",
			      place->list == TOP_WAITS && !screen->top->moment.has_waits ?
				      "Waits are not being recorded; see --waits in opcontrol(1)." :
				      "None in these seconds.");
}

static void draw_help(const struct screen *screen)
{
	int line = 1;

	for (size_t i = 0; i < OP_COUNT(help); i++)
		top_draw_line(++line, A_NORMAL, "%s", help[i]);
	line++;
	op_vector_each(warning, &screen->top->warnings) {
		for (size_t at = 0; at < strlen(*warning); at += COLS)
			top_draw_line(++line, A_NORMAL, "%.*s", COLS, *warning + at);
	}
}

static void draw_last_line(const struct screen *screen)
{
	const struct op_strings *warnings = &screen->top->warnings;

	if (screen->asking)
		top_draw_line(LINES - 1, A_BOLD, "%s: %s_",
			      screen->asking == 'd' ? "Delay in seconds" : "Only rows with",
			      op_buffer_text(&screen->answer));
	else if (screen->helping || screen->complaint)
		top_draw_line(LINES - 1, A_BOLD, "%s", screen->complaint ?: "Any key goes back.");
	else if (warnings->count)
		top_draw_line(LINES - 1, A_NORMAL, "h help and warnings: %s", warnings->items[0]);
	else
		top_draw_line(
			LINES - 1, A_NORMAL,
			"h help  Enter open  Esc back  f functions  w waits  / filter  q quit");
}

static void draw(struct screen *screen)
{
	op_auto(free) char *heading = top_heading(&screen->top->moment);

	make_view(screen);
	/* A list of one domain is no use. */
	if (!screen->steered && screen->view.rows.count) {
		screen->steered = true;
		if (screen->view.rows.count == 1 && op_machine_kind() != OP_MACHINE_DOM0)
			enter(screen, TOP_PROCESSES, &screen->view.rows.items->scope);
		make_view(screen);
	}
	erase();
	top_draw_line(0, A_NORMAL, "%s", heading);
	if (screen->helping) {
		draw_help(screen);
	} else {
		draw_path(screen);
		draw_rows(screen);
	}
	draw_last_line(screen);
	refresh();
}

static void move_by(struct screen *screen, long rows)
{
	struct place *place = here(screen);
	long last = (long)screen->view.rows.count - 1;

	if (last < 0)
		return;
	place->row = OP_MAX(OP_MIN((long)place->row + rows, last), 0);
	place->chosen = keep_scope(screen, &screen->view.rows.items[place->row].scope);
}

static void open_row(struct screen *screen)
{
	const struct place *place = here(screen);

	move_by(screen, 0);
	if (screen->view.rows.count && place->list < TOP_FUNCTIONS)
		enter(screen, place->list + 1, &place->chosen);
	else if (screen->view.rows.count && place->chosen.function)
		enter(screen, TOP_CALLERS, &place->chosen);
}

static void take_answer(struct screen *screen)
{
	const char *text = op_buffer_text(&screen->answer);

	if (screen->asking != 'd')
		here(screen)->filter = *text ? keep(screen, text) : NULL;
	else if (top_parse_delay(text, &screen->top->delay_ns))
		screen->top->due_ns = 0;
	else if (*text)
		screen->complaint = "The delay is from 0.1 to 3600 seconds.";
}

static void type_answer(struct screen *screen, int key)
{
	if (key == '\n')
		take_answer(screen);
	if (key == '\n' || key == ESCAPE) {
		screen->asking = 0;
		op_buffer_deinit(&screen->answer);
	} else if (key == KEY_BACKSPACE) {
		op_buffer_truncate(&screen->answer, screen->answer.size - 1);
	} else if (key >= ' ' && key <= UCHAR_MAX) {
		op_buffer_putc(&screen->answer, (char)key);
	}
}

/* The one name for keys that do the same. */
static int plain_key(const struct screen *screen, int key)
{
	static const int always[][2] = { { '\r', '\n' },
					 { KEY_ENTER, '\n' },
					 { 127, KEY_BACKSPACE },
					 { CONTROL('H'), KEY_BACKSPACE } };
	static const int unless_typing[][2] = {
		{ 'k', KEY_UP },
		{ 'j', KEY_DOWN },
		{ KEY_RIGHT, '\n' },
		{ KEY_LEFT, ESCAPE },
		{ KEY_BACKSPACE, ESCAPE },
		{ 's', 'd' },
		{ 'L', '/' },
		{ 'o', '/' },
		{ '?', 'h' },
		{ 'Q', 'q' },
	};

	for (size_t i = 0; i < OP_COUNT(always); i++)
		key = key == always[i][0] ? always[i][1] : key;
	for (size_t i = 0; !screen->asking && i < OP_COUNT(unless_typing); i++)
		key = key == unless_typing[i][0] ? unless_typing[i][1] : key;
	return key;
}

static void sort_by_next(struct screen *screen, int step)
{
	size_t *by = &here(screen)->sorted_by, count = screen->view.column_count;

	if (count)
		*by = ((*by == UNSORTED ? 0 : *by) + count + step) % count;
}

static void obey(struct screen *screen, int key)
{
	struct place *place = here(screen);

	switch (key) {
	case KEY_UP:
	case KEY_DOWN:
		move_by(screen, key == KEY_UP ? -1 : 1);
		break;
	case KEY_PPAGE:
	case KEY_NPAGE:
		move_by(screen, key == KEY_PPAGE ? -screen->page : screen->page);
		break;
	case KEY_HOME:
	case KEY_END:
		place->row = key == KEY_HOME ? 0 : INT32_MAX / 2;
		place->chosen = (struct top_scope){ 0 };
		make_view(screen);
		move_by(screen, 0);
		break;
	case '\n':
		open_row(screen);
		break;
	case ESCAPE:
		screen->path.count -= screen->path.count > 1;
		break;
	case 'f':
	case 'w':
		enter(screen, key == 'f' ? TOP_FUNCTIONS : TOP_WAITS, &place->scope);
		break;
	case 'H':
		screen->threads = !screen->threads;
		break;
	case '<':
	case '>':
		sort_by_next(screen, key == '<' ? -1 : 1);
		break;
	case 'R':
		place->reversed = !place->reversed;
		break;
	case 'P':
		place->sorted_by = UNSORTED;
		place->reversed = false;
		break;
	case '=':
		place->filter = NULL;
		break;
	case '/':
	case 'd':
		screen->asking = key;
		break;
	case ' ':
	case 'p':
		screen->paused = key == 'p' && !screen->paused;
		screen->top->due_ns = 0;
		break;
	case 'h':
		screen->helping = true;
		break;
	case 'q':
		screen->quitting = true;
		break;
	default:
		screen->complaint = "That key does nothing; h lists the keys.";
	}
}

static void take_key(struct screen *screen, int key)
{
	screen->complaint = NULL;
	if (key == KEY_RESIZE || key == CONTROL('L'))
		clearok(stdscr, TRUE);
	else if (screen->helping)
		screen->helping = false;
	else if (screen->asking)
		type_answer(screen, key);
	else
		obey(screen, key);
}

static struct op_error *converse(struct screen *screen)
{
	struct top *top = screen->top;

	do {
		if (op_now_ns() >= top->due_ns && screen->paused)
			top->due_ns = op_now_ns() + top->delay_ns;
		if (op_now_ns() >= top->due_ns)
			op_try(top_refresh(top));
		draw(screen);
		for (int key; !screen->quitting && (key = getch()) != ERR; draw(screen))
			take_key(screen, plain_key(screen, key));
	} while (!screen->quitting && top->rounds && top_wait(top, STDIN_FILENO));
	return NULL;
}

struct op_error *top_show(struct top *top)
{
	struct screen screen = { .top = top };

	setlocale(LC_CTYPE, "");

	SCREEN *terminal = newterm(NULL, stdout, stdin);

	if (!terminal)
		return op_error_remedy(
			op_error_new("the terminal \"%s\" is not known", getenv("TERM") ?: ""),
			"set TERM, to vt100 for instance, or give --batch");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(50);
	enter(&screen, TOP_DOMAINS, &(struct top_scope){ 0 });

	struct op_error *err = converse(&screen);

	endwin();
	delscreen(terminal);
	top_view_deinit(&screen.view);
	op_keymap_deinit(&screen.names);
	op_buffer_deinit(&screen.answer);
	free(screen.path.items);
	return err;
}
