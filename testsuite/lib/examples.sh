# shellcheck shell=sh
# Runs the commands that the manual shows, on the host and in the lab.

# examples PAGE: the commands in a guide's code blocks and "Run" tables, or a manual page's EXAMPLES.
examples() {
	awk '
		function offer(line) {
			sub(/^[ $]*/, "", line)
			sub(/ +#.*/, "", line)
			if (line ~ /^(sudo )?(op[a-z-]+|ocount|xmllint|sleep|make)( |$)/)
				print line
		}
		/^\.SH/ { in_examples = $2 == "EXAMPLES" }
		/^\.(EX|nf)/ { in_block = in_examples; next }
		/^\.(EE|fi)/ { in_block = 0 }
		/^```/ { in_block = !in_block; next }
		in_block { gsub(/\\-/, "-"); offer($0); next }
		/^    / { offer($0) }
		!/^\|/ { in_table = 0 }
		/\| Run \|$/ { in_table = 1 }
		in_table { count = split($0, part, "`"); for (i = 2; i < count; i += 2) offer(part[i]) }
	' "$1"
}

# An example with this needs Xen.
# shellcheck disable=SC2034 # for the scripts that load this
XEN_OPTION='opcontrol.* --(passive|active)-'

# try_examples NAME <COMMANDS: each must succeed.  The caller supplies what they take for granted.
try_examples() {
	tried=0 wrong=
	while read -r example; do
		tried=$((tried + 1))
		(set -e && eval "$example") </dev/null >/dev/null 2>"$TMPDIR/said" ||
			wrong="$wrong$example: $(tail -n 2 "$TMPDIR/said")
"
	done
	[ $tried = 0 ] || equal "the $tried examples of $1 work" "" "$wrong"
}
