#!/bin/sh
# embed.sh DIRECTORY TYPE...: prints the tables of those CPU types as C, for the library.
set -eu
cd "$1"
shift
echo '#include "libop/event/table.h"'
echo 'const struct op_table_file op_table_files[] = {'
for type; do
	for file in "$type/events" "$type/unit_masks"; do
		printf '{ "%s",\n' "$file"
		sed 's/["\\]/\\&/g; s/.*/"&\\n"/' "$file"
		echo '},'
	done
done
echo '{ NULL, NULL } };'
