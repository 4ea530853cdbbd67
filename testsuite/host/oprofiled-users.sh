# shellcheck shell=bash disable=SC2154
# Other local users cannot read a session, drive the daemon or steer root's writes.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs
sudoer=1234 other=1235

SUDO_UID=$sudoer opcontrol --start -e $EXACT >/dev/null
faults 100
succeeds "the user behind sudo may dump" as $sudoer opcontrol --dump
succeeds "and report" as $sudoer opreport -l "$TMPDIR/bin/faults"
equal "on all of it" 100 "$(samples touch_pages "$out")"
succeeds "and read the log" as $sudoer grep -q started $STATE/samples/oprofiled.log
refuses "but do nothing else" "Normal users are limited" as $sudoer opcontrol --reset
refuses "even with a client of their own" "Normal users are limited" \
	as $sudoer /usr/bin/python3 -c '
import socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect("/var/lib/oprofile/opd_socket")
daemon.sendall(b"oprofiled-control-1\tshutdown\t4294967295\t\n")
daemon.shutdown(socket.SHUT_WR)
sys.exit(daemon.makefile().read())'

refuses "another user cannot dump" "Permission denied" as $other opcontrol --dump
refuses "nor by claiming to come through sudo" "Permission denied" as $other env SUDO_UID=$sudoer opcontrol --dump
refuses "nor report" "[Pp]ermission" as $other opreport
equal "nor read any file but the three public ones" "abi complete_dump lock" \
	"$(as $other find $STATE -type f -readable -printf '%f\n' 2>/dev/null | sort | xargs)"
matches "the daemon is unmoved" "^Daemon running" "$(opcontrol --status)"
SUDO_UID=$other opcontrol --save=theirs >/dev/null
succeeds "a later command through sudo admits its user too" as $other opreport session:theirs
start_afresh

mkdir -m 1777 tmp
mkdir victim
echo precious >victim/file
as $other mkdir tmp/theirs
as $other ln -s "$PWD/victim" tmp/link
for directory in tmp/theirs tmp/link tmp; do
	refuses "root does not record into $directory" "$directory" opcontrol --start --session-dir=$directory
	refuses "nor does operf" "$directory" operf --session-dir=$directory true
done
refuses "nor does it take its setup from there" theirs env OPROFILE_SETUP_DIR=tmp/theirs opcontrol --status
succeeds "a new directory under /tmp is fine" opcontrol --start-daemon --session-dir=tmp/new
start_afresh

for name in lock .lock.new abi complete_dump opd_socket samples/oprofiled.log; do
	for plant in "ln -s $PWD/victim/file" mkfifo; do
		rm -rf planted && mkdir -p planted/samples
		$plant planted/$name
		run timeout 60 opcontrol --start-daemon --session-dir=planted
		[[ $status == 0 || ($status == 1 && $err == *"${name#*/}"*) ]] || faults+="$plant $name: $status $err"$'\n'
		start_afresh
	done
done
equal "a link or a FIFO in the session directory is replaced, or refused by name" "" "${faults-}"
equal "and nothing is written elsewhere" "file precious" "$(echo victim/* | xargs -n 1 basename) $(cat victim/file)"
finish
