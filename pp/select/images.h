/* From the names in a domain's files to the selection's images. */
#pragma once

#include "pp/select/selection.h"

/*
 * The image with that number in the domain's `images`, or NULL.  The first call reads that file,
 * so read whatever refers to it before.
 */
struct pp_image *pp_domain_image(struct pp_selection *selection, struct pp_domain *domain,
				 size_t number);
/* The image that a part of the sample directory `path` names. */
OP_NONNULL struct pp_image *pp_domain_image_named(struct pp_selection *selection,
						  struct pp_domain *domain,
						  const struct op_name_part *part,
						  const char *path);

/* The N of an image that Xenoprof named domainN-..., with what follows the dash; else 0. */
unsigned pp_xenoprof_domain(const struct pp_image *image, const char **rest);
enum pp_part pp_image_part(const struct pp_image *image, bool is_kernel);
/* The application domainN-PART of a guest. */
OP_NONNULL struct pp_image *pp_domain_label(struct pp_selection *selection,
					    struct pp_domain *domain, enum pp_part part);

/* Whether the specification's globs let an image pass under an application or, if given, a label.
 */
bool pp_selection_admits(struct pp_selection *selection, struct pp_image *app,
			 struct pp_image *image, struct pp_image *label);

/*
 * Loads the symbols of each image that is `wanted`, in parallel, and warns of those that have
 * none.  Read the samples first: a daemon writes symbols before the samples that need them.
 */
void pp_images_load(struct pp_selection *selection);
