# shellcheck shell=bash disable=SC2317 # eventually calls these functions
# optop, for scripts and in a real terminal.
# shellcheck source=testsuite/reports/common.sh
. "$SRCDIR/testsuite/reports/common.sh"
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"

terminal() { LC_ALL=C.UTF-8 tmux -S "$TMPDIR/tmux" "$@"; }
screen() { terminal capture-pane -p; }
has() { screen | grep -Eq -- "$1"; }
hidden() { ! has "$1"; }
# after KEYS NAME PATTERN [CHECK]: types the keys, and waits for a line of the screen.
after() {
	# shellcheck disable=SC2086 # several keys
	[ -z "$1" ] || terminal send-keys $1
	if eventually "${4:-has}" "$3"; then pass "$2"; else fail "$2" "${4:-has} /$3/:" "$(screen)"; fi
}
first_row() { screen | sed -n 4p | grep -Eq -- "$1"; }
open_terminal() {
	terminal new-session -d -x 80 -y 24 "$*; echo \"ended with \$?\"; stty -a | grep -o ' echo '; read -r _"
}

# Ten seconds of a host whose every figure is known.  An idle daemon then holds the session.
for tenth in {0..99}; do
	cat <<-EOF
		at $((tenth / 10)).$((tenth % 10))
		domain 0 - local
		process 5 /bin/backup
		stack 5 umain ucopy
		domain 2 web passive
		add cpu 80000000
		add waiting 10000000
		look 10
		process 10 /bin/nginx
		thread 11 worker
		stack 40 umain userve uparse
		stack 20 umain ureload uparse
		process 20 /bin/$(printf 'caf\303\251\033[2J')
		stack 20 umain ubrew
		wait disk 50000 umain usave kfsync
		domain 3 other unprofiled
		add cpu 30000000
	EOF
done | cat - <(echo at 10) | START=$((EPOCHSECONDS - 20)) write_session $STATE stacks
opcontrol --start-daemon >/dev/null

run optop -b -n 2 -d 0.2 --session-dir=$STATE
out=$(tr -s ' ' <<<"$out")
equal "a batch has so many moments" 2 "$(grep -c '^optop - the 1.0 s up to .*STOPPED' <<<"$out")"
matches "it lists domains with CPU and waiting" '^80.0 10.0 0 0 busy web nginx parse$' "$out"
matches "also one that is not profiled" '^30.0 .* other - -$' "$out"
matches "and processes, with a margin" '^60.0 [0-9.]+ 60.0 0.0 0.0 web nginx$' "$out"
matches "and the leading functions" '^ ?60.0 [0-9.]+ 60.0 web nginx parse$' "$out"
matches "and waits" '^ ?0.500 .* disk web .* save;fsync$' "$out"
lacks "names stay text" $'\033' "$out"

open_terminal optop --session-dir=$STATE
after "" "a terminal starts with the busiest domain" '80.0 +10.0 .*busy +web +nginx +parse' first_row
after Enter "Enter opens its processes" '60.0 .* nginx' first_row
after "" "with its waits below" '1.500 .* disk .*save;fsync'
after "" "and odd names as text" 'café\\x1[bB]\[2J'
after H "H shows threads" 'nginx +worker'
after "H Enter" "a process opens its functions" '60.0 .* 60.0 +nginx +parse' first_row
after "" "and only its own" brew hidden
after Enter "a function opens its callers" '40.0 .* 66.7 +nginx +serve' first_row
after "Down Enter" "and a caller its own" 'callers of web > nginx > reload'
after "Left Left Left" "Left goes back" '^processes of web'
after f "f shows all functions of the domain" brew
after "/ b r Enter" "/ leaves the rows with some text" 'brew' first_row
after "= <" "< sorts by another column" 'brew' first_row
after R "and R in reverse" 'serve' first_row
after "d 5 Enter" "d sets the delay" 'the 5.0 s up to'
after "d x Enter" "and refuses what is none" 'delay is from'
after h "h explains the keys" 'go back; also Backspace'
after "Space P" "any key leaves that" 'parse' first_row
terminal resize-window -x 30 -y 6
after "" "a small window cuts the lines" '^optop - the 5.0 s up to .{5}\+$'
terminal resize-window -x 2 -y 1 \; resize-window -x 120 -y 40
after "" "and a large one has them whole again" 'of it lost; STOPPED$'
after q "q quits" 'ended with 0'
after "" "and leaves the terminal as it was" '^ echo'
terminal kill-server
start_afresh

