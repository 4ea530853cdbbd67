/* Places addresses in kernels, modules and Xen, for the local domain and for passive ones. */
#pragma once

#include "daemon/legacy/decoder.h"
#include "daemon/legacy/system.h"

/* Addresses from `start` up to `end`, and the image that they are.  No image is no range. */
struct opd_legacy_range {
	struct opd_image *image; /* a reference */
	uint64_t start, end;
};

/* The frame has no image if the address is outside the range. */
struct opd_frame opd_legacy_range_place(const struct opd_legacy_range *range, uint64_t pc);

/* All zeros but for `domain` is a domain with no images given. */
struct opd_legacy_places {
	struct opd_domain *domain;
	struct opd_legacy_range kernel, xen; /* the system places the local kernel */
	/* For what lies outside those, made at the first need. */
	struct opd_image *other_kernel, *other_xen;
};

void opd_legacy_places_set_xen(struct opd_legacy_places *places, const struct op_image_info *xen);
void opd_legacy_places_deinit(struct opd_legacy_places *places);

/* For kernel and Xen mode.  The frame has no image if the address is lost. */
struct opd_frame opd_legacy_place_local(struct opd_legacy_places *places,
					struct opd_legacy_system *system, enum opd_legacy_mode mode,
					uint64_t pc);
/* For any mode. */
struct opd_frame opd_legacy_place_passive(struct opd_legacy_places *places,
					  enum opd_legacy_mode mode, uint64_t pc);
