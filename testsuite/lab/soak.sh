# shellcheck shell=sh
# Ten minutes with 32 guests, of which the oldest is replaced again and again.  Too long for `check`:
#   testsuite/lab/run-boot build testsuite/lab/soak.sh
# lab-timeout: 2400
# lab-mb: 3072
# lab-dom0-mb: 1024
guests=32 seconds=600
session=/var/lib/oprofile/samples/current

uptime_s() { cut -d. -f1 /proc/uptime; }
# kib: the private memory of the daemon and all its helpers.
kib() {
	for pid in $(pidof oprofiled opd-xen-sampler opd-xen-lister opd-inspector); do cat "/proc/$pid/status"; done 2>/dev/null |
		awk '$1 == "RssAnon:" { sum += $2 } END { print sum }'
}
descriptors() { find "/proc/$(cat /var/lib/oprofile/lock)/fd" -mindepth 1 | wc -l; }

add() {
	[ $(($1 % 2)) = 0 ] && type=pv || type=pvh
	lab-guest "guest$1" tiny "$type" idle=99 "cpus='1'" >/dev/null
}

# Keeps the toolstack's figure for its CPU time.
remove() {
	xl pause "guest$1"
	xl list "guest$1" | awk 'NR == 2 { print $6 }' >>xl-seconds
	xl destroy "guest$1"
}

# Memory grows with distinct stacks, up to a cap, and deep ones in dom0 would hide a leak.
opcontrol --start --passive-domains=all --callgraph=1 --unwind=fp --passive-overhead=3 >/dev/null
for number in $(seq $guests); do add "$number"; done
oldest=1 began=$(uptime_s)
for tenth in $(seq 10); do
	while [ "$(uptime_s)" -lt $((began + seconds * tenth / 10)) ]; do
		remove $oldest
		add $((oldest + guests))
		oldest=$((oldest + 1))
		sleep 2
	done
	echo "$(kib) KiB, $(descriptors) descriptors, $(wc -c <$session/stacks) bytes of dom0's stacks" | tee -a memory
done
for number in $(seq $oldest $((oldest + guests - 1))); do remove "$number"; done
succeeds "no guest is left as a zombie" eventually no_zombies
succeeds "the daemon has lasted" opcontrol --stop

sum() { cat $session/domain*/record | awk "$1"' { sum += $3 } END { print sum + 0 }'; }
# shellcheck disable=SC2016 # for awk
taken=$(sum '$2 == "taken"') lost=$(sum '$1 == "lost"')
echo "    $((oldest + guests - 1)) guests, $taken samples, $lost lost"
equal "every guest is in the session" $((oldest + guests - 1)) "$(opreport --domains 2>/dev/null | grep -c ' passive ')"
equal "reported + lost = taken" "$taken" $(($(samples 'domain[1-9]' "$(opreport -l 2>/dev/null)") + lost))
near "and that is the CPU time that xl gives" 100 3 "$(percent "$taken" "$(awk '{ sum += $1 } END { print 1000 * sum }' xl-seconds)")"
growth() { awk -v column="$1" 'NR == 5 { half = $column } END { print 100 * $column / half - 100 }' memory; }
between "memory grows by under a tenth in the second half" -100 10 "$(growth 1)"
between "and so do descriptors" -100 10 "$(growth 3)"
finish
