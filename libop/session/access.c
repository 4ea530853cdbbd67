/* Who may read a session, and which directories a writer may trust. */
#include <acl/libacl.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <sys/acl.h>

#include "libop/session/layout.h"
#include "libop/session/record.h"
#include "libutil/file.h"
#include "libutil/program.h"
#include "libutil/text.h"

#define READERS_GROUP "oprofile"
#define MOST_LINKS 40
#define NOBODY ((uid_t)-1)

static inline void op_cleanup_acl(void *pointer)
{
	if (*(void **)pointer)
		acl_free(*(void **)pointer);
}

uid_t op_invoking_user(void)
{
	const char *text = getenv("SUDO_UID") ?: getenv("PKEXEC_UID");
	uint64_t uid;

	return !geteuid() && text && op_parse_u64(text, 10, &uid) && uid && uid < NOBODY ? uid :
											   NOBODY;
}

static bool is_trusted(uid_t owner)
{
	return !owner || owner == geteuid() || owner == op_invoking_user();
}

static struct op_error *distrust(const char *name, const char *why)
{
	return op_error_remedy(op_error_new("%s %s, who could tamper with the session", name, why),
			       "choose a --session-dir of your own, such as a new directory");
}

static struct op_error *check_directory(int fd, const char *name)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return op_error_errno("cannot examine %s", name);
	if (!is_trusted(st.st_uid))
		return distrust(name, "belongs to another user");
	/* A group with its owner's number is, by custom, that user alone. */
	if ((st.st_mode & S_IWOTH) || ((st.st_mode & S_IWGRP) && st.st_gid != st.st_uid))
		return distrust(name, "can be written by other users");
	return NULL;
}

/* Moves *at along `path`, following only the links of trusted users. */
static struct op_error *walk(int *at, const char *path, bool create, unsigned *links)
{
	const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	op_auto(free) char *copy = op_strdup(path);

	if (*at < 0 || *path == '/') {
		op_cleanup_fd(at);
		*at = open(*path == '/' ? "/" : ".", flags);
	}
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		op_auto(fd) int next = openat(*at, *name ? name : ".", flags);
		char target[PATH_MAX] = "";
		struct stat st;

		if (next < 0 && errno == ENOENT && create &&
		    (!mkdirat(*at, name, 0755) || errno == EEXIST))
			next = openat(*at, name, flags);
		if (next < 0 || fstat(next, &st) < 0)
			return op_error_errno("cannot %s %s", create ? "make or open" : "open",
					      path);
		if (!S_ISLNK(st.st_mode)) {
			op_cleanup_fd(at);
			*at = op_take_fd(&next);
		} else if (!is_trusted(st.st_uid)) {
			return op_error_context(distrust(name, "is a link made by another user"),
						"%s", path);
		} else if (++*links > MOST_LINKS ||
			   readlinkat(next, "", target, sizeof(target) - 1) < 0) {
			return op_error_new("cannot follow the links in %s", path);
		} else {
			op_try(walk(at, target, create, links));
		}
	}
	return NULL;
}

struct op_error *op_session_dir_open(const char *path, bool create, int *ret)
{
	op_auto(fd) int at = -1;
	unsigned links = 0;

	op_try(walk(&at, path, create, &links));

	op_auto(fd) int fd = openat(at, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return op_error_errno("cannot open the directory %s", path);
	op_try(check_directory(fd, path));
	*ret = op_take_fd(&fd);
	return NULL;
}

/* Whether the file's two names are those of a record that has been synced. */
static bool is_own_link(int dir, const struct stat *file)
{
	struct stat record, synced;

	return file->st_nlink == 2 && !fstatat(dir, OP_RECORD_FILE, &record, AT_SYMLINK_NOFOLLOW) &&
	       !fstatat(dir, OP_SYNCED_RECORD_FILE, &synced, AT_SYMLINK_NOFOLLOW) &&
	       record.st_ino == file->st_ino && synced.st_ino == file->st_ino;
}

/* Gives `acl` to the directory and all in it; files get it less the right to execute. */
static bool apply_acl(int dir, acl_t acl)
{
	op_auto(free) char *path = op_format("/proc/self/fd/%d", dir);
	op_auto(strings) struct op_strings names = { 0 };
	op_auto(error) struct op_error *unlisted = op_list_directory(dir, &names);

	if (unlisted || acl_set_fd(dir, acl) < 0 || acl_set_file(path, ACL_TYPE_DEFAULT, acl) < 0)
		return false;
	op_vector_each(name, &names) {
		op_auto(fd) int fd =
			openat(dir, *name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		struct stat st;

		if (fd < 0 || fstat(fd, &st) < 0)
			continue;
		if (S_ISDIR(st.st_mode) && !apply_acl(fd, acl))
			return false;
		/* A file with other links may be one that somebody wants to be let into. */
		if (S_ISREG(st.st_mode) && (st.st_nlink == 1 || is_own_link(dir, &st)) &&
		    (acl_set_fd(fd, acl) < 0 || fchmod(fd, OP_SESSION_FILE_MODE) < 0))
			return false;
	}
	return true;
}

static struct op_error *set_acl(int current, const char *text)
{
	op_auto(acl) acl_t wanted = acl_from_text(text);
	op_auto(acl) acl_t present = acl_get_fd(current);

	if (wanted && ((present && !acl_cmp(wanted, present)) || apply_acl(current, wanted)))
		return NULL;
	if (errno != ENOTSUP)
		return op_error_errno("cannot set who may read the session");
	if (strstr(text, ":r-x,"))
		op_warn("only its owner can read this session: its file system has no ACLs");
	if (fchmod(current, 0700) < 0)
		return op_error_errno("cannot make the session private");
	return NULL;
}

struct op_error *op_session_admit(int current, uid_t reader)
{
	op_auto(acl) acl_t acl = acl_get_fd(current);
	op_auto(acl) char *text = acl ? acl_to_any_text(acl, NULL, ',', TEXT_NUMERIC_IDS) : NULL;
	op_auto(free) char *entry = op_format("user:%u:r-x,", reader);

	if (reader == NOBODY || (text && strstr(text, entry)))
		return NULL;

	op_auto(free) char *wider = op_format("%s%s", entry, text ?: "u::rwx,g::---,o::---,m::r-x");

	return set_acl(current, wider);
}

static struct op_error *open_own(int dir, const char *name, mode_t mode, int *ret)
{
	op_auto(fd) int fd = op_open_beneath(dir, name, mode);

	if (fd < 0)
		return op_error_errno("cannot make or open the session's directory %s", name);
	op_try(check_directory(fd, name));
	*ret = op_take_fd(&fd);
	return NULL;
}

struct op_error *op_session_open_current(int session_dir, uid_t reader, int *ret)
{
	op_auto(buffer) struct op_buffer acl = { 0 };
	op_auto(fd) int samples = -1;
	op_auto(fd) int current = -1;
	const struct group *group = geteuid() ? NULL : getgrnam(READERS_GROUP);

	if (group)
		op_buffer_printf(&acl, "g:%u:r-x,", group->gr_gid);
	if (reader != NOBODY)
		op_buffer_printf(&acl, "u:%u:r-x,", reader);
	op_buffer_puts(&acl, "u::rwx,g::---,o::---,m::r-x");

	op_try(open_own(session_dir, OP_SAMPLES_DIR, 0755, &samples));
	op_try(open_own(samples, OP_CURRENT_SESSION, 0700, &current));
	op_try(set_acl(current, acl.data));
	*ret = op_take_fd(&current);
	return NULL;
}
