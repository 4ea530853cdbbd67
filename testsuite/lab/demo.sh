# shellcheck shell=sh
# What `demo` runs in dom0.  Counted time keeps the profile the same on a slow or busy machine.
# lab-counted: 1
set -e

show() {
	printf '\n# %s\n' "$*"
	"$@"
}

echo "Starting two guests: db runs Linux, and web is a unikernel."
lab-guest db linux pv "" "cpus='1'" >/dev/null
lab-guest -p web tiny pvh "idle=75 hyper=10" "cpus='1'" >/dev/null
show xl list

# Looks are slow under emulation, hence the overhead.
show opcontrol --start --xen=/images/xen-syms --passive-domains=all --passive-images=web=/images/tiny \
	--callgraph=32 --event=TIMER:5000000 --passive-overhead=10
xl unpause web
lab-in db '(spin 50 & while sleep 1; do dd if=/dev/urandom of=/dev/null bs=1M count=20; done &) >/dev/null 2>&1'
show sleep 12
guests pause
show opcontrol --stop
show opreport --domains
show opreport -lt1
show opreport --format=flamegraph -o flamegraph.html
echo
echo "Each guest's workload spends three times as long in hot_a as in hot_b."
