#include "daemon/legacy/places.h"

struct opd_frame opd_legacy_range_place(const struct opd_legacy_range *range, uint64_t pc)
{
	bool inside = range->start <= pc && pc < range->end;

	return (struct opd_frame){ inside ? range->image : NULL, pc - range->start, 0 };
}

void opd_legacy_places_set_xen(struct opd_legacy_places *places, const struct op_image_info *xen)
{
	if (xen)
		places->xen = (struct opd_legacy_range){ opd_domain_image(places->domain, xen),
							 xen->start, xen->end };
}

void opd_legacy_places_deinit(struct opd_legacy_places *places)
{
	opd_image_put(places->kernel.image);
	opd_image_put(places->xen.image);
	opd_image_put(places->other_kernel);
	opd_image_put(places->other_xen);
}

/* As under Xenoprof, what lies outside a range is still counted from that range's start. */
static struct opd_frame frame_outside(struct opd_legacy_places *places, enum op_image_role role,
				      const char *name, uint64_t start, uint64_t pc)
{
	struct opd_image **image = role == OP_IMAGE_XEN ? &places->other_xen :
							  &places->other_kernel;

	if (!*image)
		*image = opd_domain_image(
			places->domain,
			&(struct op_image_info){ .role = role, .name = name, .start = start });
	return (struct opd_frame){ *image, pc - start, 0 };
}

static struct opd_frame place_xen(struct opd_legacy_places *places, uint64_t pc)
{
	struct opd_frame frame = opd_legacy_range_place(&places->xen, pc);

	return frame.image ?
		       frame :
		       frame_outside(places, OP_IMAGE_XEN, "xen-unknown", places->xen.start, pc);
}

struct opd_frame opd_legacy_place_local(struct opd_legacy_places *places,
					struct opd_legacy_system *system, enum opd_legacy_mode mode,
					uint64_t pc)
{
	if (mode == OPD_LEGACY_XEN || opd_legacy_range_place(&places->xen, pc).image)
		return place_xen(places, pc);
	if (opd_domain_setup(places->domain)->no_vmlinux)
		return frame_outside(places, OP_IMAGE_UNKNOWN_KERNEL, "no-vmlinux", 0, pc);

	struct opd_frame frame = system->place_kernel(system, pc);

	if (frame.image || !system->xenoprof)
		return frame;
	return frame_outside(places, OP_IMAGE_UNKNOWN_KERNEL, "vmlinux-unknown",
			     system->kernel_start, pc);
}

/* The mode decides first, since an HVM guest's addresses can overlap Xen's. */
struct opd_frame opd_legacy_place_passive(struct opd_legacy_places *places,
					  enum opd_legacy_mode mode, uint64_t pc)
{
	if (mode == OPD_LEGACY_XEN)
		return place_xen(places, pc);
	if (mode == OPD_LEGACY_USER || !places->kernel.image)
		return (struct opd_frame){
			opd_domain_unknown(places->domain, mode != OPD_LEGACY_USER), pc, 0
		};

	struct opd_frame frame = opd_legacy_range_place(&places->kernel, pc);

	return frame.image ?
		       frame :
		       frame_outside(places, OP_IMAGE_MODULE, "modules", places->kernel.start, pc);
}
