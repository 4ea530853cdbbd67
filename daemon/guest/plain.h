/* Places a look from its registers alone: in the guest's --passive-images file, if it has one. */
#pragma once

#include "daemon/store/store.h"
#include "daemon/xen/look.h"

struct opd_plain;

/* `path` may be NULL, and is read at the first need.  Notes about the domain start with `prefix`.
 */
struct opd_plain *opd_plain_create(struct opd_domain *domain, const char *prefix, const char *path);
void opd_plain_destroy(struct opd_plain *plain);

/*
 * The frame's image is good until `plain` is destroyed.  Registers cannot prove that a guest runs
 * one build of Linux and not another, so such an image is used only if `trust_linux` is set.
 */
struct opd_frame opd_plain_place(struct opd_plain *plain, const struct opd_look *look,
				 bool trust_linux);

/* Uses the image no more: the guest runs something else. */
void opd_plain_set_aside(struct opd_plain *plain);
