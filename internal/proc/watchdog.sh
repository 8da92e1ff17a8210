# Run by /bin/sh once the host has died: ends the tree of process $root and
# removes $private. See watchdog_unix.go for the variables and tree_unix.go for
# the rules. $scope is "tree", "root" (keep the descendants) or "blind" (the
# process table is not ours to read).

newline='
'
variable=AGENTRUNNER_TREE_$mark=1

# Each system has a table function, which prints "pid:start:parent:session" for
# each live process, and a marked function, which prints the marked pids.
linux_table() {
	rows=$(grep -as ') ' /proc/[0-9]*/stat /dev/null)
	set -f
	IFS=$newline
	for row in $rows; do
		pid=${row#/proc/}
		IFS=' '
		set -- ${row##*) }
		[ $# -lt 20 ] || [ "$1:${18}" = Z:1 ] || echo "${pid%%/*}:${20}:$2:$4"
	done
}

linux_marked() {
	for file in $(grep -lsF "$variable" /proc/[0-9]*/environ) \
		$(grep -ls "^Max file locks  *$mark " /proc/[0-9]*/limits); do
		file=${file#/proc/}
		echo "${file%/*}"
	done
}

# The ps of macOS shows no session, so the process group stands in for it.
darwin_table() {
	ps -ax -o pid= -o ppid= -o pgid= -o state= -o lstart= |
		while read -r pid parent group state _ month day time _; do
			case $state in
			Z*) ;;
			*) echo "$pid:$month-${day#0}-$time:$parent:$group" ;;
			esac
		done
}

darwin_marked() {
	# The brackets keep grep from finding itself.
	ps -axwwE -o pid= -o command= | grep " ${variable%1}[1]" |
		while read -r pid _; do echo "$pid"; done
}

# scan sets $alive to the pids of the tree, and fails if there are none.
scan() {
	alive=' '
	if [ "$scope" = blind ]; then
		kill -0 "$root" && alive=" $root "
		return
	fi
	table=$("${system}_table")
	marked=
	[ "$scope" = root ] || marked=" $(echo $("${system}_marked")) "
	for row in $table; do
		# A session whose number has gone to a stranger is ours no more.
		pid=${row%%:*}
		case $sessions in *" $pid "*)
			case $members in
			*" ${row%:*:*} "*) ;;
			*) sessions="${sessions%% $pid *} ${sessions#* $pid }" ;;
			esac
			;;
		esac
	done
	before=
	while [ "$before" != "$alive" ]; do
		before=$alive
		for row in $table; do
			pid=${row%%:*} process=${row%:*:*} session=${row##*:}
			case $alive in *" $pid "*) continue ;; esac
			belongs || continue
			alive="$alive$pid "
			case $members in *" $process "*) continue ;; esac
			members="$members$process "
			[ "$session" != "$pid" ] || sessions="$sessions$pid "
		done
	done
	[ "$alive" != ' ' ]
}

belongs() {
	case $members in *" $process "*) return 0 ;; esac
	[ "$scope" = tree ] || return 1
	parent=${row%:*}
	case $alive in *" ${parent##*:} "*) return 0 ;; esac
	case $sessions in *" $session "*) return 0 ;; esac
	case $marked in *" $pid "*) return 0 ;; esac
	return 1
}

any_alive() {
	for pid in "$@"; do kill -0 "$pid" && return; done
	return 1
}

# linger gives the processes ten times $tenth seconds to exit.
linger() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		any_alive "$@" || return
		sleep "$tenth"
	done
}

members=" $root:$root_start "
sessions=" $root "

# The agent has just seen the end of its stdin, and may be saving its state.
scan && linger "$root"
scan && kill -TERM $alive
linger $alive
for _ in 1 2 3 4 5 6 7 8 9 10; do
	scan || scan || break
	kill -KILL $alive
	sleep 0.05
done
[ -z "$private" ] || rm -rf -- "$private"
