#!/bin/bash
# Cuts an interval from the running profile, posts it to Pyroscope if asked, and keeps the
# intervals under a disk cap.  See opinterval(1).
set -u -o pipefail
shopt -s nullglob
export LC_ALL=C
PATH=$(dirname "$(readlink -f "$0")"):$PATH

# Posting stops after this many seconds, so that a backlog never holds up the next cut.
readonly POSTING_TIME=25

status=0
warn() { echo "opinterval: $*" >&2; }
fail() {
	warn "$@"
	status=1
}
die() {
	warn "$@"
	exit 1
}

read_settings() {
	local size=${OPROFILE_MAX_SIZE:-1G}
	size=${size^^}
	[[ $size =~ ^[[:space:]]*([0-9]{1,6})[[:space:]]*([KMGT])(I?B)?[[:space:]]*$ ]] ||
		die "OPROFILE_MAX_SIZE is \"$OPROFILE_MAX_SIZE\"; write a whole number and a unit, such as 500M or 2G"
	cap_kib=$(($(numfmt --from=iec "${BASH_REMATCH[1]}${BASH_REMATCH[2]}") / 1024))
	((cap_kib)) || die "OPROFILE_MAX_SIZE is 0, which would keep nothing"
	url=${PYROSCOPE_URL:-}
	[[ -z $url || $url =~ ^https?://[^[:space:]?#]+$ ]] ||
		die "PYROSCOPE_URL should be the server's address, such as http://pyroscope.example:4040"
	service=${PYROSCOPE_SERVICE:-oprofile}
	[[ $service =~ ^[A-Za-z0-9_.-]+$ ]] ||
		die "PYROSCOPE_SERVICE may hold only letters, digits, dots, dashes and underscores"
}

# Oldest first.  The serial number orders them, since the clock may be set back.
list_intervals() {
	intervals=(interval-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-*Z)
}

cut_interval() {
	local last=0
	list_intervals
	((${#intervals[@]} == 0)) || last=${intervals[-1]:9:8}
	opcontrol --save="$(printf 'interval-%08d-%s' $((10#$last + 1)) "$(date -u +%Y%m%dT%H%M%SZ)")" \
		>/dev/null || status=1
	list_intervals
}

# Prints the query's times, in seconds, from the session's own record.
query_times() {
	awk -F '\t' '$1 == "recording" { printf "from=%.0f&until=%.0f", $4 / 1e9, $5 / 1e9; exit }' "$1/record"
}

# Prints the HTTP status, and leaves the server's answer in $scratch/answer.
post_profile() {
	curl -q --silent --show-error --globoff --max-time "$POSTING_TIME" \
		${PYROSCOPE_CURL_CONFIG:+--config "$PYROSCOPE_CURL_CONFIG"} \
		--header 'Content-Type: application/octet-stream' --data-binary "@$scratch/profile" \
		--output "$scratch/answer" --write-out '%{http_code}' \
		"${url%/}/ingest?name=$service&format=pprof&spyName=oprofile&$(query_times "$1")"
}

# Fails if the server should be left alone until the next run.
post_interval() {
	local code answer
	if [[ -z $(find "$1" -maxdepth 2 \( -name '{root}' -o -name '{kern}' \) -print -quit) ]]; then
		echo "no samples" >"$1/.posted"
		return
	fi
	if ! opreport --session-dir="$session_dir" --format=pprof -o "$scratch/profile" "session:$1"; then
		fail "$1 could not be converted"
		return
	fi
	: >"$scratch/answer"
	code=$(post_profile "$1")
	answer="HTTP $code $(head -c 300 "$scratch/answer" | tr -cd '[:print:]')"
	case $code in
	2??) ;;
	# The profile itself is at fault, as by its age or size, and will be next time too.
	400 | 413 | 422) fail "Pyroscope refused $1, which is not sent again: $answer" ;;
	*)
		fail "$1 was not sent, and will be tried again: $answer"
		return 1
		;;
	esac
	echo "$answer" >"$1/.posted"
}

# Newest first: Pyroscope refuses old profiles, and one that always fails holds up no later one.
post_intervals() {
	local i
	scratch=$(mktemp -d) || {
		status=1
		return
	}
	trap 'rm -rf "$scratch"' EXIT
	SECONDS=0
	for ((i = ${#intervals[@]} - 1; i >= 0 && SECONDS < POSTING_TIME; i--)); do
		[[ -e ${intervals[i]}/.posted ]] || post_interval "${intervals[i]}" || break
	done
}

# Sets $kib.  A saved interval never grows, so it is measured once.
measure() {
	if ! read -r kib 2>/dev/null <"$1/.size"; then
		kib=$(du -sk "$1" | cut -f 1)
		kib=$((kib + 8)) # for the two marks
		echo "$kib" >"$1/.size"
	fi
	[[ $kib =~ ^[0-9]+$ ]] || kib=0
}

enforce_cap() {
	local i total=0
	rm -rf .expired
	for ((i = ${#intervals[@]} - 1; i >= 0; i--)); do
		measure "${intervals[i]}"
		(((total += kib) > cap_kib)) || continue
		((i < ${#intervals[@]} - 1)) || fail "${intervals[i]} alone passes OPROFILE_MAX_SIZE; raise it"
		[[ -z $url || -e ${intervals[i]}/.posted ]] || fail "${intervals[i]} is deleted unsent"
		# No report may find half an interval.
		{ mv -T "${intervals[i]}" .expired && rm -rf .expired; } || status=1
	done
}

case ${1-} in
"") ;;
-v | --version)
	opcontrol --version | sed 's/^opcontrol/opinterval/'
	exit
	;;
*)
	echo "usage: opinterval" >&2
	echo "Saves the running profile as an interval.  Its settings are the variables" >&2
	echo "OPROFILE_MAX_SIZE, PYROSCOPE_URL, PYROSCOPE_SERVICE and PYROSCOPE_CURL_CONFIG." >&2
	[[ $1 == --help ]]
	exit
	;;
esac

read_settings
state=$(opcontrol --status) || exit
session_dir=$(sed -n 's/^Session-dir: //p' <<<"$state")
cd "$session_dir/samples" 2>/dev/null || die "nothing is being profiled; run opcontrol --start"
[[ -O . ]] || die "$session_dir/samples belongs to another user"
umask 077
exec 9>>.intervals.lock && flock 9 || exit
if [[ $state == "Daemon running"* ]]; then
	cut_interval
else
	fail "the profiler is not running, so no interval was cut; run opcontrol --start"
	list_intervals
fi
[[ -z $url ]] || post_intervals
enforce_cap
exit "$status"
