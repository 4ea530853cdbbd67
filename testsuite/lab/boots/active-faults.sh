# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# One active guest is killed, paused and rebooted, and then lies, while another just works.
# lab-counted: 1
# lab-cpus: 1

good=$(lab-guest -n good linux pvh)
bad=$(lab-guest -n bad linux pv)
lab-wait good
lab-wait bad

report() { opreport "$@" 2>/dev/null; }
# work NAME SECONDS: a command for a guest, whose samples are told apart by the program's name.
work() { echo "cp /bin/spin /tmp/$1 && /tmp/$1 0 $2"; }
# counted NAME DOMAIN PROGRAM SAMPLES
counted() { near "$1" "$4" "$(($4 / 5))" "$(samples " $3\$" "$(report "domain:$2")")"; }
# shellcheck disable=SC2016 # for whichever shell runs it
kill_daemon='kill -9 $(cat /var/lib/oprofile/lock)'

lab-in good 'opcontrol --start-daemon' >/dev/null &
lab-in bad 'opcontrol --start-daemon' >/dev/null
wait
limit=/sys/module/xen_gntalloc/parameters/limit
echo 17 >$limit
run opcontrol --start --active-domains=all
matches "a guest for which no pages are left is named, with the remedy" "cannot be profiled.*$limit" "$err"
opcontrol --shutdown >/dev/null
sleep 1
# At this rate the default of 1024 serves 113 guests.
echo 18 >$limit
succeeds "with 9 pages for each, one command starts dom0 and its waiting guests" opcontrol --start --active-domains=all
lacks "none of which is late or absent" 'domain [0-9]' "$err"

lab-in bad "$(work first 0.5)"
opcontrol --dump
lab-in bad "$kill_daemon; opcontrol --start && $(work second 0.5)" >/dev/null 2>&1
opcontrol --dump
counted "X5: what a killed guest daemon sent is counted once" bad first 500
counted "X5: its successor joins" bad second 500
run opreport domain:bad
matches "X5: reports say that it was cut off" "domain $bad \(bad\) was cut off" "$err"

echo 1024 >$limit
eval "$kill_daemon"
succeeds "dom0's daemon starts again after a kill" opcontrol --start
lab-in bad "$(work third 0.5)"
opcontrol --dump
counted "its guests join again" bad third 500
counted "and send nothing twice" bad second 500

lab-in bad "$(work stale 0.3)"
xl pause bad
succeeds "a reset does not wait for ever for a paused guest" opcontrol --reset
matches "and names it" "domain $bad \(bad\) is late" "$err"
lacks "alone" "\(good\)" "$err"
xl unpause bad
opcontrol --dump
lab-in bad "$(work fresh 0.5)"
opcontrol --dump
run opreport domain:bad
lacks "its samples from before the reset never arrive" ' stale$' "$out"
lacks "and it is no longer called late" 'is late' "$err"
counted "its later ones do" bad fresh 500

lab-in bad 'reboot -f' >/dev/null 2>&1
until again=$(xl domid bad 2>/dev/null) && [ "$again" != "$bad" ]; do sleep 1; done
lab-wait bad
lab-in bad "opcontrol --start && $(work reborn 0.5); opcontrol --shutdown" >/dev/null 2>&1
opcontrol --dump
counted "a rebooted guest joins under its new id, and sends all before its daemon ends" "$again" reborn 500
counted "X12: its earlier boot keeps its samples" "$bad" fresh 500
lacks "X12: and is no zombie" null "$(xl list)"

matches "X8: a huge length is refused" 'refused: .*passes the limit' "$(lab-in bad 'liar huge-length')"
matches "X8: so is an endless name" 'refused: .*malformed image' "$(lab-in bad 'liar endless-name')"
matches "X8: and an absurd count" 'refused: .*more samples' "$(lab-in bad 'liar boast')"
opcontrol --reset
lab-in bad 'liar odd-names'
opcontrol --dump
run opreport -l "domain:$again"
equal "X8: samples under odd names are all counted" 50 "$(samples . "$out")"
equal "X8: no path leads out of the guest's directory" "" \
	"$(find /tmp /var/lib/oprofile -name 'escaped*' | grep -v "/current/domain$again/")"
lacks "X8: {dep} in a name does not forge a kernel's samples" "domain$again-kernel" "$(report)"
lacks "X8: a guest's path is not looked up in dom0" 'hot_|work|main$' "$out"
lacks "X8: no escape reaches the terminal" "$(printf '\033|\007')" \
	"$out $err $(opcontrol --status 2>&1) $(cat /var/lib/oprofile/samples/oprofiled.log)"
lacks "X8: and no row is forged" '^999 ' "$out"

# shellcheck disable=SC2016 # for the guest's shell
lab-in bad 'liar silence >/dev/null 2>&1 & echo $! >/tmp/liar; sleep 2'
succeeds "X8: a silent guest does not hang a dump" opcontrol --dump
matches "X8: and is named" "domain $again \(bad\) is late" "$err"

daemon=$(cat /var/lib/oprofile/lock)
memory_kb() { awk '/^RssAnon/ { print $2 }' "/proc/$daemon/status"; }
before_kb=$(memory_kb)
# shellcheck disable=SC2016 # for the guest's shell
lab-in bad 'kill $(cat /tmp/liar); liar flood >/dev/null 2>&1 &'
lab-in good "$(work undisturbed 2)"
run opcontrol --dump
lacks "X8: a flood makes no other guest late" '\(good\)' "$err"
counted "X8: and costs it no samples" "$good" undisturbed 2000
between "X8: the flood did arrive" 100 1000000 "$(samples . "$(report "domain:$again")")"
between "X8: but dom0's memory stays within the guest's limit, in MiB" 0 100 \
	"$((($(memory_kb) - before_kb) / 1024))"
succeeds "dom0 shuts down in the flood" opcontrol --shutdown
finish
