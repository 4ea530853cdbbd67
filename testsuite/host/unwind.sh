# shellcheck shell=bash disable=SC2016 # quoted commands are for an inner shell
# Whole stacks of local programs, and names for code that has no file.

# stacks PATTERN AMONG: the share of the folded stacks that match AMONG which also match PATTERN.
stacks() {
	opreport --format=folded 2>/dev/null | awk -v pattern="$1" -v among="${2:-.}" '
		$0 ~ among { all += $NF; if ($0 ~ pattern) hit += $NF }
		END { if (all) printf "%.2f\n", 100 * hit / all; else print "none" }'
}
record() { operf --events TIMER:500000 "$@" >/dev/null 2>&1; }
start=';_start;__libc_start_main[^;]*;[^;]*;main;outer;'
twenty=$(printf 'deep;%.0s' {1..20})

record -g tree 1
between "stacks without frame pointers reach _start" 98 100 "$(stacks "$start")"
between "a stack through libc has its callers" 98 100 "$(stacks "${start}sort_them;.*;compare" ';compare')"
between "recursion has neither more nor fewer frames" 98 100 "$(stacks "$start${twenty}leaf[ ;]" ';leaf')"
matches "opreport -c has the same arcs" '^  [0-9]+ .* deep$' "$(opreport -c -i leaf)"

record -g tree 0.5 threads
between "a thread that outlives the first has whole stacks" 98 100 "$(stacks ";outer;${twenty}leaf[ ;]" ';leaf')"
between "and they are not cut" 0 2 "$(stacks 'cut' ';leaf')"

record -g tree 0.5 signal
between "a stack goes on through a signal handler" 98 100 "$(stacks "$start.*;handler;leaf" ';leaf')"

record -g tree 0.5 clock
between "the vDSO is unwound" 98 100 "$(stacks "$start" clock_gettime)"
between "the vDSO's functions are named" 90 100 "$(share 'vdso.*clock_gettime$' vdso "$(opreport -l 2>/dev/null)")"

record -g dd if=/dev/urandom of=/dev/null bs=1M count=100
between "a kernel stack carries on into its program" 95 100 "$(stacks '__libc_start_main.*read.*;vfs_read;' vfs_read)"

record -g /usr/bin/python3 -c 'import json, re, zlib
for i in range(60): zlib.compress(re.sub("1", "x", json.dumps([{"k": n} for n in range(5000)])).encode())'
between "Debian's Python has whole stacks" 98 100 "$(stacks '__libc_start_main[^;]*;[^;]*;Py_BytesMain' 'Py|deflate|_sre')"

record -g --unwind=fp spin 0 0.5
between "frame pointers alone give a program that has them" 98 100 "$(stacks ';main;(work;|.cut.;)+hot_a' hot_a)"
record -g --unwind=fp tree 0.5
between "a stack that they cannot finish is marked as cut" 100 100 "$(stacks 'cut' ';leaf')"

cat >hot.js <<'END'
function burn(n) { let x = 3; for (let i = 0; i < n; i++) x = (Math.imul(x, x) + i) | 0; return x; }
let sum = 0;
while (process.cpuUsage().user < 1e6) sum += burn(1e6);
END
record -g sh -c 'echo $$ >pid; exec node --perf-basic-prof hot.js'
rm -f "/tmp/perf-$(cat pid).map"
between "Node.js's generated code is named, after its map is gone" 50 100 "$(share 'burn' . "$(opreport -l 2>/dev/null)")"
between "and its stacks reach Node.js's own code" 90 100 "$(stacks 'node::Start.*burn' 'burn')"

cp "$(command -v node)" .
record unshare --mount --pid --fork sh -c 'exec 3<hot.js 4<node; mount -t tmpfs none /tmp; cd /tmp
	cat <&3 >hot.js; /proc/self/fd/4 --perf-basic-prof hot.js'
between "so is that of a Node.js in a container" 50 100 "$(share 'burn' . "$(opreport -l 2>/dev/null)")"

# The map of somebody else, or one that is a link, must not be believed.
for forge in 'chown nobody' 'link'; do
	record sh -c 'echo $$ >pid; echo "0 7fffffffffff forged" >forged.map
		if [ "$0" = link ]; then ln -s "$PWD/forged.map" /tmp/perf-$$.map; else $0 forged.map; mv forged.map /tmp/perf-$$.map; fi
		exec node hot.js' "$forge"
	rm -f "/tmp/perf-$(cat pid).map"
	run opreport -l
	lacks "a forged JIT map is not read ($forge)" forged "$out"
	between "and the code is still counted ($forge)" 50 100 "$(share 'anon' . "$out")"
done

cat >Hot.java <<'END'
public class Hot {
	static int burn(int n) { int x = 3; for (int i = 0; i < n; i++) x = x * x + i; return x; }
	public static void main(String[] words) {
		int sum = 0;
		for (int i = 0; i < 1500; i++) sum += burn(1000000 + (sum & 1));
		System.out.println(sum);
	}
}
END
javac Hot.java
record -g sh -c 'echo $$ >pid; exec java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit \
	-XX:+PreserveFramePointer -XX:-Inline Hot'
rm -f "/tmp/perf-$(cat pid).map"
between "Java's methods are named from a map that is written at exit" 50 100 "$(share 'Hot.burn' . "$(opreport -l 2>/dev/null)")"
between "and their stacks reach the launcher" 90 100 "$(stacks 'call_stub|StubRoutines|JavaMain' 'Hot.burn')"
finish