# More functions than a screen has rows.  walk calls itself; and of two functions called twin, one only calls.
for tenth in {0..99}; do
	echo "at $((tenth / 10)).$((tenth % 10))"
	for domain in "2 web 1" "3 db 2"; do
		read -r id name times <<<"$domain"
		cat <<-EOF
			domain $id $name passive
			process 10 /bin/server
			stack $((9 * times)) umain uwalk uwalk
			stack $((8 * times)) umain uwalk - uwalk uvisit
			stack $times umain uwalk uvisit ufill1
			image user /bin/twins
			samples $((7 * times)) 0x100 twin
			samples 0 0x200 twin
			caller
			samples $((6 * times)) 0x300 helper
			process 20 /bin/cron
			stack $((5 * times)) umain uwalk
		EOF
		printf 'stack 1 umain ufill%s\n' {2..90}
	done
done | cat - <(echo at 10) | START=$((EPOCHSECONDS - 20)) write_session $STATE stacks
opcontrol --start-daemon >/dev/null

run optop -b -n 2 -d 0.2 --session-dir=$STATE
totals() { awk -v name="$1" 'NF == 6 && $NF == name { print $4, $5, $1, $3 }' <<<"$out" | sort | uniq -c | xargs; }
equal "a total counts each stack once, in its own domain and image" \
	"2 db cron 10.0 10.0 2 db server 18.0 36.0 2 web cron 5.0 5.0 2 web server 9.0 18.0" "$(totals walk)"
equal "and has the calls of a namesake that has no samples" "2 db twins 14.0 26.0 2 web twins 7.0 13.0" "$(totals twin)"

open_terminal optop --session-dir=$STATE
after "" "it starts with the domains" 'busy +db' first_row
after f "the screen has those totals" '18.0 +[0-9.]+ +36.0 +db +server +walk' first_row
after "PageDown PageDown PageDown PageDown" "and more rows as they are reached" 'web +cron +fill6'
after End "the last are functions that only call" '0.0 +- +18.0 +web +server +main'
after Home "and the first are as before" '18.0 +[0-9.]+ +36.0 +db +server +walk' first_row
after "Left Down Enter Enter" "a process has only its own totals" '5.0 +[0-9.]+ +5.0 +cron +walk' first_row
after "Left Down Enter" "also one of few functions" '9.0 +[0-9.]+ +18.0 +server +walk' first_row
after Enter "the callers are those of the innermost call" '9.0 +[0-9.]+ +50.0 +server +walk' first_row
after "" "which may be unknown" '8.0 +[0-9.]+ +44.4 .*\[cut\]'
after q "and it ends well" 'ended with 0'
terminal kill-server
start_afresh

spinning() { awk 'NF == 6 && $NF == "hot_a" && $(NF - 1) == "spin" { seen++ } END { print seen + 0 }' <<<"$out"; }
spin 0 60 &
spinner=$!
opcontrol --start --image="$(realpath "$(command -v spin)")" >/dev/null
run optop -b -n 2 -d 1
equal "it follows a daemon that is sampling" 2 "$(spinning)"
equal "and records nothing itself" "" "$(compgen -G "$TMPDIR/optop-*")"
killed=$(daemon_pid)
kill -KILL "$killed"
eventually ended "$killed"
opcontrol --start-daemon >/dev/null
run optop -b -n 1 --session-dir=$STATE
matches "what a killed daemon left does not pass for live" '^optop - .*STOPPED' "$out"
opcontrol --shutdown >/dev/null

before=$(taken)
run optop -b -n 1
equal "with no daemon it records by itself" "0 1" "$status $(spinning)"
equal "and leaves nothing behind" "$before " "$(taken) $(compgen -G "$TMPDIR/optop-*")"
open_terminal optop -d 1
after "" "on a machine without guests it starts with the processes" '^processes of '
after "f / h o t _ a Enter" "its own recording has functions" 'spin +hot_a' first_row
after Enter "and their callers" ' 100.0 +spin +work' first_row
kill -TERM "$(pgrep -x optop -P "$(terminal display -p '#{pane_pid}')")"
after "" "a signal ends it" 'ended with 0'
equal "and its recording" "" "$(compgen -G "$TMPDIR/optop-*")"
terminal kill-server
kill $spinner

refuses "it needs a terminal or --batch" 'give --batch' optop
refuses "a bad delay is refused" 'from 0.1 to 3600' optop -b -d soon
refuses "and a directory in which nothing records" 'nothing is recording' optop -b --session-dir=$STATE
refuses "and guests where there is no Xen" 'Xen' optop -b --passive-domains=web
finish
